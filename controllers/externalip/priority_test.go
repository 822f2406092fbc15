package externalip

import (
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
)

func TestANamespaceGoesInFrontOnlyWithinItsShare(t *testing.T) {
	const front, behind = inventory.Failover, inventory.Urgent
	for name, c := range map[string]struct {
		step        lifecycle.Step
		first, last inventory.Priority
	}{
		"an allocation": {lifecycle.Step{Action: lifecycle.Allocate}, front, behind},
		"one that was refused for good": {
			lifecycle.Step{Action: lifecycle.Allocate, Priority: inventory.Retrial},
			inventory.Retrial, inventory.Retrial,
		},
		"a binding for a new pod": {
			lifecycle.Step{Action: lifecycle.Associate, Cause: v1alpha1.CauseAssigned, Priority: front}, front, behind,
		},
		"a move from a failed node": {
			lifecycle.Step{Action: lifecycle.Move, Cause: v1alpha1.CauseNodeNotReady, Priority: front}, front, front,
		},
	} {
		g, p := NewWithT(t), &pass{Reconciler: &Reconciler{Settings: lifecycle.Settings{Timing: timing.Default()}}}
		take := func(namespace string) inventory.Priority {
			c.step.Object = &v1alpha1.ExternalIP{Spec: spec{FollowPod: &v1alpha1.FollowPod{Namespace: namespace}}}
			return p.takePriority(c.step)
		}
		for range movesAtOnce {
			g.Expect(take("noisy")).To(Equal(c.first), name)
		}
		g.Expect(take("noisy")).To(Equal(c.last), name)
		g.Expect(take("quiet")).To(Equal(c.first), name)
	}
}
