package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = It("The garbage collector takes nothing from a protected pool that is deleted in the foreground", func() {
	begin(sim.AWS, cluster.Start)
	w.Must(w.Apply(w.Read("test", "testdata", "dnsendpoint-crd.yaml")))
	awaitCRDs()
	startGarbageCollector()
	spawnOperator("operator")
	w.AddNode("node-a", world.Asking("media"))
	w.AddPool("media", v1alpha1.ExternalIPPoolSpec{DeletionProtection: true, DNSName: "media.example.com"})
	address := w.AwaitServed("node-a")
	endpoints := func() string {
		return run("kubectl", "get", "dnsendpoints", "--all-namespaces", "-o", "jsonpath={.items[*].metadata.uid}")
	}
	w.Await(func(g Gomega) { g.Expect(endpoints()).NotTo(BeEmpty()) })
	published := endpoints()

	run("kubectl", "delete", "extippool", "media", "--cascade=foreground", "--wait=false")
	run("kubectl", "wait", "extippool/media", "--for=condition=DeletionBlocked", "--timeout=1m")
	w.Await(func(g Gomega) { g.Expect(w.Pool("media").Finalizers).To(ConsistOf(v1alpha1.Finalizer)) })
	awaitGarbageCollection()
	Expect(endpoints()).To(Equal(published))
	Expect(w.AwaitServed("node-a").ID).To(Equal(address.ID))

	w.EditPool("media", func(spec *v1alpha1.ExternalIPPoolSpec) { spec.DeletionProtection = false })
	w.AwaitGone("media-1")
	w.Await(func(g Gomega) { g.Expect(endpoints()).To(BeEmpty()) })
})
