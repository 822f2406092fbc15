package lifecycle

import "externalip.dev/operator/api/v1alpha1"

// finishMove records a move in one call whose reply was lost, once a read shows that it took effect.
func finishMove(s situation) result {
	if s.addressState != addressOwned || s.bindingState != bindingMoved {
		return result{}
	}
	r := result{step: Step{Action: Save}, problem: associating(s.status.Move.To.NodeName), about: aboutBinding}
	return r.with(withMoveFinished(s.status)).last()
}

// withMoveFinished turns the record of a move into that of a binding.
func withMoveFinished(status v1alpha1.ExternalIPStatus) v1alpha1.ExternalIPStatus {
	move := status.Move
	status.Move, status.Binding = nil, &v1alpha1.Binding{
		NodeName: move.To.NodeName, InstanceID: move.To.InstanceID, PodUID: move.PodUID,
		Phase: v1alpha1.BindingRequested, Since: &move.Since,
	}
	return status
}
