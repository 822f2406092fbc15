package dns

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// addresses are the IPs of an ExternalIP or a pool, by what they mean for its record.
type addresses struct {
	// serving belong in it. idle are a pool's others, which a node may get or get back. leaving must not stay in it.
	serving, idle, leaving []string
	// incomplete means that the operator has yet to look at an object, as after a restore from a backup.
	incomplete bool
}

// targets returns the sorted IPs that a name should have, or why it has none.
func (r *Reconciler) targets(ctx context.Context, n *named) ([]string, problems.Problem, error) {
	owner, err := r.ownerOf(ctx, n)
	if err != nil {
		return nil, problems.Problem{}, err
	}
	if owner.request() != n.request() {
		cause := fmt.Sprintf("%s %s already has the name %s", owner.kind, owner.object.GetName(), n.name)
		return nil, problems.Because(v1alpha1.ReasonDNSNameConflict, cause).
			WithRemedy("change the dnsName of one of the two objects"), nil
	}
	found, err := r.addressesOf(ctx, n)
	ips := found.serving
	if err == nil && len(ips) == 0 {
		ips, err = r.targetsInGap(ctx, n, found)
	}
	if err != nil || len(ips) == 0 {
		cause := "there is no address to publish under " + n.name + " yet"
		return nil, problems.Because(v1alpha1.ReasonNoAddress, cause), err
	}
	slices.Sort(ips)
	return slices.Compact(ips), problems.Problem{}, nil
}

// targetsInGap returns what a record should have while no address serves it. Emptying it would make external-dns delete
// it, and resolvers would go on caching its absence after the next node has come.
func (r *Reconciler) targetsInGap(ctx context.Context, n *named, found addresses) (kept []string, _ error) {
	published, err := r.published(ctx, n)
	if err != nil || len(published) == 0 {
		return nil, err
	}
	idle := sets.New(found.idle...)
	for ip := range sets.New(published...).Delete(found.leaving...) {
		stays := found.incomplete || idle.Has(ip)
		if !stays {
			if stays, err = r.comesBack(ctx, n, ip); err != nil {
				return nil, err
			}
		}
		if stays {
			kept = append(kept, ip)
		}
	}
	switch {
	case len(kept) > 0:
		return kept, nil
	case len(found.idle) > 0 && r.Inventory.Listing().At.IsZero():
		return published, nil // Any of the idle may be another cluster's, and nothing is released yet.
	}
	return found.idle, nil
}

// comesBack reports whether a pool will make a member again for an IP that has none.
func (r *Reconciler) comesBack(ctx context.Context, n *named, ip string) (bool, error) {
	pool, isPool := n.object.(*v1alpha1.ExternalIPPool)
	if !isPool {
		return false, nil
	}
	if r.Inventory.Listing().At.IsZero() {
		return true, nil // Nothing is released before the first listing either.
	}
	address := r.Inventory.Find(ip)
	if !address.Exists || address.Released || r.isAnotherClusters(ip) {
		return false, nil
	}
	return lookup.AddressComesBack(ctx, r.Client, pool, address.Address, r.Timing.Now())
}

func (r *Reconciler) isAnotherClusters(ip string) bool {
	cluster := r.Inventory.Find(ip).Tags[v1alpha1.TagCluster]
	return cluster != "" && cluster != r.ClusterID
}

func (r *Reconciler) isBoundByOthers(member *v1alpha1.ExternalIP) bool {
	address := r.Inventory.Find(member.Status.PublicIPAddress)
	at := address.Association
	return address.Bound() && !records.NameAssociation(&member.Status, at.InstanceID, at.InterfaceID)
}

func (r *Reconciler) addressesOf(ctx context.Context, n *named) (found addresses, err error) {
	switch object := n.object.(type) {
	case *v1alpha1.ExternalIPPool:
		return r.memberAddresses(ctx, object)
	case *v1alpha1.ExternalIP:
		if object.Status.PublicIPAddress != "" && !records.Lost(&object.Status) {
			found.serving = []string{object.Status.PublicIPAddress}
		}
		found.incomplete = isUnseen(object)
	}
	return found, nil
}

func isUnseen(ip *v1alpha1.ExternalIP) bool {
	return meta.FindStatusCondition(ip.Status.Conditions, v1alpha1.ConditionReserved) == nil
}

// health orders nodes by how well they can take new clients.
type health int

const (
	unready health = iota
	draining
	healthy
)

// healthOf takes a node that has gone for unready.
func healthOf(node *corev1.Node) health {
	if node == nil {
		return unready
	}
	switch summary := facts.NodeOf(node, func(*corev1.Node) (string, error) { return "", nil }); {
	case !summary.Ready:
		return unready
	case summary.Draining:
		return draining
	}
	return healthy
}

// memberAddresses counts the members that are on nodes as serving. Under dns.readyOnly only those of the healthiest
// nodes do, which never empties the record.
func (r *Reconciler) memberAddresses(ctx context.Context, pool *v1alpha1.ExternalIPPool) (found addresses, err error) {
	members, err := kube.ByTrait.IPs(ctx, r.Client, kube.Membership(pool.Name))
	found.incomplete = pool.Status.ObservedGeneration <= 0
	best := unready
	for i := range members {
		member, ip := &members[i], members[i].Status.PublicIPAddress
		onNode := member.Status.NodeName != ""
		switch {
		case ip == "":
			found.incomplete = found.incomplete || isUnseen(member)
		case !onNode && (records.Lost(&member.Status) || r.isAnotherClusters(ip)):
			found.leaving = append(found.leaving, ip)
		case member.Deleting() && !member.Spec.Paused:
			comesBack, err := lookup.MemberComesBack(ctx, r.Client, pool, member, r.ReleaseAfter)
			if err != nil {
				return found, err
			}
			if comesBack && !r.isBoundByOthers(member) {
				found.idle = append(found.idle, ip)
			} else {
				found.leaving = append(found.leaving, ip)
			}
		case !onNode:
			found.idle = append(found.idle, ip)
		default:
			state, err := r.healthFor(ctx, pool, member.Status.NodeName)
			if err != nil {
				return found, err
			}
			if state > best {
				best, found.serving = state, nil
			}
			if state == best {
				found.serving = append(found.serving, ip)
			}
		}
	}
	return found, err
}

func (r *Reconciler) healthFor(ctx context.Context, pool *v1alpha1.ExternalIPPool, name string) (health, error) {
	if !pool.Spec.DNS.ReadyOnly {
		return healthy, nil
	}
	node, err := kube.Find[corev1.Node](ctx, r.Client, name)
	return healthOf(node), err
}

func healthChanged(old, current *corev1.Node) bool { return healthOf(old) != healthOf(current) }

// concernedByNode finds the pools with dns.readyOnly that have a member on a node.
func (r *Reconciler) concernedByNode(ctx context.Context, node *corev1.Node) (requests []reconcile.Request, _ error) {
	ips, err := kube.ByNode.IPs(ctx, r.Client, node.Name)
	for i := range ips {
		pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, ips[i].Pool())
		if err != nil {
			return requests, err
		}
		if pool != nil && pool.Spec.DNS.ReadyOnly {
			requests = append(requests, ofPool(pool).request())
		}
	}
	return requests, err
}
