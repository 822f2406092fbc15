package externalip

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestANamespaceMovesTenAddressesAtOnceAndThenOneAtATime(t *testing.T) {
	var turns namespaceTurns
	g, now := NewWithT(t), time.Now()
	wait := func(namespace string) time.Duration { return turns.take(namespace, now, time.Second).Sub(now) }
	for range movesAtOnce {
		g.Expect(wait("noisy")).To(BeZero())
	}
	g.Expect(wait("noisy")).To(Equal(time.Second))
	g.Expect(wait("noisy")).To(Equal(2 * time.Second))
	g.Expect(wait("quiet")).To(BeZero())

	now = now.Add(time.Minute)
	g.Expect(wait("noisy")).To(BeZero())
	g.Expect(turns.paidUntil).To(HaveLen(1), "a namespace that has paid is forgotten")
}
