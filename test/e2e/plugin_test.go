package e2e

import (
	"encoding/json"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

func awaitWhy(target, cause, advice string) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		g.Expect(run("kubectl-externalip", "why", target)).To(
			MatchRegexp(`(?s)%s.*What to do: [^\n]*%s`, cause, advice))
	})
}

var _ = It("kubectl externalip finds the cause of each wait", func() {
	begin(sim.AWS, cluster.Start)
	operator := spawnOperator("operator", "--resync-period=1s")
	w.AddPool("default", v1alpha1.ExternalIPPoolSpec{MaxAddresses: new(int32(1))})
	w.AddNode("plain", nil)
	w.AddNode("typo", world.Asking("defualt")) //nolint:misspell // That is the fault.
	w.AddNode("fargate", world.Asking("default"), func(node *corev1.Node) {
		node.Spec.ProviderID = "aws:///eu-west-1a/1/fargate-1"
	})
	w.AddNode("served", world.Asking("default"))
	address := w.AwaitServed("served")
	w.AddNode("surplus", world.Asking("default"))
	w.Cloud.Attach(w.Cloud.Create(nil).ID, w.Cloud.Launch())

	awaitWhy("served", address.IP+" is on node served", "nothing")
	awaitWhy("plain", "asks no pool", "kubectl label node plain")
	awaitWhy("typo", "PoolNotFound", "create it")
	awaitWhy("fargate", "NodeUnsupported.*fargate-1", "choose another node")
	awaitWhy("node/surplus", "PoolAtMaximum", "raise maxAddresses")
	Expect(run("kubectl", "externalip", "status")).To(
		MatchRegexp(`(?s)default +1 +1 +0 +1 .*default-1 +%s +served .*surplus +default +PoolAtMaximum`, address.IP))

	w.Cloud.Attach(address.ID, w.Cloud.Launch())
	awaitWhy("served", "AssociatedElsewhere", "disassociate it there")
	w.AddIP("spare", v1alpha1.ExternalIPSpec{})
	w.AwaitReason("spare", v1alpha1.ReasonReserved)
	w.Fail(cloudmodel.OpAllocate, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
	w.AddIP("sip", v1alpha1.ExternalIPSpec{NodeName: "plain"})
	awaitWhy("extip/sip", "PermissionDenied: AllocateAddress: UnauthorizedOperation", "externalip-operator check")

	var status struct {
		Idle         int
		WaitingNodes []struct{ Name string }
	}
	w.Must(json.Unmarshal([]byte(run("kubectl-externalip", "status", "-o", "json")), &status))
	Expect(status.Idle).To(Equal(1))
	Expect(status.WaitingNodes).To(HaveLen(4))
	Expect(run("kubectl-externalip", "why", "sip", "-o", "yaml")).To(ContainSubstring("reason: PermissionDenied"))
	Expect(run("kubectl-externalip", "__complete", "why", "su")).To(HavePrefix("surplus\n"))
	_, err := w.Run(w.Ctx, "", "kubectl-externalip", "why", "nobody")
	Expect(err).To(MatchError(ContainSubstring(`no node, ExternalIP, pool or firewall "nobody"`)))

	operator.End(syscall.SIGTERM)
	w.AddNode("healthy", world.Asking("default"))
	awaitWhy("sip", "the operator is down", "operator's pods")
	Expect(run("kubectl-externalip", "why", "healthy")).To(
		MatchRegexp(`^NO +operator +OperatorDown: the operator is down.* old`))
	Expect(run("kubectl-externalip", "status")).To(
		MatchRegexp(`(?s)^OperatorDown: .* old\n.*healthy +default +OperatorDown`))
	Expect(troubles()).NotTo(HaveKey("node/healthy"), "nothing is guessed of a node that the operator has not seen")
})
