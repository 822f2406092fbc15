package poolplan

import (
	"time"

	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// After a refused binding, a node causes no allocation and no handover for a time. That time grows fast with each
// refusal in a row, since a failed handover interrupts the node that gave way.
const (
	firstRefusalPause   = time.Minute
	refusalPauseFactor  = 4
	longestRefusalPause = time.Hour
)

// InstanceCheck is what the cloud has said about binding to an instance. It is zero for one that has been read and
// refuses nothing.
type InstanceCheck struct {
	// Unread means that the instance has not been read. ReadFailure says why, if it was tried.
	Unread      bool
	ReadFailure problems.Problem
	// Unfit says why the last read shows that it cannot take an address.
	Unfit problems.Problem
	// Refusal is the last binding that the cloud refused for good, with no success since.
	Refusal problems.Problem
	// Refusals counts those in a row.
	Refusals int
	// RefusedAddressID is the address of that binding.
	RefusedAddressID string
	// RefusedAt is when that was, and RetryAt is when the next trial is due.
	RefusedAt, RetryAt time.Time
}

func (c InstanceCheck) bindRefused() bool { return c.Refusal.Reason != "" }

// refuses reports whether the instance must be given no member at all.
func (c InstanceCheck) refuses(now time.Time) bool {
	return c.Unfit.Reason != "" || c.bindRefused() && now.Before(c.RetryAt)
}

// forgivenAt returns when the instance may again have more than a free member.
func (c InstanceCheck) forgivenAt() time.Time {
	pause := firstRefusalPause
	for range c.Refusals - 1 {
		pause = min(pause*refusalPauseFactor, longestRefusalPause)
	}
	return c.RefusedAt.Add(pause)
}

// onTrial reports whether a member that is given to the named node only tests whether the cloud still refuses that.
func (p *planner) onTrial(m *member, name string) bool {
	node := p.nodes[name]
	return node != nil && !m.on(node) && p.Instances[node.Instance].bindRefused()
}

// failsTrial reports whether a member on trial is stuck, and so must not keep another node waiting.
func (p *planner) failsTrial(node *facts.Node, m *member) bool {
	return p.onTrial(m, node.Name) && !m.reassigned() && !m.readyProblem().Routine()
}
