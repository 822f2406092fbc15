package poolplan

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

// now is the time at which every table is decided.
var now = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// testNode returns a node that has been Ready for an hour, asks pool p, and runs on instance i-<name>.
func testNode(name string, changes ...func(*facts.Node)) facts.Node {
	node := facts.Node{
		Name: name, Instance: "i-" + name, Ready: true, Created: ago(time.Hour), Since: ago(time.Hour),
		Labels: map[string]string{v1alpha1.LabelPool: "p"},
	}
	for _, change := range changes {
		change(&node)
	}
	return node
}

func draining(n *facts.Node)      { n.Draining = true }
func timedOut(n *facts.Node)      { n.TimedOut = true }
func served(n *facts.Node)        { n.Served = true }
func uninitialized(n *facts.Node) { n.Instance = "" }
func unsupported(n *facts.Node)   { n.Instance, n.Unsupported = "", "it runs on Fargate" }

func unreadyFor(d time.Duration) func(*facts.Node) {
	return func(n *facts.Node) { n.Ready, n.Since = false, ago(d) }
}

func readyFor(d time.Duration) func(*facts.Node) {
	return func(n *facts.Node) { n.Ready, n.Since = true, ago(d) }
}

func labelled(key, value string) func(*facts.Node) {
	return func(n *facts.Node) { n.Labels = map[string]string{key: value} }
}
