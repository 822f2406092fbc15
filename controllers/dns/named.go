package dns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/dnsendpoint"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/problems"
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
			cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.request().String(), b.request().String()))
	})
	return all, err
}

// rank breaks a tie of creation times, which are whole seconds, in favour of the one that has the name.
func (n *named) rank() int {
	reason := problems.Of(*n.conditions, v1alpha1.ConditionDNSReady).Reason
	if reason == "" || reason == v1alpha1.ReasonDNSNameConflict {
		return 1
	}
	return 0
}

// targets returns the sorted IPs that a name should have, or why it has none.
func (r *Reconciler) targets(ctx context.Context, n *named) ([]string, problems.Problem, error) {
	rivals, err := r.withName(ctx, n.name)
	if err != nil {
		return nil, problems.Problem{}, err
	}
	if len(rivals) > 0 && rivals[0].request() != n.request() {
		cause := fmt.Sprintf("the older %s %s has the name %s", rivals[0].kind, rivals[0].object.GetName(), n.name)
		return nil, problems.Because(v1alpha1.ReasonDNSNameConflict, cause).
			WithRemedy("change the dnsName of one of the two objects"), nil
	}
	ips, err := r.addressesOf(ctx, n)
	if err != nil {
		return nil, problems.Problem{}, err
	}
	if len(ips) == 0 {
		cause := "there is no address to publish under " + n.name + " yet"
		return nil, problems.Because(v1alpha1.ReasonNoAddress, cause), nil
	}
	slices.Sort(ips)
	return slices.Compact(ips), problems.Problem{}, nil
}

// addressesOf returns the IP of an ExternalIP, or those of a pool's members that are on nodes.
func (r *Reconciler) addressesOf(ctx context.Context, n *named) ([]string, error) {
	switch object := n.object.(type) {
	case *v1alpha1.ExternalIPPool:
		return r.memberAddresses(ctx, object)
	case *v1alpha1.ExternalIP:
		if object.Status.PublicIPAddress != "" && !records.Lost(&object.Status) && !n.deleted {
			return []string{object.Status.PublicIPAddress}, nil
		}
	}
	return nil, nil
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
