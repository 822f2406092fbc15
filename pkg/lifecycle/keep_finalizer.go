package lifecycle

import (
	"slices"

	"externalip.dev/operator/api/v1alpha1"
)

// keepFinalizer saves the finalizer before anything is asked of the cloud. An observer has none.
func keepFinalizer(s situation) result {
	switch {
	case s.deleting && !hasFinalizer(s.Object):
		return result{ending: endSilently}
	case s.addressState == addressObserved, s.addressState == addressOnceObserved:
		return result{metadata: metadataEdit{removeFinalizer: true, dropRecord: true}}
	case hasFinalizer(s.Object):
		return result{}
	}
	edit := metadataEdit{addFinalizer: true}
	if s.addressState == addressRecordDropped {
		edit.recordID = s.status.AddressID // With the finalizer alone back, a lost address would look given up.
	}
	return result{metadata: edit, step: Step{Action: Save}, ending: endSilently}
}

func hasFinalizer(ip *v1alpha1.ExternalIP) bool {
	return slices.Contains(ip.Finalizers, v1alpha1.Finalizer)
}
