package lifecycle

import (
	"fmt"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// In a swap, each address waits for the next one's node, so some must leave before there is room. If one then cannot
// be bound, the swap is undone from that address backwards: each that has taken the node of one which is going back
// makes room, and goes back itself.

var swapUndone = problems.Because(v1alpha1.ReasonSwapUndone,
	"it changed nodes together with other addresses, and one of those could not be bound").
	WithRemedy("correct what the other ExternalIP's status names")

// swapDeadline is when an address that has left stops waiting for the others to make room.
func swapDeadline(s situation) time.Time { return s.status.Move.Since.Add(s.Timing.Resync) }

func awaitsSwap(s situation) bool {
	move := records.MoveOf(&s.status)
	return (move.SwapWith != "" || move.GoingBack) && s.Now.Before(swapDeadline(s)) ||
		move.SwapWith != "" && !move.GoingBack && s.OccupantLeaves
}

// swapFailed reports whether a free address that is part of a swap has to turn back now.
func swapFailed(s situation) bool {
	move, want := records.MoveOf(&s.status), s.Choice.Node
	if move.GoingBack || move.From.InstanceID == "" || want.Instance == move.From.InstanceID {
		return false
	}
	failed := s.Backoffs[keyOf(Associate, move.To.InstanceID)]
	refused := (failed.Lasting() || failed.kind() == provider.InstanceNotFound) &&
		failed.FailedAt.After(move.Since.Time)
	// With another node to go to, it need not disturb anybody.
	nowhereElse := want.Name == "" || want.Instance == move.To.InstanceID
	keptOut := (want.Name == "" || s.Occupant != "") && !awaitsSwap(s) && s.WayBack.Name == ""
	return nowhereElse &&
		(s.TakenBackBy != "" || move.SwapWith != "" && (refused || keptOut || s.PartnerRefused))
}

// makeRoom takes the address off a node that another is going back to.
func makeRoom(s situation) result {
	step := Step{Action: Disassociate, Address: s.Address, turnsBack: s.CameFrom}
	cause := fmt.Sprintf("%s makes room for ExternalIP %s: %s", s.Address.IP, s.TakenBackBy, swapUndone.Cause())
	r := s.try(step, swapUndone.WithCause(cause)).showing(v1alpha1.StateDisassociating)
	s.status = withArrivalRecorded(s)
	return r.concerning(aboutBinding).with(s.status)
}

func mustMakeRoom(s situation) bool {
	placed := s.bindingState == bindingInPlace && records.BindingOf(&s.Object.Status).Names(s.Location.Instance)
	return placed && s.TakenBackBy != "" && s.CameFrom.Name != "" && whyItMustStay(s).Reason == ""
}
