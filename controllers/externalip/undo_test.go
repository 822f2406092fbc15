package externalip

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/ownership"
)

func undoable(placement spec, delay time.Duration) spec {
	placement.ReclaimPolicy = v1alpha1.ReclaimDelete
	placement.ReleaseAfter = &v1alpha1.Duration{Duration: metav1.Duration{Duration: delay}}
	return placement
}

// deleteAndExpectMark deletes sip, and expects its address to be left with the whole delay.
func (m *model) deleteAndExpectMark(id string) {
	deletedAt := time.Now()
	m.deleteIP("sip")
	m.run(time.Minute)
	m.Expect(m.ip("sip")).To(BeNil())
	address := m.account.Address(id)
	m.Expect(address.Bound()).To(BeFalse())
	m.Expect(ownership.AwaitsRelease(address.Tags)).To(BeTrue())
	m.Expect(ownership.MarkOf(address.Tags).Due).To(BeTemporally(">=", deletedAt.Add(time.Hour)))
}

func playUndo(m *model, adopts bool) (steps int64) {
	wanted := spec{NodeName: "a"}
	if adopts {
		wanted = naming(m.account.Create(nil), "a")
	}
	wanted = undoable(wanted, time.Hour)
	address := m.bound(wanted)
	m.deleteAndExpectMark(address.ID)

	m.addIP("sip", wanted)
	m.run(time.Minute)
	m.expect("sip", "a", v1alpha1.ReasonAssociated)
	m.Expect(m.account.Addresses()).To(ConsistOf(HaveField("ID", address.ID)))
	m.Expect(ownership.MarkKeys(m.account.Address(address.ID).Tags)).To(BeEmpty())

	m.deleteAndExpectMark(address.ID)
	m.Expect(m.calls(cloudmodel.OpRelease)).To(BeZero())
	return m.steps.Load()
}

func TestAnUndoSurvivesACrashAtEachStep(t *testing.T) {
	for name, adopts := range map[string]bool{"allocated": false, "adopted": true} {
		t.Run(name, func(t *testing.T) {
			var steps int64
			withModel(t, oneCall, func(m *model) { steps = playUndo(m, adopts) })
			for crashAt := int64(1); crashAt <= steps && !t.Failed(); crashAt++ {
				withModel(t, oneCall, func(m *model) {
					m.crashAt = crashAt
					playUndo(m, adopts)
					m.Expect(m.lives).To(Equal(2), "the crash at step %d of %d happened", crashAt, steps)
				})
			}
		})
	}
}

func TestARefusedMarkReleasesNothingUntilTheUserSaysSo(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.bound(undoable(spec{NodeName: "a"}, time.Minute))
		m.fail(cloudmodel.OpTag, -1, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		m.deleteIP("sip")
		m.run(time.Hour)
		m.expect("sip", "", v1alpha1.ReasonPermissionDenied)
		m.Expect(m.account.Addresses()).To(HaveLen(1))

		m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec = undoable(ip.Spec, 0) })
		m.run(time.Minute)
		m.Expect(m.ip("sip")).To(BeNil())
		m.Expect(m.account.Addresses()).To(BeEmpty())
	})
}

func TestAQuotaErrorNamesTheMarkedAddresses(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		address := m.bound(undoable(spec{NodeName: "a"}, time.Hour))
		m.deleteAndExpectMark(address.ID)
		m.fail(cloudmodel.OpAllocate, -1, cloudmodel.Fault{Err: cloudmodel.ErrQuota})
		m.addIP("other", spec{})
		m.run(time.Second)
		m.Expect(ready(m.ip("other")).Message).To(And(
			ContainSubstring("where it has 1: "), ContainSubstring("wait for their release ("+address.IP+")")))
	})
}

func TestAMarkIsReleasedWhenItIsDueWhateverStepCrashes(t *testing.T) {
	play := func(m *model) {
		m.deleteAndExpectMark(m.bound(undoable(spec{NodeName: "a"}, time.Hour)).ID)
		time.Sleep(58 * time.Minute)
		m.run(30 * time.Second)
		m.Expect(m.account.Addresses()).To(HaveLen(1))
		m.run(4 * time.Minute)
		m.Expect(m.account.Addresses()).To(BeEmpty())
		expectSettled(m)
	}
	var steps int64
	withModel(t, twoSteps, func(m *model) {
		play(m)
		steps = m.steps.Load()
	})
	for crashAt := int64(1); crashAt <= steps && !t.Failed(); crashAt++ {
		withModel(t, twoSteps, func(m *model) {
			m.crashAt = crashAt
			play(m)
		})
	}
}
