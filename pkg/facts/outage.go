package facts

import (
	"time"

	"externalip.dev/operator/internal/timing"
)

// ClockStart returns when the clock of something that has been unready since a time begins to run, among these
// nodes. If every node that is Ready has itself come back since then, they were all unready together. That is an
// outage of the control plane or the network, from which the rest may be about to return too, so the clock starts
// again with the first that came back.
func ClockStart(unreadySince time.Time, nodes []Node) time.Time {
	var firstBack time.Time
	for _, node := range nodes {
		// A node that has joined since says nothing about the time before.
		if node.Ready && !node.Created.After(unreadySince) {
			firstBack = timing.Earliest(firstBack, node.Since)
		}
	}
	return timing.Latest(unreadySince, firstBack)
}
