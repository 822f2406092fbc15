package lifecycle

import (
	"errors"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
)

// pause ends the decision for an object that is paused, or whose pool is. Only a node that it has left with no external
// IP still gets an ephemeral one, since that would otherwise be cut off for as long as the pause lasts.
func pause(s situation) (r result) {
	if !s.paused() {
		return r
	}
	cause := "ExternalIP " + s.Object.Name + " is paused, so the operator changes nothing for it"
	if s.canAct() {
		r = restoreEphemeralIPs(s)
	}
	if r.problem.Reason != "" {
		cause += "; " + r.problem.Cause()
	}
	remedy := "unset spec.paused"
	if !s.Object.Spec.Paused {
		remedy += " on pool " + s.Object.Pool()
	}
	r.problem = problems.Because(v1alpha1.ReasonPaused, cause).WithRemedy(remedy)
	r.about, r.ending = aboutSpec, endPaused
	return r
}

// canAct is for the steps that come before awaitListing and dropCopiedRecords.
func (s situation) canAct() bool {
	return !s.Listing.At.IsZero() && !errors.Is(s.Listing.Err, inventory.ErrCloudMismatch) && !records.Copied(s.Object)
}

func (s situation) paused() bool { return s.Object.Spec.Paused || s.Pool.Paused }
