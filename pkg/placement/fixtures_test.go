package placement

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
)

// now is the time at which every table is decided.
var now = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// testNode returns a node that has been Ready for an hour, asks pool p, and runs on instance i-<name>.
func testNode(name string, changes ...func(*Node)) Node {
	node := Node{
		Name: name, Instance: "i-" + name, Ready: true, Created: ago(time.Hour), Since: ago(time.Hour),
		Labels: map[string]string{v1alpha1.LabelPool: "p"},
	}
	for _, change := range changes {
		change(&node)
	}
	return node
}

func draining(n *Node)      { n.Draining = true }
func timedOut(n *Node)      { n.TimedOut = true }
func served(n *Node)        { n.Served = true }
func uninitialized(n *Node) { n.Instance = "" }
func unsupported(n *Node)   { n.Instance, n.Unsupported = "", "it runs on Fargate" }

func unreadyFor(d time.Duration) func(*Node) {
	return func(n *Node) { n.Ready, n.Since = false, ago(d) }
}

func readyFor(d time.Duration) func(*Node) {
	return func(n *Node) { n.Ready, n.Since = true, ago(d) }
}

func labelled(key, value string) func(*Node) {
	return func(n *Node) { n.Labels = map[string]string{key: value} }
}
