package e2e

import (
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

func awaitProbe(address, path string, want int) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		status, _ := get(g, "http://"+address+path, "")
		g.Expect(status).To(Equal(want))
	})
}

func leaseField(path string) string {
	return run("kubectl", "get", "lease", release, "-o", "jsonpath={"+path+"}")
}

var _ = Describe("When the route to the cloud goes dead in the middle of a move", func() {
	const takeOverWithin = 75 * time.Second
	var (
		leader, standby *cluster.Process
		dead            atomic.Bool
	)
	nodeOfAddress := func() string { return w.IP("sip").Status.NodeName }
	// move returns once the address is off its node, and the callers that are cut off get no more replies.
	move := func(cutOff func(caller string) bool) {
		w.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
			if dead.Load() && cutOff(call.Caller) {
				return cloudmodel.Fault{Err: cloudmodel.ErrNoReply}
			}
			if call.Operation == cloudmodel.OpDisassociate {
				return cloudmodel.Fault{Then: func() { dead.Store(true) }}
			}
			return cloudmodel.Fault{}
		})
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName = "n2" })
		Eventually(dead.Load).WithTimeout(world.Patience).Should(BeTrue())
	}

	BeforeEach(func() {
		begin(sim.Tencent, cluster.Start)
		dead.Store(false)
		w.AddNode("n1", nil)
		w.AddNode("n2", nil)
		leader = spawnOperator("leader")
		w.AddIP("sip", v1alpha1.ExternalIPSpec{NodeName: "n1"})
		w.AwaitOn("sip", "n1")
		probes := freeAddress()
		standby = spawnOperator("standby", "--health-probe-bind-address="+probes)
		awaitProbe(probes, "/readyz", http.StatusOK)
	})

	It("a standby that has a route takes over and finishes", func() {
		move(func(caller string) bool { return caller == "leader" })
		Eventually(nodeOfAddress).WithTimeout(takeOverWithin).WithPolling(time.Second).Should(Equal("n2"))
		Eventually(leader.Exited).WithTimeout(world.Patience).Should(BeClosed())
		Expect(leader.ProcessState.ExitCode()).To(BeZero())
		Expect(callsBy("standby", cloudmodel.Call.Write)).To(ConsistOf(HaveField("Operation", cloudmodel.OpAssociate)))
		Expect(w.Cloud.Addresses()).To(HaveLen(1))
	})

	It("no replica exits if none has a route, and the leader finishes later", func() {
		elected := leaseField(".spec.holderIdentity")
		move(func(string) bool { return true })
		Eventually(func() int { return len(callsBy("standby", anyCall)) }).
			WithTimeout(takeOverWithin).Should(BeNumerically(">=", 2), "the standby probes again")
		Expect(leaseField(".metadata.annotations")).To(Equal(`{"externalip.dev/leader-problem":"CloudUnreadable"}`))

		dead.Store(false)
		Eventually(nodeOfAddress).WithTimeout(takeOverWithin).WithPolling(time.Second).Should(Equal("n2"))
		w.Await(func(g Gomega) { g.Expect(leaseField(".metadata.annotations")).To(BeEmpty()) })
		Expect(leaseField(".spec.holderIdentity")).To(Equal(elected))
		Expect(leader.Exited).NotTo(BeClosed())
		Expect(standby.Exited).NotTo(BeClosed())
		Expect(callsBy("standby", cloudmodel.Call.Write)).To(BeEmpty())
	})
})

var _ = It("An operator that starts while the API server is down waits for it, live and not ready", func() {
	begin(sim.AWS, cluster.Start)
	proxy, err := w.NewProxy(w.Ctx)
	w.Must(err)
	DeferCleanup(proxy.Cut)
	w.AddPool("default", v1alpha1.ExternalIPPoolSpec{})
	w.AddNode("n1", world.Asking("default"))
	startWaiting := func(probes string) *cluster.Process {
		process := spawnOperator("operator", "--health-probe-bind-address="+probes, "--kubeconfig="+proxy.Kubeconfig)
		w.Await(func(g Gomega) { g.Expect(process.Log()).To(ContainSubstring("Waiting for the API server")) })
		awaitProbe(probes, "/healthz", http.StatusOK)
		awaitProbe(probes, "/readyz", http.StatusInternalServerError)
		return process
	}

	stopped := startWaiting(freeAddress())
	stopped.End(syscall.SIGTERM)
	Expect(stopped.ProcessState.ExitCode()).To(BeZero())

	probes := freeAddress()
	startWaiting(probes)
	w.Must(proxy.Connect(w.Ctx))
	w.AwaitServed("n1")
	awaitProbe(probes, "/readyz", http.StatusOK)
})
