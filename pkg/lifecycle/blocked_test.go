package lifecycle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/provider"
)

func TestWhenAnObjectIsBlocked(t *testing.T) {
	sharedID := func(in *Input) { in.BoundByOtherCluster = []string{"198.18.0.9"} }
	for name, c := range map[string]struct {
		known   fact
		blocked bool
	}{
		"about to allocate":     {all(), false},
		"throttled":             {failed(Allocate, facts.Node{}, provider.Throttled), false},
		"over the quota":        {failed(Allocate, facts.Node{}, provider.Quota), true},
		"with an invalid spec":  {invalid, true},
		"with no node to go to": {all(owned, wantsMissingNode), false},
		"refused by its node": {all(owned, wants(nodeA), failed(Associate, nodeA, provider.Rejected)),
			true},
		"waiting for reads":                   {all(owned, wants(nodeA), unsettled(Associate, nodeA)), false},
		"only denied a tag":                   {all(owned, dueIn(time.Hour), tagFails(provider.Denied)), false},
		"about to be marked":                  {undoable, false},
		"denied its mark":                     {all(undoable, tagFails(provider.Denied)), true},
		"under a shared id":                   {all(undoable, sharedID), true},
		"deleted, and bound by somebody else": {all(undoable, on(nodeA)), true},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Next(given(c.known)).Object.Status.Blocked).To(Equal(c.blocked))
		})
	}
}
