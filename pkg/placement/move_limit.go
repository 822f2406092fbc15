package placement

import (
	"fmt"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
)

// A team decides where its pods run, and each move uses the rate limit that all teams share. So an address that keeps
// following them pauses for longer each time. The times are in units of Surroundings.ProbeGrace, and come to 5 s,
// a minute and ten minutes by default.
const (
	freeMoves         = 3
	pausesPerGrace    = 3
	longestMovePause  = 4
	recentMovesMemory = 40
)

// withinMoveLimit keeps a claim's address on a working node, if it would follow a pod away from there too soon.
func withinMoveLimit(ip *v1alpha1.ExternalIP, s Surroundings, choice Choice) Choice {
	leaves := choice.Node.Name != "" && choice.Node.Name != s.Holder.Name && choice.Cause == ""
	forAPod := ip.PlacementMode() == v1alpha1.PlacementFollowing || LacksEndpoint(ip, s.Holder.Name)
	settled := !s.Unbound && ip.Status.Move == nil && recordedHolder(ip, s).Ready
	if !ip.Claimed() || !leaves || !forAPod || !settled {
		return choice
	}
	moves := recentMoves(ip, v1alpha1.CausePodUnavailable, recentMovesMemory*s.ProbeGrace)
	if moves < freeMoves {
		return choice
	}
	due := boundSince(ip).Add(timing.Backoff(s.ProbeGrace/pausesPerGrace, longestMovePause*s.ProbeGrace,
		moves-freeMoves))
	if !s.Now.Before(due) {
		return choice
	}
	cause := fmt.Sprintf("the address has lately followed its pods %d times, so it stays on node %s until %s",
		moves, s.Holder.Name, due.UTC().Format(time.RFC3339))
	return Choice{
		Node: s.Holder, Recheck: due, Next: choice.Node.Name, Failover: Failover{Pending: true},
		Problem: problems.Because(v1alpha1.ReasonMovesLimited, cause).
			WithRemedy("find out why the pods keep ending or turning unready"),
	}
}

// recentMoves counts those for one cause that came shortly before the present binding. They are in the history, so a
// new leader does not count anew.
func recentMoves(ip *v1alpha1.ExternalIP, cause v1alpha1.Cause, within time.Duration) (moves int) {
	since := boundSince(ip).Add(-within)
	for _, entry := range ip.Status.History {
		if entry.EndCause == cause && entry.Until != nil && entry.Until.After(since) {
			moves++
		}
	}
	return moves
}
