package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// add plans a member under a name that no object or address has.
func (p *planner) add(address provider.Address) *member {
	for ; ; p.nextIndex++ {
		if name := p.Pool.Name + "-" + strconv.Itoa(p.nextIndex); !p.names.Has(name) {
			return p.addNamed(name, address)
		}
	}
}

func (p *planner) addNamed(name string, address provider.Address) *member {
	m := &member{name: name, address: address}
	p.members = append(p.members, m)
	p.names.Insert(name)
	p.objects.Insert(name)
	if address.ID != "" {
		p.claims[address.ID] = name
	}
	return m
}

// unclaimed returns the addresses that pass a test and have no object, bound ones first.
func (p *planner) unclaimed(test func(provider.Address) bool) (found []provider.Address) {
	for _, address := range p.Addresses {
		if p.claims[address.ID] == "" && test(address) {
			found = append(found, address)
		}
	}
	slices.SortFunc(found, func(a, b provider.Address) int {
		return cmp.Or(trueFirst(a.Bound(), b.Bound()), cmp.Compare(a.ID, b.ID))
	})
	return found
}

// rebuild brings back the members that only the cloud's tags remember. They exist, so no maximum applies.
func (p *planner) rebuild() {
	for _, address := range p.unclaimed(func(a provider.Address) bool { return a.Tags[v1alpha1.TagPool] == p.Pool.Name }) {
		owner := ownership.Of(address.Tags)
		named := v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: owner.Name, Labels: map[string]string{v1alpha1.LabelPool: owner.Pool}}}
		if owner.Cluster == p.ClusterID && named.Pool() != "" && !p.objects.Has(owner.Name) && (address.Bound() || !address.Busy) {
			p.addNamed(owner.Name, address)
		}
	}
}

func (p *planner) selected(address provider.Address) bool {
	existing := p.Pool.Spec.Existing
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

// takeable reports whether an address belongs to the cluster that the pool may take from.
func (p *planner) takeable(address provider.Address) bool {
	cluster := address.Tags[v1alpha1.TagCluster]
	return p.selected(address) && cluster != "" && cluster != p.ClusterID && cluster == string(p.Pool.Spec.Existing.TakeOverFrom)
}

// adopt adds a member for each existing address that is free or on a node that asks.
func (p *planner) adopt() {
	if p.Pool.Spec.Existing == nil || p.Invalid != nil {
		return
	}
	p.noteListed()
	ours := map[string]bool{}
	for _, node := range p.asking {
		ours[node.Instance] = p.wins(node)
	}
	for _, address := range p.unclaimed(p.selected) {
		owner := ownership.Of(address.Tags)
		onOurNode := address.Association.InstanceID != "" && ours[address.Association.InstanceID]
		var obstacle Problem
		switch {
		case address.Busy:
		case Unusable(address).Reason != "":
			obstacle = Unusable(address)
		case p.takeable(address) && !onOurNode:
			p.foreign = append(p.foreign, address)
		case owner.Cluster != "" && owner.Cluster != p.ClusterID && !p.takeable(address):
			obstacle = OwnedElsewhere(address)
		case owner.Cluster == p.ClusterID && (p.objects.Has(owner.Name) || p.Demand.Pool(owner.Pool) != nil):
			if owner.Pool != p.Pool.Name {
				obstacle = inUse(address, owner.Name)
			}
		case address.Bound() && !onOurNode:
			obstacle = Because(v1alpha1.ReasonAssociatedElsewhere, fmt.Sprintf(
				"%s is on instance %s, which does not ask this pool; it is adopted once it is free", address.IP, address.Association.InstanceID))
		case p.below(len(p.members)):
			p.add(address)
		}
		if obstacle.Reason != "" {
			p.plan.Notes = append(p.plan.Notes, obstacle)
		}
	}
	slices.SortStableFunc(p.foreign, func(a, b provider.Address) int { return trueFirst(!a.Bound(), !b.Bound()) })
}

// noteListed reports the listed addresses that do not exist or that another object has.
func (p *planner) noteListed() {
	isMember := map[string]bool{}
	for _, m := range p.members {
		isMember[m.name] = true
	}
	for _, ref := range p.Pool.Spec.Existing.Addresses {
		address := p.byRef.at(string(ref))
		if claimant := p.claims[address.ID]; address.ID == "" {
			p.plan.Notes = append(p.plan.Notes, NotFound(ref))
		} else if claimant != "" && !isMember[claimant] {
			p.plan.Notes = append(p.plan.Notes, inUse(address, claimant))
		}
	}
}

func inUse(address provider.Address, claimant string) Problem {
	return Because(v1alpha1.ReasonAddressInUse, fmt.Sprintf("%s belongs to ExternalIP %s; name it in one place only", address.IP, claimant))
}
