package lifecycle

import (
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// publish returns a status that shows the address and where it is.
func publish(s situation, status v1alpha1.ExternalIPStatus) v1alpha1.ExternalIPStatus {
	address := s.Address
	status.AddressID, status.PublicIPAddress = address.ID, address.IP
	status.Directions = ""
	status.MissingSince, status.LostAt, status.ReleaseRequested, status.PlannedMove = nil, nil, false, nil
	if address.Association.InterfaceID != "" {
		status.AccessConfig = address.Association.AccessConfig
	}
	// While the cloud is at work, a new association does not carry traffic yet, and an old one may still.
	if address.Busy && status.InstanceID != address.Association.InstanceID {
		return unpublishLocation(status)
	}
	status.InstanceID, status.PrivateIPAddress = address.Association.InstanceID, address.Association.PrivateIP
	status.NodeName, status.Zone = s.Location.Name, s.Location.Labels[corev1.LabelTopologyZone]
	return status
}

// awaitIP waits for an address that the cloud shows without its IP, which is never published.
func awaitIP(s situation) result {
	problem := problems.Because(v1alpha1.ReasonAddressUnusable, "the cloud shows "+s.Address.ID+" without an IP").
		WithRemedy("if that lasts, look at it in the cloud's console")
	if s.Address.Busy {
		return s.poll(s.Address, s.Address.WrittenAt, allocating).showing(v1alpha1.StatePending)
	}
	return result{problem: problem, state: v1alpha1.StatePending}
}

func unpublishLocation(status v1alpha1.ExternalIPStatus) v1alpha1.ExternalIPStatus {
	status.NodeName, status.InstanceID, status.PrivateIPAddress, status.Zone = "", "", "", ""
	status.Directions = ""
	return status
}

// stateOf returns the state of a published address that nothing is being done to.
func stateOf(status v1alpha1.ExternalIPStatus) v1alpha1.State {
	if status.InstanceID != "" {
		return v1alpha1.StateAssociated
	}
	return v1alpha1.StateReserved
}
