package facts

import (
	"slices"
	"sort"
	"time"

	"externalip.dev/operator/internal/timing"
)

// Outages tells, among some nodes, a failure of one from an outage of the control plane or the network.
type Outages struct {
	// ready has the Ready nodes, oldest first. Each Since is the earliest of that node and the older ones.
	ready []readyNode
}

type readyNode struct{ created, since time.Time }

// OutagesAmong takes the nodes that could stand in for each other.
func OutagesAmong(nodes []Node) Outages {
	var ready []readyNode
	for i := range nodes {
		if nodes[i].Ready {
			ready = append(ready, readyNode{nodes[i].Created, nodes[i].Since})
		}
	}
	slices.SortFunc(ready, func(a, b readyNode) int { return a.created.Compare(b.created) })
	for i := 1; i < len(ready); i++ {
		ready[i].since = timing.Earliest(ready[i-1].since, ready[i].since)
	}
	return Outages{ready}
}

// ClockStart returns when the clock of something that has been unready since a time begins to run. If every node that
// is Ready has itself come back since then, they were all unready together. The rest may be about to return too, so the
// clock starts again with the first that came back.
func (o Outages) ClockStart(unreadySince time.Time) time.Time {
	// A node that has joined since says nothing about the time before.
	older := sort.Search(len(o.ready), func(i int) bool { return o.ready[i].created.After(unreadySince) })
	if older == 0 {
		return unreadySince
	}
	return timing.Latest(unreadySince, o.ready[older-1].since)
}
