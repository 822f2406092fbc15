package installation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// guards are named first in a message, since it costs an address to rely on one that was dropped.
var guards = []string{"spec.deletionProtection", "spec.releaseAfter", "spec.selectorOnly"}

// outdatedCRDs compares the installed CRDs with those that the operator was built with.
func (m *Monitor) outdatedCRDs(ctx context.Context) (problems.Problem, error) {
	var kinds, fields []string
	for _, wanted := range m.CRDs {
		var (
			found     unstructured.Unstructured
			installed apiextensionsv1.CustomResourceDefinition
		)
		found.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
		err := m.Live.Get(ctx, client.ObjectKey{Name: wanted.Name}, &found)
		switch {
		case apierrors.IsNotFound(err):
			kinds = append(kinds, wanted.Spec.Names.Kind)
			continue
		case apierrors.IsForbidden(err):
			continue // Older RBAC rules name only the older CRDs.
		case err == nil:
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &installed)
		}
		if err != nil {
			return problems.Problem{}, fmt.Errorf("reading the CRD %s: %w", wanted.Name, err)
		}
		fields = append(fields, missingFields(schemaOf(wanted), schemaOf(installed), "")...)
	}
	return crdsLack(kinds, fields), nil
}

func schemaOf(crd apiextensionsv1.CustomResourceDefinition) apiextensionsv1.JSONSchemaProps {
	for _, version := range crd.Spec.Versions {
		if version.Name == v1alpha1.GroupVersion.Version && version.Schema != nil {
			return *version.Schema.OpenAPIV3Schema
		}
	}
	return apiextensionsv1.JSONSchemaProps{}
}

// missingFields returns the paths of the fields that only wanted has.
func missingFields(wanted, installed apiextensionsv1.JSONSchemaProps, prefix string) (paths []string) {
	if wanted.Items != nil && installed.Items != nil {
		return missingFields(*wanted.Items.Schema, *installed.Items.Schema, prefix)
	}
	for _, name := range slices.Sorted(maps.Keys(wanted.Properties)) {
		if field, has := installed.Properties[name]; has {
			paths = append(paths, missingFields(wanted.Properties[name], field, prefix+name+".")...)
		} else {
			paths = append(paths, prefix+name)
		}
	}
	return paths
}

func crdsLack(kinds, fields []string) problems.Problem {
	const shown = 3
	var effects []string
	if len(fields) > 0 {
		fields = slices.Compact(slices.Sorted(slices.Values(fields)))
		isGuard := func(path string) bool { return slices.Contains(guards, path) }
		fields = append(
			slices.DeleteFunc(slices.Clone(fields), func(path string) bool { return !isGuard(path) }),
			slices.DeleteFunc(fields, isGuard)...)
		named := strings.Join(fields[:min(shown, len(fields))], ", ")
		if len(fields) > shown {
			named += fmt.Sprintf(" and %d more fields", len(fields)-shown)
		}
		effects = append(effects, "the API server drops "+named+" from what you apply")
	}
	if len(kinds) > 0 {
		effects = append(effects, "you cannot create an "+strings.Join(kinds, " or an "))
	}
	if len(effects) == 0 {
		return problems.Problem{}
	}
	cause := "the installed CRDs are older than the operator, so " + strings.Join(effects, ", and ")
	return problems.Because(v1alpha1.ReasonCRDsOutdated, cause).WithRemedy(
		"run `helm show crds CHART | kubectl apply --server-side --force-conflicts -f -` " +
			"with the chart that you installed, and then apply your manifests again")
}
