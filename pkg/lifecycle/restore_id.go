package lifecycle

import "externalip.dev/operator/api/v1alpha1"

// restoreID makes the annotation that records the address agree with the status.
func restoreID(s situation) result {
	switch s.addressState {
	case addressRecordedByIP:
		return saveID(s.Address.ID)
	case addressRecordDropped:
		return saveID(s.status.AddressID)
	case addressGivenUp:
		// The old address was published, so the attempt ids that would make it a duplicate go too.
		r := result{step: Step{Action: Save}, problem: allocating, state: v1alpha1.StatePending}
		return r.with(emptied(s.status)).last()
	default:
	}
	if s.Object.AddressID() == "" {
		return result{state: v1alpha1.StatePending}
	}
	return result{}
}

func saveID(id string) result {
	return result{metadata: metadataEdit{recordID: id}, step: Step{Action: Save}, ending: endSilently}
}

// emptied returns a status with no address and no record of one. It keeps what the report will bring up to date.
func emptied(status v1alpha1.ExternalIPStatus) v1alpha1.ExternalIPStatus {
	return v1alpha1.ExternalIPStatus{Conditions: status.Conditions, Wait: status.Wait, ReplacedIPs: status.ReplacedIPs}
}
