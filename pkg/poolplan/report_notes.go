package poolplan

import (
	"fmt"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// notes says what is worth knowing and leaves the pool Ready.
func (r reporter) notes() []problems.Problem {
	return slices.Concat(r.notAdopted, present(r.claimsUnknown(), r.timedOut(), r.overlap()), r.refused(),
		present(r.mislabelled(), r.protectionNotCopied()))
}

// whyNotAdopted has the listed addresses that do not exist or that another object has, and then the selected ones that
// the pool cannot take.
func whyNotAdopted(x *index) (notes []problems.Problem) {
	if x.mode != modeServing || x.Pool.Spec.Existing == nil {
		return nil
	}
	for _, ref := range x.Pool.Spec.Existing.Addresses {
		address := x.byRef.at(string(ref))
		if address.ID == "" {
			notes = append(notes, problems.NotFoundIn(x.Region, ref))
		} else if outsider := x.outsiderOf(address); outsider != nil {
			notes = append(notes, inUseBy(x, address, outsider.Name))
		}
	}
	for _, address := range x.withoutObject {
		_, why := x.adoptionOf(address)
		notes = append(notes, present(why)...)
	}
	return notes
}

func (r reporter) claimsUnknown() problems.Problem {
	if !r.x.Claims.Unknown || r.x.Pool.Spec.Claims == nil && len(r.byClaim) == 0 {
		return problems.Problem{}
	}
	cause := "the CRD of ExternalIPClaim is not installed, so pool " + r.x.Pool.Name +
		" serves no new claim and frees no claim's address"
	return problems.Because(v1alpha1.ReasonClaimsNotInstalled, cause).WithRemedy("apply the CRDs of this release")
}

// nodesThat names those of the pool's nodes that pass a test.
func (r reporter) nodesThat(test func(*facts.Node) bool) (names []string) {
	for _, node := range r.x.asking {
		if test(node) {
			names = append(names, node.Name)
		}
	}
	return names
}

// timedOut reports the nodes that no longer count as waiting, and still have no address.
func (r reporter) timedOut() problems.Problem {
	holders := r.holders()
	names := r.nodesThat(func(node *facts.Node) bool {
		return node.TimedOut && r.x.responsibleFor(node) && !holders.Has(node.Name)
	})
	if len(names) == 0 {
		return problems.Problem{}
	}
	cause := "taint.timeout has left " + nameNodes(names) + " without an address"
	return problems.Because(v1alpha1.ReasonNodeTimedOut, cause).
		WithRemedy("to bind one anyway, remove the Node's annotation " + v1alpha1.AnnotationTimedOut)
}

// overlap reports the first node that matches this pool and is served by another.
func (r reporter) overlap() problems.Problem {
	if r.x.Demand.Unreadable(r.x.Pool.Name) {
		return problems.Problem{}
	}
	for _, node := range r.x.asking {
		winner := r.x.Demand.Winner(node.Labels)
		if winner != r.x.Pool.Name && winner != "" && r.byNode[node.Name] == nil && !r.x.mislabelled.Has(node.Name) {
			cause := fmt.Sprintf("node %s also matches the older pool %s, which serves it", node.Name, winner)
			return problems.Because(v1alpha1.ReasonPoolOverlap, cause).
				WithRemedy("change the selectors so that no node matches both")
		}
	}
	return problems.Problem{}
}

// refused reports the nodes that have the pool's label and do not match its selector, first those that keep an address
// from earlier.
func (r reporter) refused() (notes []problems.Problem) {
	refused := func(node *facts.Node) bool { return r.x.Demand.refuses(node.Labels) && !r.x.mislabelled.Has(node.Name) }
	holders := r.nodesThat(func(node *facts.Node) bool { return refused(node) && r.byNode[node.Name] != nil })
	others := r.nodesThat(func(node *facts.Node) bool { return refused(node) && r.byNode[node.Name] == nil })
	pool, selector := r.x.Pool.Name, r.x.Demand.selectors[r.x.Pool.Name]
	if len(holders) > 0 {
		cause := fmt.Sprintf("spec.nodeSelector (%s) does not match %s, but pool %s takes no working address away "+
			"for that", selector, nameNodes(holders), pool)
		notes = append(notes, problems.Because(v1alpha1.ReasonNodeNotSelected, cause).
			WithRemedy("make each node match, or remove its label "+v1alpha1.LabelPool+" to free its address"))
	}
	if len(others) > 0 {
		cause := fmt.Sprintf("pool %s refuses %s, which spec.nodeSelector (%s) does not match",
			pool, nameNodes(others), selector)
		notes = append(notes, problems.Because(v1alpha1.ReasonNodeNotSelected, cause).WithRemedy(anyOf(
			"make each node match", "remove its label "+v1alpha1.LabelPool, "set spec.selectorOnly to false")))
	}
	return notes
}

// mislabelled reports the first node that keeps its address because no other pool would give it one.
func (r reporter) mislabelled() problems.Problem {
	names := r.nodesThat(func(node *facts.Node) bool {
		return r.x.mislabelled.Has(node.Name) && r.byNode[node.Name] != nil
	})
	if len(names) == 0 {
		return problems.Problem{}
	}
	refusal := r.x.Demand.Refusal(r.x.nodes[names[0]].Labels)
	return refusal.WithCause("node " + names[0] + " keeps its address, because " + refusal.Cause())
}

// protectionNotCopied reports that a paused pool's spec.deletionProtection has not reached its members.
func (r reporter) protectionNotCopied() problems.Problem {
	differs := func(m *member) bool { return m.old.Spec.DeletionProtection != r.x.protects(m) }
	if r.x.mode != modePaused || !slices.ContainsFunc(r.members, differs) {
		return problems.Problem{}
	}
	cause := fmt.Sprintf("pool %s is paused, so spec.deletionProtection (%t) is not copied to its members",
		r.x.Pool.Name, r.x.Pool.Spec.DeletionProtection)
	return problems.Because(v1alpha1.ReasonPaused, cause).
		WithRemedy("unset spec.paused, or set the field on each member")
}
