package placement

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

// TestMain fixes the seed, so that a run in CI is repeatable. -rapid.seed=0 picks a new one.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestAFloatingAddressMovesOnlyWithCause(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ip := &v1alpha1.ExternalIP{Spec: v1alpha1.ExternalIPSpec{NodeSelector: &metav1.LabelSelector{}}}
		occupied := map[string]string{"c": rapid.SampledFrom([]string{"", "another"}).Draw(t, "on c")}
		s := Surroundings{
			Now:      now,
			Occupant: func(n facts.Node) string { return occupied[n.Name] },
			Refused:  func(facts.Node) bool { return false },
		}
		for _, name := range []string{"a", "b", "c"} {
			s.Nodes = append(s.Nodes, facts.Node{Name: name, Instance: name, Ready: true, Since: s.Now})
		}
		eligible := func(n facts.Node) bool { return n.Ready && !n.Draining && occupied[n.Name] == "" }
		holder := -1
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			s.Now = s.Now.Add(time.Duration(rapid.IntRange(0, 20).Draw(t, "seconds")) * time.Second)
			if node := &s.Nodes[rapid.IntRange(0, 2).Draw(t, "node")]; rapid.Bool().Draw(t, "flaps") {
				node.Ready, node.Since = !node.Ready, s.Now
			} else {
				node.Draining = !node.Draining
			}
			due := holder < 0
			if !due {
				s.Holder = s.Nodes[holder]
				due = !s.Holder.Ready && s.Now.Sub(s.Holder.Since) >= ip.FailoverAfter() &&
					s.Now.Sub(boundSince(ip)) >= ip.FailoverAfter()
			}
			chosen := Choose(ip, s).Node
			moves := chosen.Name != s.Holder.Name
			// Unless a node was Ready throughout, or has been for long enough, all may be coming back from an outage.
			witness := holder < 0 || slices.ContainsFunc(s.Nodes, func(n facts.Node) bool {
				return n.Ready && (!n.Since.After(s.Holder.Since) || s.Now.Sub(n.Since) >= ip.FailoverAfter())
			})
			if moves != (due && witness && slices.ContainsFunc(s.Nodes, eligible)) || moves && !eligible(chosen) {
				t.Fatalf("from %+v to %+v, among %+v", s.Holder, chosen, s.Nodes)
			}
			if moves {
				holder = slices.IndexFunc(s.Nodes, func(n facts.Node) bool { return n.Name == chosen.Name })
				ip.Status.Binding = &v1alpha1.Binding{InstanceID: chosen.Instance,
					Since: &metav1.MicroTime{Time: s.Now}}
			}
		}
	})
}
