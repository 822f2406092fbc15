package lifecycle

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
)

// probeAnswer returns the record that a binding should have of its node's first answer to the probe.
func probeAnswer(s situation, saved *v1alpha1.ProbeAnswer) *v1alpha1.ProbeAnswer {
	port := s.Choice.Failover.AnsweredPort
	switch {
	case s.Object.Probe() == nil:
		return nil
	case port == 0 || saved != nil && saved.Port == port:
		return saved
	}
	return &v1alpha1.ProbeAnswer{Port: port, At: *stamp(s.Now)}
}

// reportFailover writes the condition FailoverReady.
func (d *decision) reportFailover(s situation) {
	if d.ending == endPaused || d.ending == endUnlisted {
		return
	}
	status, failover := &d.object.Status, s.Choice.Failover
	// No event tells when the cloud's refusal of a standby has run out, or when others are due to be probed.
	if failover.NoStandby && !failover.AtRest {
		d.recheck = timing.Earliest(d.recheck, s.Timing.InCaseOfMissedChange(s.Now))
	}
	if d.ending == endSilently || failover.Pending && s.Object.Spec.Failover != nil {
		return
	}
	status.StandbyNodeName = failover.Standby
	if failover.State.Reason == "" {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionFailoverReady)
		return
	}
	meta.SetStatusCondition(&status.Conditions,
		failover.State.Condition(v1alpha1.ConditionFailoverReady, failover.Ready, d.object.Generation, s.Now))
}
