package lifecycle

import (
	"slices"

	"externalip.dev/operator/api/v1alpha1"
)

// keepFinalizer saves the finalizer before anything is asked of the cloud. An observer has none.
func keepFinalizer(s situation) result {
	hasFinalizer := slices.Contains(s.Object.Finalizers, v1alpha1.Finalizer)
	switch {
	case s.deleting && !hasFinalizer:
		return result{ending: endSilently}
	case s.addressState == addressObserved:
		return result{metadata: metadataEdit{removeFinalizer: true, dropRecord: true}}
	case !hasFinalizer:
		return result{metadata: metadataEdit{addFinalizer: true}, step: Step{Action: Save}, ending: endSilently}
	}
	return result{}
}
