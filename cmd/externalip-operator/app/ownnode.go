package app

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// ownNodeProblem is followed by the nodes whose external IPs are to change, with commas between them.
const ownNodeProblem = "OperatorOnNode:"

// ownNode fails while the leader would cut itself off by changing the external IP of the node that it runs on.
type ownNode struct {
	// name is empty if this replica reaches the cloud's API whatever happens to its node.
	name string
	// mustAvoid returns the nodes that a leader must not run on, if this replica waits for such a leader.
	mustAvoid func() []string
	// reach tests this replica's access to the cloud.
	reach func(context.Context) error
}

func (c ownNode) problem() string { return ownNodeProblem + strings.Join(c.mustAvoid(), ",") }

func (c ownNode) failing() bool { return len(c.mustAvoid()) > 0 }

func (c ownNode) probe(context.Context) error {
	if c.failing() {
		return fmt.Errorf("the external IP of this replica's node %s is to change", c.name)
	}
	return nil
}

// standbyProbe returns what this replica must pass to succeed a leader that has a problem, or nil if the problem is
// of another kind.
func (c ownNode) standbyProbe(problem string) func(context.Context) error {
	nodes, matches := strings.CutPrefix(problem, ownNodeProblem)
	if !matches {
		return nil
	}
	return func(ctx context.Context) error {
		if c.name != "" && slices.Contains(strings.Split(nodes, ","), c.name) {
			return fmt.Errorf("the external IP of this replica's node %s is to change too", c.name)
		}
		return c.reach(ctx)
	}
}
