package e2e

import (
	"fmt"
	"net/http"
	"sync"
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

func callsBy(caller string, test func(cloudmodel.Call) bool) []cloudmodel.Call {
	return w.Cloud.Calls(func(call cloudmodel.Call) bool { return call.Caller == caller && test(call) })
}

func anyCall(cloudmodel.Call) bool { return true }

var _ = Describe("Two replicas", func() {
	var (
		leader, standby *cluster.Process
		nodes           int
	)
	addNodes := func(count int) {
		for range count {
			nodes++
			w.AddNode(fmt.Sprint("node-", nodes), world.Asking("default"))
		}
	}
	expectOneAddressEach := func() {
		for n := range nodes {
			w.AwaitServed(fmt.Sprint("node-", n+1))
		}
		Expect(w.Cloud.Addresses()).To(HaveLen(nodes))
		Expect(w.Departures() + w.Count(cloudmodel.OpRelease)).To(BeZero())
	}
	// signalAt sends the leader a signal once a call has taken effect and before it is answered.
	signalAt := func(operation cloudmodel.Operation, signal syscall.Signal) {
		w.FailOnce(operation, cloudmodel.Fault{Then: sync.OnceFunc(func() { _ = leader.Process.Signal(signal) })})
	}
	start := func(name sim.Name) {
		begin(name, cluster.Start)
		nodes = 0
		w.AddPool("default", v1alpha1.ExternalIPPoolSpec{})
		leader = spawnOperator("leader")
		addNodes(1)
		expectOneAddressEach()
		probes := freeAddress()
		standby = spawnOperator("standby", "--health-probe-bind-address="+probes)
		awaitProbe(probes, "/readyz", http.StatusOK)
		Expect(callsBy("standby", anyCall)).To(BeEmpty())
	}

	It("survive SIGKILL in the middle of an allocation", func() {
		start(sim.AWS)
		signalAt(cloudmodel.OpAllocate, syscall.SIGKILL)
		addNodes(10)
		expectOneAddressEach()
		Expect(leader.Exited).To(BeClosed())
		Expect(callsBy("standby", cloudmodel.Call.Write)).NotTo(BeEmpty())
	})

	It("hand over on SIGTERM, and a leader that was frozen writes nothing when it wakes", func() {
		start(sim.Tencent)
		signalAt(cloudmodel.OpInstances, syscall.SIGSTOP)
		addNodes(1)
		expectOneAddressEach()
		wokeAt := time.Now()
		w.Must(leader.Process.Signal(syscall.SIGCONT))
		addNodes(3)
		expectOneAddressEach()
		Eventually(leader.Exited).WithTimeout(world.Patience).Should(BeClosed())
		lateWrite := func(call cloudmodel.Call) bool { return call.Write() && call.At.After(wokeAt) }
		Expect(callsBy("leader", lateWrite)).To(BeEmpty())

		standby.End(syscall.SIGTERM)
		Expect(standby.ProcessState.ExitCode()).To(BeZero())
		Expect(leaseField(".spec.holderIdentity")).To(BeEmpty())
	})
})

var _ = It("The operator stays live and ready while the cloud is down, and stops at once while it cannot sync", func() {
	begin(sim.AWS, cluster.Start)
	w.Fail(cloudmodel.OpRead, cloudmodel.Fault{Err: cloudmodel.ErrInternal})
	probes := freeAddress()
	spawnOperator("operator", "--health-probe-bind-address="+probes)
	w.AddIP("sip", v1alpha1.ExternalIPSpec{})
	w.AwaitReason("sip", v1alpha1.ReasonCloudUnavailable)
	awaitProbe(probes, "/healthz", http.StatusOK)
	awaitProbe(probes, "/readyz", http.StatusOK)

	run("kubectl", "create", "namespace", namespace)
	run("kubectl", "-n", namespace, "create", "serviceaccount", "powerless")
	// An operator that cannot see its CRDs served ends by itself. This one gets that far, and may not read nodes.
	run("kubectl", "create", "clusterrole", "crds", "--verb=get,list,create,patch",
		"--resource=customresourcedefinitions,externalips,externalippools,externalipclaims,externalipfirewalls")
	run("kubectl", "create", "clusterrolebinding", "crds", "--clusterrole=crds",
		"--serviceaccount="+namespace+":powerless")
	kubeconfig, err := w.KubeconfigFor("powerless", tokenOf("powerless"))
	w.Must(err)
	w.Await(func(g Gomega) {
		_, err := w.Run(w.Ctx, "", "kubectl", "--kubeconfig="+kubeconfig, "get", "crd", "externalips.externalip.dev")
		g.Expect(err).NotTo(HaveOccurred())
	})
	probes = freeAddress()
	blind := spawnOperator("blind", "--health-probe-bind-address="+probes, "--kubeconfig="+kubeconfig)
	awaitProbe(probes, "/healthz", http.StatusOK)
	awaitProbe(probes, "/readyz", http.StatusInternalServerError)
	w.Must(blind.Process.Signal(syscall.SIGTERM))
	Eventually(blind.Exited).WithTimeout(world.Patience).Should(BeClosed())
})
