package migrate

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kubeipSettings are those of kubeip's flags that matter to a migration.
type kubeipSettings struct {
	filters                   []string
	region, taintKey, orderBy string
	// Only Google Cloud has these.
	project, ipv6 string
}

// variableReference is how a container's arguments and variables refer to a variable.
var variableReference = regexp.MustCompile(`\$\(\w+\)`)

func readKubeIPSettings(
	ctx context.Context, reader client.Reader, namespace string, container corev1.Container,
) (kubeipSettings, error) {
	var settings kubeipSettings
	env := environment{reader: reader, namespace: namespace, container: container}
	filters, err := env.setting(ctx, "filter", "FILTER")
	if err != nil {
		return settings, err
	}
	for filter := range strings.SplitSeq(strings.Join(filters, ";"), ";") {
		if filter = strings.TrimSpace(filter); filter != "" {
			settings.filters = append(settings.filters, filter)
		}
	}
	for _, single := range []struct {
		flag, variable string
		value          *string
	}{
		{"region", "REGION", &settings.region},
		{"taint-key", "TAINT_KEY", &settings.taintKey},
		{"order-by", "ORDER_BY", &settings.orderBy},
		{"project", "PROJECT", &settings.project},
		{"ipv6", "IPV6", &settings.ipv6},
	} {
		values, err := env.setting(ctx, single.flag, single.variable)
		if err != nil {
			return settings, err
		}
		if len(values) > 0 {
			*single.value = values[len(values)-1]
		}
	}
	// A boolean flag needs no value, so what follows it is something else.
	if args := slices.Concat(container.Command, container.Args); slices.Contains(args, "--ipv6") ||
		slices.Contains(args, "-ipv6") {
		settings.ipv6 = "true"
	}
	return settings, nil
}

// environment works out a container's settings as a kubelet would. It looks up only the variables that it is
// asked for, since others may be credentials.
type environment struct {
	reader    client.Reader
	namespace string
	container corev1.Container
}

// setting returns every value of a flag, or else that of the variable.
func (e environment) setting(ctx context.Context, flag, variable string) ([]string, error) {
	values := flagValues(slices.Concat(e.container.Command, e.container.Args), flag)
	if len(values) == 0 {
		value, _, err := e.lookup(ctx, variable)
		return []string{value}, err
	}
	for i := range values {
		var err error
		values[i], err = e.expand(ctx, values[i])
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func flagValues(args []string, flag string) (values []string) {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if name != "--"+flag && name != "-"+flag {
			continue
		}
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		values = append(values, value)
	}
	return values
}

func (e environment) expand(ctx context.Context, text string) (string, error) {
	for _, reference := range variableReference.FindAllString(text, -1) {
		value, found, err := e.lookup(ctx, strings.Trim(reference, "$()"))
		if err != nil {
			return "", err
		}
		if found {
			text = strings.ReplaceAll(text, reference, value)
		}
	}
	return text, nil
}

// lookup prefers env to envFrom, and in each the last entry.
func (e environment) lookup(ctx context.Context, name string) (value string, found bool, err error) {
	for i, variable := range slices.Backward(e.container.Env) {
		if variable.Name != name {
			continue
		}
		if variable.ValueFrom != nil {
			return e.fromSource(ctx, name, variable.ValueFrom)
		}
		earlier := e
		earlier.container.Env = e.container.Env[:i]
		value, err = earlier.expand(ctx, variable.Value)
		return value, true, err
	}
	for _, source := range slices.Backward(e.container.EnvFrom) {
		key, prefixed := strings.CutPrefix(name, source.Prefix)
		if prefixed && source.ConfigMapRef != nil {
			value, found, err = e.fromConfigMap(ctx, source.ConfigMapRef.Name, key)
		} else if prefixed && source.SecretRef != nil {
			value, found, err = e.fromSecret(ctx, source.SecretRef.Name, key)
		}
		if found || err != nil {
			return value, found, err
		}
	}
	return "", false, nil
}

func (e environment) fromSource(ctx context.Context, name string, source *corev1.EnvVarSource) (string, bool, error) {
	switch {
	case source.ConfigMapKeyRef != nil:
		return e.fromConfigMap(ctx, source.ConfigMapKeyRef.Name, source.ConfigMapKeyRef.Key)
	case source.SecretKeyRef != nil:
		return e.fromSecret(ctx, source.SecretKeyRef.Name, source.SecretKeyRef.Key)
	}
	return "", false, fmt.Errorf("the variable %s may differ from pod to pod, so write the pool by hand", name)
}

func (e environment) fromConfigMap(ctx context.Context, name, key string) (string, bool, error) {
	var configMap corev1.ConfigMap
	err := e.reader.Get(ctx, client.ObjectKey{Namespace: e.namespace, Name: name}, &configMap)
	value, found := configMap.Data[key]
	return value, found, client.IgnoreNotFound(err)
}

func (e environment) fromSecret(ctx context.Context, name, key string) (string, bool, error) {
	var secret corev1.Secret
	err := e.reader.Get(ctx, client.ObjectKey{Namespace: e.namespace, Name: name}, &secret)
	value, found := secret.Data[key]
	return string(value), found, client.IgnoreNotFound(err)
}
