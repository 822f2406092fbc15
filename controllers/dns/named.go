package dns

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/dnsendpoint"
	"externalip.dev/operator/internal/kube"
)

const (
	kindIP   = dnsendpoint.KindIP
	kindPool = dnsendpoint.KindPool
)

// named is an ExternalIP or a pool, as far as DNS goes.
type named struct {
	kind       string
	object     client.Object
	name       string
	paused     bool
	protected  bool
	conditions *[]metav1.Condition
	options    v1alpha1.DNSOptions
	// deleted is set for an ExternalIP whose address may be released next. A pool's members leave its name one by one.
	deleted bool
}

func ofIP(ip *v1alpha1.ExternalIP) *named {
	return &named{
		kind: kindIP, object: ip, name: string(ip.Spec.DNSName), conditions: &ip.Status.Conditions,
		paused: ip.Spec.Paused, protected: ip.Spec.DeletionProtection, options: ip.Spec.DNS, deleted: ip.Deleting(),
	}
}

func ofPool(pool *v1alpha1.ExternalIPPool) *named {
	return &named{
		kind: kindPool, object: pool, name: string(pool.Spec.DNSName), conditions: &pool.Status.Conditions,
		paused: pool.Spec.Paused, protected: pool.Spec.DeletionProtection, options: pool.Spec.DNS.DNSOptions,
	}
}

func (n *named) request() reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: n.kind, Name: n.object.GetName()}}
}

func (r *Reconciler) find(ctx context.Context, request reconcile.Request) (*named, error) {
	if request.Namespace == kindPool {
		pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, request.Name)
		if pool == nil {
			return nil, err
		}
		return ofPool(pool), nil
	}
	ip, err := kube.Find[v1alpha1.ExternalIP](ctx, r.Client, request.Name)
	if ip == nil {
		return nil, err
	}
	return ofIP(ip), nil
}

// withName returns the objects that have a name, oldest first.
func (r *Reconciler) withName(ctx context.Context, name string) (all []*named, err error) {
	var pools v1alpha1.ExternalIPPoolList
	ips, err := kube.ByDNSName.IPs(ctx, r.Client, name)
	err = errors.Join(err, r.Client.List(ctx, &pools, client.UnsafeDisableDeepCopy))
	for i := range ips {
		all = append(all, ofIP(&ips[i]))
	}
	for i := range pools.Items {
		if pool := ofPool(&pools.Items[i]); pool.name == name {
			all = append(all, pool)
		}
	}
	slices.SortFunc(all, func(a, b *named) int {
		return cmp.Or(a.object.GetCreationTimestamp().Compare(b.object.GetCreationTimestamp().Time),
			cmp.Compare(a.request().String(), b.request().String()))
	})
	return all, err
}

// ownerOf returns the object that already publishes a name, so that an edit of an older one cannot take the name away.
// If none or several do, it returns the oldest.
func (r *Reconciler) ownerOf(ctx context.Context, n *named) (*named, error) {
	rivals, err := r.withName(ctx, n.name)
	rivals = slices.DeleteFunc(rivals, func(rival *named) bool { return rival.deleted })
	if err != nil || len(rivals) == 0 {
		return n, err
	}
	// Another installation's DNSEndpoints are out of sight, so both go by age.
	if len(rivals) > 1 && !slices.ContainsFunc(rivals, func(rival *named) bool { return !r.Scope.Has(rival.object) }) {
		for _, rival := range rivals {
			if ips, err := r.published(ctx, rival); err != nil || len(ips) > 0 {
				return rival, err
			}
		}
	}
	return rivals[0], nil
}

// concernedBy finds an object and its rivals, if it has or had a name.
func (r *Reconciler) concernedBy(ctx context.Context, n *named) (requests []reconcile.Request, err error) {
	hadName := meta.FindStatusCondition(*n.conditions, v1alpha1.ConditionDNSReady) != nil
	if !r.Scope.Has(n.object) || n.name == "" && !hadName {
		return nil, nil
	}
	requests = append(requests, n.request())
	if n.name == "" {
		return requests, nil
	}
	rivals, err := r.withName(ctx, n.name)
	for _, rival := range rivals {
		requests = append(requests, rival.request())
	}
	return requests, err
}

func (r *Reconciler) concernedByPool(ctx context.Context, pool *v1alpha1.ExternalIPPool) ([]reconcile.Request, error) {
	return r.concernedBy(ctx, ofPool(pool))
}

func (r *Reconciler) concernedByIP(ctx context.Context, ip *v1alpha1.ExternalIP) ([]reconcile.Request, error) {
	requests, err := r.concernedBy(ctx, ofIP(ip))
	pool, poolErr := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, ip.Pool())
	if pool != nil && pool.Spec.DNSName != "" {
		requests = append(requests, ofPool(pool).request())
	}
	return requests, errors.Join(err, poolErr)
}
