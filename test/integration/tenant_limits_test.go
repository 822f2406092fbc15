package integration

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/test/world"
)

var _ = on(theFake, "A team", func() {
	It("cannot write a claim whose member would be refused", func() {
		apply := func(field string) error {
			return w.Apply("{apiVersion: externalip.dev/v1alpha1, kind: ExternalIPClaim, " +
				"metadata: {name: sip, namespace: default}, spec: {poolName: media, " + field + "}}")
		}
		for _, field := range []string{
			"failoverAfter: 0.5ms", "failoverAfter: 99999h1h", "failover: {probe: {period: 99999h1h}}",
		} {
			Expect(apply(field)).To(MatchError(ContainSubstring("99999h")), field)
		}
		w.AddPool("media", servingClaims())
		w.Start()
		for _, field := range []string{"failoverAfter: 0s", "failoverAfter: 1.5ms", "failoverAfter: 99999h"} {
			Expect(apply(field)).To(Succeed(), field)
			w.AwaitClaim(claimKey("sip"), v1alpha1.ReasonNoEligiblePod)
		}
	})

	It("does not wait for a pool that is busy with another team, when its endpoint moves", func() {
		prepareForServices()
		serveIngress(underIPTables)
		busy, finish := context.WithCancel(w.Ctx)
		defer finish()
		var held atomic.Bool
		w.InjectAPI(func(r world.Request) world.APIFault {
			if r.Method == http.MethodPost && r.Resource == "externalips" {
				held.Store(true)
				<-busy.Done()
			}
			return world.APIFault{}
		})
		w.AddPool("media", servingClaims())
		w.AddClaim(claimKey("sip"), fromMedia)
		w.Await(func(g Gomega) { g.Expect(held.Load()).To(BeTrue()) })
		setEndpoints("node-b")
		awaitServedOn("node-b")
	})

	It("is told when its endpoints have moved the address too often", func() {
		prepareForServices()
		serveIngress(underIPTables, func(o *app.Options) { o.Timing.ProbeGrace = time.Hour })
		for _, node := range []string{"node-b", "node-a", "node-b"} {
			setEndpoints(node)
			awaitServedOn(node)
		}
		setEndpoints("node-a")
		_, message := w.AwaitService(ingress, v1alpha1.ReasonMovesLimited)
		Expect(message).To(ContainSubstring("stays on node node-b"))

		w.SetReady("node-b", false)
		awaitServedOn("node-a")
	})
})
