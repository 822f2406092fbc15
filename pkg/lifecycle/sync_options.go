package lifecycle

import "externalip.dev/operator/pkg/inventory"

// syncOptions applies the options that may change after allocation, such as bandwidth.
func syncOptions(s situation) result {
	if s.Address.Busy || !s.Outdated || s.Invalid != nil {
		return result{}
	}
	return s.try(Step{Action: Configure, Address: s.Address, Priority: inventory.Bulk}, updating).concerning(aboutSpec)
}
