package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// inheritedFlags change what the operator does. --cloud-endpoint is not among them, since the cluster must not decide
// where a user's credentials are sent.
var inheritedFlags = []string{
	"provider", "region", "gcp-project", "cluster-id", "watch-filter", "namespace", "default-tags", "taint-keys",
	"resync-period", "release-after", "orphan-policy", "orphan-grace", "kube-proxy-mode",
}

// installedOperator is a Deployment of the operator.
type installedOperator struct {
	name string
	// settings has the values of its flags by their names.
	settings map[string]string
}

// inheritSettings gives the flags that are unset the values that the installed operator has. It returns the name of
// that one's Deployment, or "" if the user can see none.
func inheritSettings(ctx context.Context, cluster client.Reader, flags *pflag.FlagSet) (string, error) {
	var deployments appsv1.DeploymentList
	namespace := client.InNamespace(flags.Lookup("namespace").Value.String())
	if err := cluster.List(ctx, &deployments, namespace); err != nil && !apierrors.IsForbidden(err) {
		return "", fmt.Errorf("cannot look for the operator's Deployment: %w", err)
	}
	found := operatorsAmong(deployments.Items)
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(operator installedOperator) bool { return operator.contradicts(flags) })
	}
	switch len(found) {
	case 0:
		return "", nil
	case 1:
		return found[0].name, found[0].fillIn(flags)
	}
	return "", fmt.Errorf("both %s and %s run the operator; pick one with --namespace, --cluster-id or --watch-filter",
		found[0].name, found[1].name)
}

// operatorsAmong knows the operator by its flags, since its name and its image are the user's choice.
func operatorsAmong(deployments []appsv1.Deployment) (found []installedOperator) {
	for i := range deployments {
		for _, container := range deployments[i].Spec.Template.Spec.Containers {
			settings := map[string]string{"namespace": deployments[i].Namespace}
			for _, argument := range container.Args {
				if name, value, assigns := strings.Cut(argument, "="); assigns {
					settings[strings.TrimPrefix(name, "--")] = value
				}
			}
			if settings["provider"] != "" && settings["orphan-policy"] != "" {
				found = append(found, installedOperator{client.ObjectKeyFromObject(&deployments[i]).String(), settings})
			}
		}
	}
	return found
}

func (o installedOperator) contradicts(flags *pflag.FlagSet) bool {
	return slices.ContainsFunc([]string{"cluster-id", "watch-filter"}, func(name string) bool {
		return flags.Changed(name) && flags.Lookup(name).Value.String() != o.settings[name]
	})
}

func (o installedOperator) fillIn(flags *pflag.FlagSet) (err error) {
	for _, name := range inheritedFlags {
		if value, set := o.settings[name]; set && !flags.Changed(name) {
			err = errors.Join(err, flags.Set(name, value))
		}
	}
	if err != nil {
		return fmt.Errorf("in the Deployment %s: %w", o.name, err)
	}
	return nil
}
