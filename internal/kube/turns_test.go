package kube

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestANamespaceHasABurstAndThenOneTurnAtATime(t *testing.T) {
	var turns Turns
	g, now, share := NewWithT(t), time.Now(), Share{Burst: 10, Interval: time.Second}
	wait := func(namespace string) time.Duration {
		next := turns.Next(namespace, share, now)
		g.Expect(turns.Take(namespace, share, now)).To(Equal(next))
		return next.Sub(now)
	}
	for range share.Burst {
		g.Expect(wait("noisy")).To(BeZero())
	}
	g.Expect(wait("noisy")).To(Equal(time.Second))
	g.Expect(wait("noisy")).To(Equal(2 * time.Second))
	g.Expect(wait("quiet")).To(BeZero())

	now = now.Add(time.Minute)
	g.Expect(wait("noisy")).To(BeZero())
	g.Expect(turns.restedAt).To(HaveLen(1), "a namespace that has rested is forgotten")
}
