package lifecycle

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// pause ends the decision for an object that is paused, or whose pool is.
func pause(s situation) result {
	var remedy string
	switch {
	case s.Object.Spec.Paused:
		remedy = "unset spec.paused"
	case s.Pool.Paused:
		remedy = "unset spec.paused on pool " + s.Object.Pool()
	default:
		return result{}
	}
	cause := "ExternalIP " + s.Object.Name + " is paused, so the operator changes nothing for it"
	for _, record := range s.status.ReplacedIPs {
		if !s.standsInFor(record) {
			cause += ", although " + nameOf(record.NodeName, record.InstanceID) + " may be waiting for an external IP"
		}
	}
	paused := problems.Because(v1alpha1.ReasonPaused, cause).WithRemedy(remedy)
	return result{problem: paused, about: aboutSpec, ending: endPaused}
}
