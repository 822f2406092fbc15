package lifecycle

import (
	"errors"

	"externalip.dev/operator/pkg/inventory"
)

// awaitListing ends the decision until the cloud has been listed, and while it is not the cluster's own.
func awaitListing(s situation) result {
	if errors.Is(s.Listing.Err, inventory.ErrCloudMismatch) {
		return result{problem: Explain(s.Listing.Err), about: aboutSpec, ending: endUnlisted}
	}
	if !s.Listing.At.IsZero() {
		return result{}
	}
	// An outage at start-up says nothing about an object that was well.
	wasReady := s.status.ObservedGeneration == s.Object.Generation && s.Object.SpecMet()
	if s.Listing.Err == nil || wasReady {
		return result{ending: endSilently}
	}
	return result{problem: Explain(s.Listing.Err), about: aboutSpec, ending: endUnlisted}
}
