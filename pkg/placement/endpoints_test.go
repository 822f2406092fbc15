package placement

import (
	"testing"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

func TestChooseAmongEndpoints(t *testing.T) {
	a, b, c := testNode("a"), testNode("b"), testNode("c")
	all := []facts.Node{a, b, c}
	with := func(endpoints v1alpha1.EndpointNodes) v1alpha1.ExternalIPSpec {
		return v1alpha1.ExternalIPSpec{
			NodeSelector: selectingRole("edge"), ClaimRef: &v1alpha1.ClaimReference{EndpointNodes: &endpoints},
		}
	}
	nowhere := v1alpha1.ReasonNoEligibleNode

	runChoose(t, with(v1alpha1.EndpointNodes{Ready: []string{"c", "other"}, NotReady: []string{"b"}}), []chooseCase{
		{name: "goes to the node with a ready endpoint", nodes: all, want: chosen{node: "c"}},
		{name: "stays there", holder: c, nodes: all, want: chosen{node: "c"}},
		{name: "goes to no node outside the selector", nodes: []facts.Node{a, b}, want: chosen{reason: nowhere}},
		{name: "leaves at once when its endpoint is gone", holder: a, boundFor: time.Second, nodes: all,
			want: chosen{node: "c"}},
		{name: "leaves an endpoint that is not ready", holder: b, nodes: all, want: chosen{node: "c"}},
		{name: "but not within failoverAfter of its last move", holder: b, boundFor: 10 * time.Second, nodes: all,
			want: chosen{node: "b", recheckIn: 20 * time.Second}},
		{name: "unless the node no longer matches", holder: b, boundFor: 10 * time.Second, nodes: []facts.Node{c},
			want: chosen{node: "c"}},
		{name: "does not stay where it was put by hand", holder: b, byHand: true, nodes: all, want: chosen{node: "c"}},
		{name: "stays if the only other node is taken", holder: a, nodes: all, occupied: "c",
			want: chosen{node: "a", reason: nowhere}},
	})
	runChoose(t, with(v1alpha1.EndpointNodes{}), []chooseCase{
		{name: "goes nowhere without endpoints", nodes: all, want: chosen{reason: nowhere}},
		{name: "keeps its node without endpoints", holder: a, nodes: all, want: chosen{node: "a", reason: nowhere}},
	})
}
