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
	allocation := lifecycle.Step{Action: lifecycle.Allocate}
	retrial := lifecycle.Step{Action: lifecycle.Allocate, Priority: inventory.Retrial}
	binding := lifecycle.Step{Action: lifecycle.Associate, Cause: v1alpha1.CauseAssigned, Priority: front}
	for name, c := range map[string]struct {
		step        lifecycle.Step
		leftFor     v1alpha1.Cause
		first, last inventory.Priority
	}{
		"an allocation":                   {allocation, "", front, behind},
		"one that was refused for good":   {retrial, "", inventory.Retrial, inventory.Retrial},
		"a binding for a new pod":         {binding, v1alpha1.CausePodUnavailable, front, behind},
		"one for another claim":           {binding, v1alpha1.CauseUnassigned, front, behind},
		"one after an instance has ended": {binding, v1alpha1.CauseDetached, front, front},
	} {
		g, p := NewWithT(t), &pass{Reconciler: &Reconciler{}, memory: &memory{}}
		p.Timing = timing.Default()
		take := func(namespace string) inventory.Priority {
			c.step.Object = &v1alpha1.ExternalIP{Spec: spec{FollowPod: &v1alpha1.FollowPod{Namespace: namespace}}}
			c.step.Object.Status.History = []v1alpha1.HistoryEntry{{EndCause: c.leftFor}}
			return p.takePriority(c.step)
		}
		for range movesAtOnce {
			g.Expect(take("noisy")).To(Equal(c.first), name)
		}
		g.Expect(take("noisy")).To(Equal(c.last), name)
		g.Expect(take("quiet")).To(Equal(c.first), name)
		p.queued = true
		g.Expect(take("quiet")).To(Equal(c.last), name)
	}
}
