package dns

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/dnsendpoint"
	"externalip.dev/operator/pkg/problems"
)

var errNoExternalDNS = errors.New("the DNSEndpoint CRD is not installed")

func (r *Reconciler) endpoint(request reconcile.Request) *unstructured.Unstructured {
	return dnsendpoint.For(r.Namespace, request.Namespace, request.Name)
}

// published returns the IPs that an object's DNSEndpoint has under its present name.
func (r *Reconciler) published(ctx context.Context, n *named) ([]string, error) {
	endpoint := r.endpoint(n.request())
	_, err := dnsendpoint.Read(ctx, r.Live, endpoint)
	for _, record := range dnsendpoint.Records(endpoint) {
		if record.DNSName == n.name {
			return record.Targets, nil
		}
	}
	return nil, err
}

func (r *Reconciler) publish(ctx context.Context, n *named, targets []string) error {
	if len(targets) == 0 {
		return r.unpublish(ctx, n.request(), n)
	}
	endpoint := r.endpoint(n.request())
	wanted := []dnsendpoint.Record{{
		DNSName: n.name, RecordType: "A", RecordTTL: int64(n.options.RecordTTL() / time.Second), Targets: targets,
	}}
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&dnsendpoint.Spec{Endpoints: wanted})
	if err != nil {
		return err
	}
	var before []dnsendpoint.Record
	_, err = controllerutil.CreateOrUpdate(ctx, r.Client, endpoint, func() error {
		before, endpoint.Object["spec"] = dnsendpoint.Records(endpoint), spec
		// A mistake in the labels must not keep the targets from changing.
		if invalidLabels(n.options.Labels).Reason == "" {
			setLabels(endpoint, n.options.Labels)
		}
		if n.protected {
			// A foreground deletion has the garbage collector delete dependents at once, though their owner stays.
			endpoint.SetOwnerReferences(nil)
			return nil
		}
		return controllerutil.SetOwnerReference(n.object, endpoint, r.Client.Scheme())
	})
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return errNoExternalDNS
	}
	if err == nil {
		r.noteWithdrawn(subjectOf(n.request(), n), before, wanted)
	}
	return err
}

// unpublish reads first, so that an object with nothing to publish causes no write at rest. n is nil if it has gone.
func (r *Reconciler) unpublish(ctx context.Context, request reconcile.Request, n *named) error {
	endpoint := r.endpoint(request)
	if exists, err := dnsendpoint.Read(ctx, r.Live, endpoint); !exists {
		return err
	}
	before := dnsendpoint.Records(endpoint)
	if err := client.IgnoreNotFound(r.Client.Delete(ctx, endpoint)); err != nil {
		return err
	}
	r.noteWithdrawn(subjectOf(request, n), before, nil)
	return nil
}

// setLabels records the keys, so that one which leaves the spec can be told from one that somebody else added.
func setLabels(endpoint *unstructured.Unstructured, wanted map[string]string) {
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, endpoint.GetLabels())
	maps.Copy(annotations, endpoint.GetAnnotations())
	for key := range strings.FieldsSeq(annotations[v1alpha1.AnnotationLabelKeys]) {
		delete(labels, key)
	}
	maps.Copy(labels, wanted)
	delete(annotations, v1alpha1.AnnotationLabelKeys)
	if len(wanted) > 0 {
		annotations[v1alpha1.AnnotationLabelKeys] = strings.Join(slices.Sorted(maps.Keys(wanted)), " ")
	}
	// An empty map equals a missing one, and must cause no write.
	if !maps.Equal(labels, endpoint.GetLabels()) {
		endpoint.SetLabels(labels)
	}
	if !maps.Equal(annotations, endpoint.GetAnnotations()) {
		endpoint.SetAnnotations(annotations)
	}
}

// invalidLabels finds what the schema cannot.
func invalidLabels(labels map[string]string) problems.Problem {
	faults := metavalidation.ValidateLabels(labels, field.NewPath("spec", "dns", "labels"))
	if len(faults) == 0 {
		return problems.Problem{}
	}
	// Maps have no order, and the message must not change from pass to pass.
	first := slices.MinFunc(faults, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return problems.Because(v1alpha1.ReasonInvalidSpec, first.Error()).
		WithRemedy("correct that label, because the DNSEndpoint's labels do not change until then")
}
