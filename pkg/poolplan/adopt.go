package poolplan

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// withoutObject returns the addresses that pass a test and that no ExternalIP has or names, bound ones first.
func (p *planner) withoutObject(test func(provider.Address) bool) (found []provider.Address) {
	for _, address := range p.Addresses {
		if p.objectOf[address.ID] == "" && test(address) {
			found = append(found, address)
		}
	}
	slices.SortFunc(found, func(a, b provider.Address) int {
		return cmp.Or(compare.TrueFirst(a.Bound(), b.Bound()), cmp.Compare(a.ID, b.ID))
	})
	return found
}

// rebuild brings back the members that only the cloud's tags remember. They exist, so no maximum applies.
func (p *planner) rebuild() {
	for _, address := range p.withoutObject(p.taggedAsMember) {
		name := address.Tags[v1alpha1.TagName]
		mayBeReleasing := address.Busy && !address.Bound()
		if !p.objectNames.Has(name) && !mayBeReleasing && !p.staysMarked(address) {
			p.addNamed(name, address)
		}
	}
}

func (p *planner) taggedAsMember(address provider.Address) bool {
	owner := ownership.Of(address.Tags)
	if owner.Cluster != p.ClusterID || owner.Pool != p.Pool.Name {
		return false
	}
	labels := map[string]string{v1alpha1.LabelPool: owner.Pool}
	ip := v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: owner.Name, Labels: labels}}
	return ip.Pool() != ""
}

func (p *planner) selected(address provider.Address) bool { return SelectsAddress(p.Pool, address) }

// SelectsAddress reports whether a pool's spec.existing picks an address.
func SelectsAddress(pool *v1alpha1.ExternalIPPool, address provider.Address) bool {
	existing := pool.Spec.Existing
	if existing == nil || address.ID == "" {
		return false
	}
	if slices.ContainsFunc(existing.Addresses, address.Is) {
		return true
	}
	for key, value := range existing.Tags {
		if tagged, has := address.Tags[key]; !has || tagged != value {
			return false
		}
	}
	return len(existing.Tags) > 0
}

// adopt adds a member for each existing address that is free or on a node that asks.
func (p *planner) adopt() {
	if p.Pool.Spec.Existing == nil {
		return
	}
	p.noteListed()
	ourInstances := sets.New[string]()
	for _, node := range p.asking {
		if node.Instance != "" && p.responsibleFor(node) {
			ourInstances.Insert(node.Instance)
		}
	}
	for _, address := range p.withoutObject(p.selected) {
		if !address.Busy {
			p.adoptOne(address, ourInstances.Has(address.Association.InstanceID))
		}
	}
	slices.SortStableFunc(p.canTakeOver, func(a, b provider.Address) int {
		return compare.TrueFirst(!a.Bound(), !b.Bound())
	})
}

// adoptOne adds a member for an address, keeps it for a node that may wait, or notes why the pool cannot have it.
func (p *planner) adoptOne(address provider.Address, onOurNode bool) {
	owner := ownership.Of(address.Tags)
	elsewhere := owner.Cluster != "" && !p.ours(address)
	ownerExists := p.ours(address) && (p.objectNames.Has(owner.Name) || p.Demand.Pool(owner.Pool) != nil)
	switch {
	case problems.Unusable(address).Reason != "":
		p.note(problems.Unusable(address))
	case elsewhere && !p.mayTakeOver(address):
		p.note(p.whyNotTakenOver(address))
	case elsewhere && owner.Claim.Name != "":
		p.keptForTakeOver = append(p.keptForTakeOver, address)
	case elsewhere && !onOurNode:
		p.canTakeOver = append(p.canTakeOver, address)
	case ownerExists:
		if owner.Pool != p.Pool.Name {
			p.note(p.inUse(address, owner.Name))
		}
	case address.Bound() && !onOurNode:
		cause := fmt.Sprintf("%s is on instance %s, which does not ask this pool",
			address.IP, address.Association.InstanceID)
		p.note(problems.Because(v1alpha1.ReasonAssociatedElsewhere, cause).
			WithRemedy("to let the pool adopt it, unbind it there"))
	case p.belowMaximum(len(p.members) + len(p.marked)): // The pool takes its own back before it adopts more.
		p.add(address)
	default:
		p.adoptsMore = true
	}
}

// noteListed reports the listed addresses that do not exist or that another object has.
func (p *planner) noteListed() {
	memberNames := sets.New[string]()
	for _, m := range p.members {
		memberNames.Insert(m.name)
	}
	for _, ref := range p.Pool.Spec.Existing.Addresses {
		address := p.byRef.at(string(ref))
		object := p.objectOf[address.ID]
		if address.ID == "" {
			p.note(problems.NotFoundIn(p.Region, ref))
		} else if object != "" && !memberNames.Has(object) {
			p.note(p.inUse(address, object))
		}
	}
}

func (p *planner) inUse(address provider.Address, object string) problems.Problem {
	return problems.Because(v1alpha1.ReasonAddressInUse, address.IP+" belongs to ExternalIP "+object).
		WithRemedy("change the spec.existing of pool " + p.Pool.Name + " so that it leaves that address out")
}
