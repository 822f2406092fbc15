package installation

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

const (
	applyCommand = "`helm show crds CHART | kubectl apply --server-side --force-conflicts -f -`"
	servedPoll   = 100 * time.Millisecond
	servedWithin = time.Minute
)

type crd = apiextensionsv1.CustomResourceDefinition

// ApplyCRDs applies those that are missing or outdated, and returns once the API server serves them all.
func ApplyCRDs(ctx context.Context, live client.Client, wanted []crd) error {
	for i := range wanted {
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return applyCRD(ctx, live, &wanted[i]) })
		if err != nil {
			return fmt.Errorf("cannot apply the CRD %s, so apply the RBAC rules of this version or run %s: %w",
				wanted[i].Name, applyCommand, err)
		}
	}
	return awaitServed(ctx, live, wanted)
}

// RequireCRDs does the same for an operator that may not apply them, and fails instead.
func RequireCRDs(ctx context.Context, live client.Client, wanted []crd) error {
	var names []string
	for i := range wanted {
		installed, err := kube.Find[crd](ctx, live, wanted[i].Name)
		if err != nil {
			return fmt.Errorf("reading the CRD %s: %w", wanted[i].Name, err)
		}
		if outdated(installed, &wanted[i]) {
			names = append(names, wanted[i].Name)
		}
	}
	if len(names) > 0 {
		return fmt.Errorf("the CRDs %s are missing or older than this operator, and manageCRDs (--manage-crds) is "+
			"false: run %s with the chart that you installed", strings.Join(names, ", "), applyCommand)
	}
	return awaitServed(ctx, live, wanted)
}

func applyCRD(ctx context.Context, live client.Client, wanted *crd) error {
	installed, err := kube.Find[crd](ctx, live, wanted.Name)
	if err != nil || !outdated(installed, wanted) {
		return err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted)
	if err != nil {
		return err
	}
	delete(fields, "status")
	object := &unstructured.Unstructured{Object: fields}
	if installed != nil {
		// A newer operator may be starting too.
		object.SetResourceVersion(installed.ResourceVersion)
	}
	log.FromContext(ctx).Info("Applying a CRD", "name", wanted.Name)
	return live.Apply(ctx, client.ApplyConfigurationFromUnstructured(object),
		client.FieldOwner(kube.Component), client.ForceOwnership)
}

// outdated is never true of a newer version's CRD, whose fields the wanted one would make the API server drop.
func outdated(installed, wanted *crd) bool {
	if installed == nil {
		return true
	}
	theirs, ours := versionOf(installed), versionOf(wanted)
	return theirs.LessThan(ours) || theirs.EqualTo(ours) && lacksAField(schemaOf(installed), schemaOf(wanted))
}

// versionOf returns 0.0 for a CRD that does not say.
func versionOf(definition *crd) *version.Version {
	parsed, err := version.Parse(definition.Annotations[v1alpha1.AnnotationVersion])
	if err != nil {
		return version.MajorMinor(0, 0)
	}
	return parsed
}

func schemaOf(definition *crd) apiextensionsv1.JSONSchemaProps {
	for _, served := range definition.Spec.Versions {
		if served.Name == v1alpha1.GroupVersion.Version && served.Schema != nil {
			return *served.Schema.OpenAPIV3Schema
		}
	}
	return apiextensionsv1.JSONSchemaProps{}
}

func lacksAField(installed, wanted apiextensionsv1.JSONSchemaProps) bool {
	if wanted.Items != nil && installed.Items != nil {
		return lacksAField(*installed.Items.Schema, *wanted.Items.Schema)
	}
	for name := range wanted.Properties {
		if field, has := installed.Properties[name]; !has || lacksAField(field, wanted.Properties[name]) {
			return true
		}
	}
	return false
}

// awaitServed waits for discovery too, which learns of a new kind a moment after it is established.
func awaitServed(ctx context.Context, live client.Client, wanted []crd) error {
	for i := range wanted {
		served := func(ctx context.Context) (bool, error) {
			installed, err := kube.Find[crd](ctx, live, wanted[i].Name)
			if installed == nil || !apihelpers.IsCRDConditionTrue(installed, apiextensionsv1.Established) {
				return false, err
			}
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(wanted[i].Spec.Names.ListKind))
			err = live.List(ctx, &list, client.Limit(1))
			if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
				return false, nil
			}
			return true, err
		}
		if err := wait.PollUntilContextTimeout(ctx, servedPoll, servedWithin, true, served); err != nil {
			return fmt.Errorf("waiting for the API server to serve %s: %w", wanted[i].Name, err)
		}
	}
	return nil
}
