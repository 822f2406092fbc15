package service

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
)

func TestANamespaceIsUrgentOnlyWhileItIsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, r := NewWithT(t), &Reconciler{}
		isUrgent := func(namespace string, delayed bool) bool {
			return r.isUrgent(requestForClaim(types.NamespacedName{Namespace: namespace, Name: "web"}), delayed)
		}
		for write := range 10000 {
			g.Expect(r.countWrite("noisy")).To(Equal(write < quietShare.Burst))
		}
		g.Expect(isUrgent("noisy", false)).To(BeFalse())
		g.Expect(isUrgent("quiet", false)).To(BeTrue())
		g.Expect(isUrgent("quiet", true)).To(BeFalse())

		time.Sleep(longestPenalty + quietShare.Interval)
		g.Expect(isUrgent("noisy", false)).To(BeTrue())
	})
}

func TestANamespaceLeavesWorkersForOthers(t *testing.T) {
	var busy busyWorkers
	g := NewWithT(t)
	for worker := range workers {
		g.Expect(busy.take("noisy")).To(Equal(worker < workersPerNamespace))
	}
	g.Expect(busy.take("quiet")).To(BeTrue())
	busy.release("quiet")
	busy.release("noisy")
	g.Expect(busy.take("noisy")).To(BeTrue())
	g.Expect(busy.counts).To(HaveLen(1))
}
