package migrate

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"externalip.dev/operator/api/v1alpha1"
)

const aiaConfigFile = "values.yaml"

// aiaConfig leaves out the credentials that the same file contains.
type aiaConfig struct {
	Region struct {
		LongName string `json:"longName"`
	} `json:"region"`
	AIA *struct {
		Tags        map[string]string           `json:"tags"`
		Bandwidth   int32                       `json:"bandwidth"`
		AnycastZone v1alpha1.TencentAnycastZone `json:"anycastZone"`
		AddressType v1alpha1.TencentAddressType `json:"addressType"`
	} `json:"aia"`
	Node struct {
		Labels map[string]string `json:"labels"`
	} `json:"node"`
}

// readAIAConfig looks in the volumes of aia's Deployment, and then in kube-system's ConfigMaps.
func readAIAConfig(ctx context.Context, reader client.Reader, running []appsv1.Deployment) (aiaConfig, error) {
	var unreadable error
	parse := func(source client.Object, text []byte) (config aiaConfig) {
		if yaml.Unmarshal(text, &config) != nil {
			// The parser's own message may quote a key.
			unreadable = fmt.Errorf("%s in %s does not parse as aia's configuration",
				aiaConfigFile, client.ObjectKeyFromObject(source))
			return aiaConfig{}
		}
		return config
	}
	for _, deployment := range running {
		for _, volume := range deployment.Spec.Template.Spec.Volumes {
			source, text, err := mounted(ctx, reader, deployment.Namespace, volume)
			if err != nil {
				return aiaConfig{}, err
			}
			if config := parse(source, text); config.AIA != nil {
				return config, nil
			}
		}
	}
	var system corev1.ConfigMapList
	if err := reader.List(ctx, &system, client.InNamespace(metav1.NamespaceSystem)); err != nil {
		return aiaConfig{}, err
	}
	for i := range system.Items {
		if config := parse(&system.Items[i], []byte(system.Items[i].Data[aiaConfigFile])); config.AIA != nil {
			return config, nil
		}
	}
	notFound := errors.New("cannot find aia's " + aiaConfigFile + " in its Deployment's volumes or in kube-system")
	return aiaConfig{}, errors.Join(notFound, unreadable)
}

func mounted(
	ctx context.Context, reader client.Reader, namespace string, volume corev1.Volume,
) (source client.Object, text []byte, err error) {
	var (
		configMap corev1.ConfigMap
		secret    corev1.Secret
	)
	switch {
	case volume.ConfigMap != nil:
		err = reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: volume.ConfigMap.Name}, &configMap)
	case volume.Secret != nil:
		err = reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: volume.Secret.SecretName}, &secret)
		return &secret, secret.Data[aiaConfigFile], client.IgnoreNotFound(err)
	}
	return &configMap, []byte(configMap.Data[aiaConfigFile]), client.IgnoreNotFound(err)
}
