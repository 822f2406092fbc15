package placement

import (
	"fmt"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/probe"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// A probe moves an address only once it has been on its node for a pause. That starts at Surroundings.ProbeGrace,
// and doubles with each further move that a probe has lately caused. Both limits are multiples of the grace.
const (
	longestProbePause = 32
	probeMoveMemory   = 240
)

// Failover is what spec.failover adds to a Choice.
type Failover struct {
	// Probes are those that the next choice depends on.
	Probes []probe.Target
	// AnsweredPort is the port on which the holder has answered the probe, or zero.
	AnsweredPort int32
	// HolderAnswers means that the holder's last probe succeeded. HolderSilentSince is set once it has failed as many
	// as the spec allows.
	HolderAnswers     bool
	HolderSilentSince time.Time
	// AtRest means that the address has no cause to move. Standby then names a node that it could move to, if any.
	AtRest  bool
	Standby string
	// NoStandby means that the address has nowhere to go, whether it has to or not.
	NoStandby bool
	// Ready and State are for the condition FailoverReady. State is zero if there is nothing to say.
	Ready bool
	State problems.Problem
	// Pending means that probes have yet to show the state, so the last one stands.
	Pending bool
}

// SeeksStandby reports whether the choice for ip depends on other nodes although its holder is Ready. s needs
// no nodes or pods for that.
func SeeksStandby(ip *v1alpha1.ExternalIP, s Surroundings) bool {
	_, requested := ip.RequestedMove()
	o := newSwitchover(ip, s)
	return requested || o.unfinishedMove() != "" || o.mustDrain() || o.holderFails()
}

// LacksStandby reports whether ip has a probe, and none of the nodes and pods in s that it could fail over to.
func LacksStandby(ip *v1alpha1.ExternalIP, s Surroundings) bool {
	return ip.Probe() != nil && newSwitchover(ip, s).restingStandby() == ""
}

// FailsProbe reports whether ip has a probe that a node has just failed.
func FailsProbe(ip *v1alpha1.ExternalIP, s Surroundings, node facts.Node) bool {
	return ip.Probe() != nil && newSwitchover(ip, s).result(node).Failures > 0
}

// withFailover applies spec.failover and a requested move to the choice that the usual rules make.
func withFailover(ip *v1alpha1.ExternalIP, surroundings Surroundings, usual Choice) Choice {
	_, requested := ip.RequestedMove()
	s := newSwitchover(ip, surroundings)
	if !ip.PicksItsNode() {
		return usual
	}
	if cause := s.unfinishedMove(); cause != "" {
		return s.finishMove(cause)
	}
	choice := usual
	if ip.Spec.Failover != nil && usual.Node.Name != "" {
		if usual.Node.Name != s.Holder.Name {
			choice = s.avoidSilentNode(usual)
		} else if s.holderIsEligible() && recordedHolder(ip, surroundings).Name != "" {
			choice = s.watchHolder(usual)
		}
	}
	if requested {
		return s.withRequestedMove(choice)
	}
	return choice
}

func (s switchover) mustDrain() bool { return s.ip.LeavesDrainingNode() && s.Holder.Draining }

// holderHasAnswered asks the status too, since an earlier leader may have had the answer.
func (s switchover) holderHasAnswered() bool {
	binding := records.BindingOf(&s.ip.Status)
	recorded := binding.Names(s.Holder.Instance) && binding.ProbeAnswer != nil &&
		binding.ProbeAnswer.Port == int32(s.target(s.Holder).Address.Port())
	return recorded || s.result(s.Holder).Answered
}

// holderFails is true from the first failure, so that the standbys have been probed by the last.
func (s switchover) holderFails() bool {
	return s.probe != nil && s.result(s.Holder).Failures > 0 && s.holderHasAnswered()
}

// watchHolder decides for an address that the usual rules leave where it is.
func (s switchover) watchHolder(stay Choice) Choice {
	stay.Failover = s.holderState()
	if !s.mustDrain() && !s.holderFails() {
		return s.atRest(stay)
	}
	standbys := s.standbys(s.Holder.Name)
	stay.Failover.Probes = append(stay.Failover.Probes, s.targets(standbys...)...)
	if s.holderFails() && s.result(s.Holder).Failures >= s.probe.Threshold() {
		stay.Failover.HolderSilentSince = s.result(s.Holder).First
		stay = s.leaveSilentHolder(stay, standbys)
	}
	if stay.Cause == "" && s.mustDrain() {
		return s.leaveDrainingHolder(stay, standbys)
	}
	return stay
}

// atRest looks for a standby while the holder answers. None is probed before it is needed.
func (s switchover) atRest(stay Choice) Choice {
	if !stay.Failover.HolderAnswers {
		return stay
	}
	stay.Failover.AtRest, stay.Failover.Standby = true, s.restingStandby()
	if stay.Failover.Standby == "" {
		return s.withoutStandby(stay, stay.Failover.State.Cause(), s.standbys(s.Holder.Name))
	}
	return stay
}

// restingStandby names a standby that could be probed, and keeps to the one that the status names.
func (s switchover) restingStandby() (name string) {
	for _, b := range s.standbys(s.Holder.Name) {
		if s.target(b.node).Address.IsValid() && (name == "" || b.node.Name == s.ip.Status.StandbyNodeName) {
			name = b.node.Name
		}
	}
	return name
}

func (s switchover) holderState() Failover {
	if s.probe == nil {
		return Failover{}
	}
	target, result := s.target(s.Holder), s.result(s.Holder)
	state := Failover{Probes: s.targets(standby{node: s.Holder}), HolderAnswers: result.Answering()}
	if result.Answered {
		state.AnsweredPort = int32(target.Address.Port())
	}
	switch {
	case !target.Address.IsValid():
		state.State = s.whyNotProbed(s.Holder)
	case result.Answering():
		state.Ready = true
		state.State = problems.Because(v1alpha1.ReasonProbeAnswered,
			fmt.Sprintf("node %s answers on %s", s.Holder.Name, target.Address))
	case result.Failures >= s.probe.Threshold() && !s.holderHasAnswered():
		cause := fmt.Sprintf("node %s has never answered on %s, so the probe cannot move the address",
			s.Holder.Name, target.Address)
		state.State = problems.Because(v1alpha1.ReasonProbeUnanswered, cause).
			WithRemedy("check spec.failover.probe.tcpSocket.port, and that the operator's pods may connect to it")
	default:
		state.Pending = true
	}
	return state
}

// whyNotProbed says why a node has no target.
func (s switchover) whyNotProbed(node facts.Node) problems.Problem {
	switch {
	case !s.namesUndeclaredPort(node):
		cause := fmt.Sprintf("node %s cannot be probed on the InternalIP %q and port %d",
			node.Name, node.InternalIP, s.port(node))
		return problems.Because(v1alpha1.ReasonProbeUnanswered, cause).
			WithRemedy("check that the node's kubelet reports an InternalIP and its own port in the node's status")
	case s.ip.PlacementMode() == v1alpha1.PlacementFloating:
		cause := fmt.Sprintf("claim %s belongs to a Service, so its probe may not name port %d",
			s.ip.Claim(), s.port(node))
		return problems.Because(v1alpha1.ReasonProbePortNotDeclared, cause).
			WithRemedy("remove spec.failover.probe.tcpSocket from the claim, so that the kubelet's port is probed")
	}
	cause := fmt.Sprintf("the probe of claim %s names port %d, which its pod on node %s does not declare as a TCP "+
		"port on the node", s.ip.Claim(), s.port(node), node.Name)
	return problems.Because(v1alpha1.ReasonProbePortNotDeclared, cause).WithRemedy(
		"give the pod that hostPort, or correct or remove spec.failover.probe.tcpSocket in the claim")
}

func (s switchover) leaveSilentHolder(stay Choice, standbys []standby) Choice {
	silence := fmt.Sprintf("node %s has stopped answering on %s", s.Holder.Name, s.target(s.Holder).Address)
	if !s.firstAnswering(standbys).found() {
		if s.awaitsResult(standbys) {
			return stay
		}
		return s.withoutStandby(stay, silence, standbys)
	}
	if due := boundSince(s.ip).Add(s.probePause()); s.Now.Before(due) {
		cause := fmt.Sprintf("%s, but the address came there too recently to leave before %s",
			silence, due.UTC().Format(time.RFC3339))
		stay.RetryAt = due
		return stay.reporting(problems.Because(v1alpha1.ReasonFailoverDelayed, cause).
			WithRemedy("to move it now, an administrator can run kubectl externalip move " + s.ip.Name))
	}
	// The standby must have answered while the holder failed. When the operator's own network fails or comes back,
	// the two results differ for a moment too.
	holder := s.result(s.Holder)
	for _, b := range standbys {
		result := s.result(b.node)
		if result.Answering() && result.Last.After(holder.First) && result.First.Before(holder.Last) {
			return stay.movedTo(b, v1alpha1.CauseProbeFailed)
		}
	}
	const checksPerProbe = 4 // One more result of the same kind wakes nobody.
	stay.RetryAt = s.Now.Add(s.probe.Interval() / checksPerProbe)
	return stay
}

func (s switchover) leaveDrainingHolder(stay Choice, standbys []standby) Choice {
	switch chosen, pending := s.forPlannedMove(standbys); {
	case chosen.found():
		return stay.movedTo(chosen, v1alpha1.CauseNodeDraining)
	case pending:
		stay.Failover.Pending = true
		return stay
	}
	return s.withoutStandby(stay, "node "+s.Holder.Name+" is draining", standbys)
}

func (s switchover) withoutStandby(stay Choice, trouble string, standbys []standby) Choice {
	stay = stay.reporting(s.noStandby(trouble, standbys))
	stay.Failover.NoStandby = true
	return stay
}

// noStandby says why the address cannot leave its node. It names no standby, as those change.
func (s switchover) noStandby(trouble string, standbys []standby) problems.Problem {
	if len(standbys) == 0 {
		remedy := "add such a node"
		if s.ip.PlacementMode() == v1alpha1.PlacementFollowing || endpointNodes(s.ip) != nil {
			remedy = "run another pod on such a node"
		}
		return problems.Because(v1alpha1.ReasonNoStandby, trouble+", but no other node "+s.standbyRule()).
			WithRemedy(remedy)
	}
	if !slices.ContainsFunc(standbys, func(b standby) bool { return !s.namesUndeclaredPort(b.node) }) {
		cause := fmt.Sprintf("%s, but no standby pod declares TCP port %d on its node",
			trouble, s.probe.TCPSocket.Port)
		return problems.Because(v1alpha1.ReasonNoStandby, cause).WithRemedy("give the standby pods that hostPort")
	}
	port := "the kubelet's port"
	if s.probe != nil && s.probe.TCPSocket != nil {
		port = fmt.Sprint("port ", s.probe.TCPSocket.Port)
	}
	return problems.Because(v1alpha1.ReasonNoStandby, trouble+", but no standby answers the probe").
		WithRemedy("check that " + port + " is open on the standbys, and that the operator's pods may connect to it")
}

func (s switchover) probePause() time.Duration {
	moves := recentMoves(s.ip, v1alpha1.CauseProbeFailed, probeMoveMemory*s.ProbeGrace)
	return timing.Backoff(s.ProbeGrace, longestProbePause*s.ProbeGrace, max(moves-1, 0))
}

// avoidSilentNode changes the destination of a usual move if that is known to fail the probe and another answers.
func (s switchover) avoidSilentNode(usual Choice) Choice {
	if s.probe == nil {
		return usual
	}
	usual.Failover = Failover{Probes: s.targets(standby{node: usual.Node})}
	if s.result(usual.Node).Failures == 0 {
		return usual
	}
	better := s.firstAnswering(s.standbys(s.Holder.Name))
	if !better.found() {
		return usual
	}
	usual.Failover.Probes = append(usual.Failover.Probes, s.targets(better)...)
	return usual.movedTo(better, "")
}

// unfinishedMove returns the cause of a move that has unbound the address from a node which the usual rules would
// choose again, or "".
func (s switchover) unfinishedMove() v1alpha1.Cause {
	if !s.Unbound || s.ip.Status.Move == nil {
		return ""
	}
	early := []v1alpha1.Cause{v1alpha1.CauseProbeFailed, v1alpha1.CauseNodeDraining, v1alpha1.CauseMoveRequested}
	if last := records.HistoryOf(&s.ip.Status).Last(); last != nil && slices.Contains(early, last.EndCause) {
		return last.EndCause
	}
	return ""
}

// finishMove keeps to the recorded destination. If that refuses, the address goes back, unless it left a node that
// does not answer and there is another standby.
func (s switchover) finishMove(cause v1alpha1.Cause) Choice {
	move, places := s.ip.Status.Move, s.places()
	var chosen standby
	if at := slices.IndexFunc(places, func(b standby) bool { return b.node.Instance == move.To.InstanceID }); at >= 0 {
		chosen = places[at]
	}
	if cause == v1alpha1.CauseProbeFailed && (!s.open(chosen.node) || s.Refused(chosen.node)) {
		if others := s.standbys(move.From.NodeName); len(others) > 0 {
			chosen = others[0]
		}
	}
	choice := Choice{Failover: Failover{Probes: s.targets(chosen)}}
	if !chosen.found() {
		choice.Problem = problems.Because(v1alpha1.ReasonNoStandby, "node "+move.To.NodeName+" is no longer a standby").
			WithRemedy("add a node that " + s.standbyRule())
		return choice
	}
	return choice.movedTo(chosen, cause)
}

func (c Choice) movedTo(b standby, cause v1alpha1.Cause) Choice {
	return Choice{Node: b.node, Pod: b.pod, Cause: cause, Failover: Failover{Probes: c.Failover.Probes}}
}

func (c Choice) reporting(state problems.Problem) Choice {
	c.Failover.State, c.Failover.Pending, c.Failover.NoStandby, c.Failover.Ready = state, false, false, false
	return c
}
