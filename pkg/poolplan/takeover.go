package poolplan

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

func (p *planner) takeOverFrom() v1alpha1.ClusterID {
	if p.Pool.Spec.Existing == nil {
		return ""
	}
	return p.Pool.Spec.Existing.TakeOverFrom
}

// recordTakeOver adds to the record of the addresses that have been ours since takeOverFrom was set.
func (p *planner) recordTakeOver() {
	from := p.takeOverFrom()
	if from == "" {
		return
	}
	if record := p.Pool.Status.TakeOver; record != nil && record.From == from {
		for _, id := range record.AddressIDs {
			released := p.seesCloud() && p.byRef[id] == nil
			if !released {
				p.takenOver.Insert(id)
			}
		}
	}
	for _, m := range p.members {
		if record := m.old.Status.TakeOver; record != nil && record.From == from && record.Spent && m.address.ID != "" {
			p.takenOver.Insert(m.address.ID)
		}
	}
	if !p.ListingOutdated {
		for _, address := range p.Addresses {
			if p.ours(address) && p.selected(address) {
				p.takenOver.Insert(address.ID)
			}
		}
	}
	p.plan.TakeOver = &v1alpha1.PoolTakeOver{From: from, AddressIDs: sets.List(p.takenOver)}
}

// mayTakeOver reports whether an address is selected, belongs to the cluster that the pool may take from, and has
// not been taken before.
func (p *planner) mayTakeOver(address provider.Address) bool {
	cluster := address.Tags[v1alpha1.TagCluster]
	named := cluster != "" && cluster != p.ClusterID && cluster == string(p.takeOverFrom())
	return named && p.selected(address) && !p.takenOver.Has(address.ID)
}

// mayTakeBack reports whether a free member may take its address back from another cluster.
func (p *planner) mayTakeBack(m *member) bool {
	free := m.node == "" && !p.belongsToClaim(m) && taggedClaim(m.address).Name == ""
	return free && m.old != nil && !m.frozen() && !m.remove && p.mayTakeOver(m.address)
}

// whyNotTakenOver words the refusal to take another cluster's address.
func (p *planner) whyNotTakenOver(address provider.Address) problems.Problem {
	problem := problems.OwnedElsewhere(address)
	if address.Tags[v1alpha1.TagCluster] == string(p.takeOverFrom()) {
		return problem.WithRemedy("to take it once more, unset existing.takeOverFrom and set it again")
	}
	return problem
}
