package lifecycle

import "externalip.dev/operator/pkg/inventory"

// syncOptions applies the options that may change after allocation, such as bandwidth.
func syncOptions(s situation) result {
	if s.Address.Busy || !s.Outdated || s.Invalid != nil {
		return result{}
	}
	step := Step{Action: Configure, Address: s.Address, Priority: inventory.Bulk}
	return s.tryUpdate(step, updating).concerning(aboutSpec)
}
