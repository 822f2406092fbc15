package node

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

func TestAFirewallHoldsATaintAndAddsNone(t *testing.T) {
	const awaited = v1alpha1.AnnotationPortsAwaitedSince
	timeout := func(d time.Duration) v1alpha1.TaintOptions {
		return v1alpha1.TaintOptions{Timeout: &v1alpha1.Duration{Duration: metav1.Duration{Duration: d}}}
	}
	tainted := func(annotation string) marks {
		return marks{annotations: []string{annotation}, taints: []string{notReady}}
	}
	for name, c := range map[string]struct {
		before marks
		taint  v1alpha1.TaintOptions
		open   bool
		// heldFor is zero if the node is to have no taint.
		heldFor time.Duration
	}{
		"the default counts from arrival":  {before: tainted(waitingSince), heldFor: 5 * time.Minute},
		"and goes on across passes":        {before: tainted(awaited), heldFor: 4 * time.Minute},
		"taint.timeout counts from asking": {tainted(waitingSince), timeout(3 * time.Minute), false, 2 * time.Minute},
		"the time is up":                   {before: tainted(awaited), taint: timeout(time.Minute)},
		"the ports are open":               {before: tainted(awaited), open: true},
		"the node is served":               {before: marks{annotations: []string{served}}},
	} {
		t.Run(name, func(t *testing.T) {
			g, in := NewWithT(t), *editCase{before: c.before, taint: c.taint, holds: true}.input()
			found := ports{closed: []string{"rtp"}, defaultTimeout: 5 * time.Minute}
			if c.open {
				found.closed = nil
			}
			out := keepTaint(in, found, edit(in))
			g.Expect(out.node.Labels).To(HaveKeyWithValue(v1alpha1.LabelAddress, testIP))
			g.Expect(out.node.Annotations).NotTo(HaveKey(timedOut))
			g.Expect(in.taintKeys.on(out.node)).To(Equal(c.heldFor > 0))
			g.Expect(metav1.HasAnnotation(out.node.ObjectMeta, awaited)).To(Equal(c.heldFor > 0))
			g.Expect(max(out.recheck.Sub(now), 0)).To(Equal(c.heldFor))
		})
	}
}

func TestATaintThatAFirewallHeldIsNotLeftBehind(t *testing.T) {
	g, in := NewWithT(t), *editCase{before: waiting, holds: true}.input()
	reconcile := func(closed ...string) result {
		out := keepTaint(in, ports{closed: closed, defaultTimeout: time.Minute}, edit(in))
		in.node, in.facts.Served = out.node, metav1.HasAnnotation(out.node.ObjectMeta, served)
		return out
	}
	g.Expect(reconcile("rtp").news.Reason).To(Equal(v1alpha1.ReasonPortsPending))
	held := in
	g.Expect(reconcile().news.Reason).To(Equal(v1alpha1.ReasonServed), "once the ports are open")
	g.Expect(reconcile().news).To(BeZero())

	// The node stops asking, and only then does the pool take the address away.
	in = held
	in.asks, in.pool = "", nil
	g.Expect(reconcile("rtp").node.Spec.Taints).To(HaveLen(1))
	in.bound = nil
	g.Expect(reconcile().node.Spec.Taints).To(BeEmpty())
	g.Expect(in.node.Annotations).To(BeEmpty())
}
