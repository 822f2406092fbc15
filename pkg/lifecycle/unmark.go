package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// unmark calls off the release of an address that has an object again. It comes after the address is recorded, which
// already keeps the sweep from releasing it: the other order could leave an address with neither mark nor object. For
// the same reason it comes after the binding, so that a mark which will not go cannot keep the address from its node.
func unmark(s situation) result {
	keys := s.staleMarkKeys()
	staysOnCourse := s.deleting && s.policy == v1alpha1.ReclaimDelete
	if s.addressState != addressOwned || len(keys) == 0 || staysOnCourse || s.tagsMustWait() {
		return result{}
	}
	// The next mark needs this if the object is deleted again before its address has been bound.
	last, wasBound := s.Address.Tags[v1alpha1.TagLastInstance], s.Object.Status.Binding != nil
	if last != "" && s.status.LastInstanceID == "" && !wasBound {
		s.status.LastInstanceID = last
		return result{step: Step{Action: Save}}.with(s.status)
	}
	step := Step{Action: Tag, Address: s.Address, Tags: provider.TagChange{Remove: keys}, tagKind: cancelledMark}
	if ownership.MarkOf(s.Address.Tags).Present {
		step.News = problems.Because(v1alpha1.ReasonReleaseCancelled, "the release of "+s.Address.IP+" is cancelled")
	}
	r := s.tryUpdate(step, problems.Because(v1alpha1.ReasonUpdating, "removing the address's mark for release"))
	if r.blocked {
		cause := fmt.Sprintf("%s is not released while this object has it, but its tags %s cannot be removed: %s",
			s.Address.IP, strings.Join(keys, ", "), r.problem.Cause())
		r.problem = r.problem.WithCause(cause).WithRemedy(r.problem.Remedy() + "; or remove those tags by hand")
	}
	return r.concerning(aboutSpec)
}

// staleMarkKeys returns the keys of the address's mark that are of no more use.
func (s situation) staleMarkKeys() []string {
	return slices.DeleteFunc(ownership.MarkKeys(s.Address.Tags), func(key string) bool {
		return key == v1alpha1.TagLastInstance && s.returnsToItsNode()
	})
}
