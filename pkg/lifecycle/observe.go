package lifecycle

import (
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// observe reports where an address that is managed elsewhere is.
func observe(s situation) result {
	if s.addressState == addressOnceObserved {
		cause := "this object observed " + s.status.PublicIPAddress + ", and spec.existing has been removed"
		return result{problem: problems.Because(v1alpha1.ReasonInvalidSpec, cause).
			WithRemedy("put spec.existing back, or use a new ExternalIP for a new address")}
	}
	if !s.Address.Exists {
		return existingNotFound(s)
	}
	if s.Address.IP == "" {
		return awaitIP(s)
	}
	status := emptied(s.status)
	status.InstanceID = s.status.InstanceID
	r := result{about: aboutBinding, state: v1alpha1.StateReserved}.with(publish(s, status))
	if s.Address.Bound() {
		r.state = v1alpha1.StateAssociated
	}

	anywhere := s.Object.PlacementMode() == v1alpha1.PlacementNone
	inPlace := s.Location.Name != "" && s.Location.Name == s.Choice.Node.Name
	switch {
	case !s.Address.Bound() && anywhere:
		r.problem = s.Choice.Problem
	case !s.Address.Bound():
		r.problem = problems.Because(v1alpha1.ReasonNotAssociated,
			s.Address.IP+" is not associated, and observeOnly forbids binding it").
			WithRemedy("bind it with the tool that manages it")
	case !anywhere && !inPlace:
		r.problem = problems.Because(v1alpha1.ReasonAssociatedElsewhere,
			fmt.Sprintf("%s is on %s, and observeOnly forbids moving it", s.Address.IP, s.holder())).
			WithRemedy(s.orNameTheHolder("move it with the tool that manages it"))
	}
	return r
}
