package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

func coreResource(name string) (metadata.Getter, error) {
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil, err
	}
	getter, err := metadata.NewForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	return getter.Resource(corev1.SchemeGroupVersion.WithResource(name)), nil
}

func discoverClusterID(ctx context.Context) (string, error) {
	namespaces, err := coreResource("namespaces")
	if err != nil {
		return "", err
	}
	system, err := namespaces.Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(system.UID), nil
}

func discoverRegion(ctx context.Context) (string, error) {
	nodes, err := coreResource("nodes")
	if err != nil {
		return "", err
	}
	const sampleSize = 100
	sample, err := nodes.List(ctx, metav1.ListOptions{LabelSelector: corev1.LabelTopologyRegion, Limit: sampleSize})
	if err != nil {
		return "", err
	}
	regions := sets.New[string]()
	for _, node := range sample.Items {
		regions.Insert(node.Labels[corev1.LabelTopologyRegion])
	}
	if regions.Len() != 1 {
		return "", fmt.Errorf("the nodes' label %s has the values %q", corev1.LabelTopologyRegion, sets.List(regions))
	}
	return sets.List(regions)[0], nil
}

func clusterReader() (client.Reader, error) {
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil, err
	}
	return client.New(restConfig, client.Options{Scheme: kube.NewScheme()})
}

// discoverFirewalls finds none without their CRD.
func discoverFirewalls(ctx context.Context) ([]v1alpha1.ExternalIPFirewall, error) {
	reader, err := clusterReader()
	if err != nil {
		return nil, err
	}
	var list v1alpha1.ExternalIPFirewallList
	if err := reader.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	return list.Items, nil
}

func discoverProviderIDs(ctx context.Context) (ids []string, _ error) {
	reader, err := clusterReader()
	if err != nil {
		return nil, err
	}
	const sampleSize = 20
	var sample corev1.NodeList
	err = reader.List(ctx, &sample, client.Limit(sampleSize))
	for i := range sample.Items {
		ids = append(ids, sample.Items[i].Spec.ProviderID)
	}
	return ids, err
}
