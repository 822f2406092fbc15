package dns

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// ttlSeconds is short because a pool's set of addresses changes with its nodes.
const ttlSeconds = 60

var errNoExternalDNS = errors.New("the DNSEndpoint CRD is not installed")

// endpointSpec is the part of external-dns's API that we write. Importing that project would bring in every
// DNS provider's SDK.
type endpointSpec struct {
	Endpoints []record `json:"endpoints"`
}

type record struct {
	DNSName    string   `json:"dnsName"`
	RecordType string   `json:"recordType"`
	RecordTTL  int64    `json:"recordTTL"`
	Targets    []string `json:"targets"`
}

// endpoint is unstructured, which also means that it is read from the API server: the CRD may come and go.
func (r *Reconciler) endpoint(request reconcile.Request) *unstructured.Unstructured {
	endpoint := &unstructured.Unstructured{}
	endpoint.SetAPIVersion("externaldns.k8s.io/v1alpha1")
	endpoint.SetKind("DNSEndpoint")
	endpoint.SetNamespace(r.Namespace)
	endpoint.SetName(strings.ToLower(request.Namespace) + "-" + request.Name)
	return endpoint
}

func (r *Reconciler) publish(ctx context.Context, n *named, targets []string) error {
	if len(targets) == 0 {
		return r.unpublish(ctx, n.request())
	}
	endpoint := r.endpoint(n.request())
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&endpointSpec{
		Endpoints: []record{{DNSName: n.name, RecordType: "A", RecordTTL: ttlSeconds, Targets: targets}},
	})
	if err != nil {
		return err
	}
	_, err = controllerutil.CreateOrUpdate(ctx, r.Client, endpoint, func() error {
		endpoint.Object["spec"] = spec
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
	return err
}

// unpublish reads first, so that an object with nothing to publish causes no write at rest.
func (r *Reconciler) unpublish(ctx context.Context, request reconcile.Request) error {
	endpoint := r.endpoint(request)
	err := r.Live.Get(ctx, client.ObjectKeyFromObject(endpoint), endpoint)
	if err == nil {
		err = r.Client.Delete(ctx, endpoint)
	}
	if meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
