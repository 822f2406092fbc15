package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = It("a failover can be foreseen, and traced afterwards", func() {
	begin(sim.AWS, cluster.Start)
	operator := spawnOperator("operator")
	edge := world.Labels{"role": "edge"}
	w.AddPool("egress", v1alpha1.ExternalIPPoolSpec{SpareAddresses: 1})
	w.AddNode("a", edge)
	w.AddIP("sip", v1alpha1.ExternalIPSpec{
		NodeSelector:  &metav1.LabelSelector{MatchLabels: edge},
		FailoverAfter: &v1alpha1.Duration{Duration: metav1.Duration{Duration: time.Hour}},
	})
	ip := w.AwaitOn("sip", "a").Status.PublicIPAddress
	w.AddNode("b", edge)
	w.AddPod("server", "b", world.Labels{v1alpha1.LabelUse: "sip"})
	w.SetReady("a", false)
	awaitWhy("sip", "node a is not Ready", ip+" moves to node b at")

	w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.FailoverAfter.Duration.Duration = time.Second })
	w.AwaitOn("sip", "b")
	Expect(w.AwaitEvent(w.Node("a"), v1alpha1.ReasonAddressRemoved)).To(MatchRegexp(ip + ".*not Ready"))
	Expect(operator.Log()).To(MatchRegexp(`Wrote to the cloud.*"ip":"%s".*"oldNode":"a","node":"b".*not Ready`, ip))
	w.RemoveNode("a")
	for _, target := range []string{"sip", ip, "a"} {
		Expect(run("kubectl", "externalip", "history", target)).To(MatchRegexp(`sip +%s +a .*was not Ready`, ip))
	}
	Expect(run("kubectl-externalip", "why", "pod/server", "-n", world.Namespace)).
		To(ContainSubstring(ip + " is on node b"))
	awaitWhy("pool/egress", "no node asks", "kubectl label node")

	spare := w.AwaitReason("egress-1", v1alpha1.ReasonReserved).Status.PublicIPAddress
	Expect(run("kubectl-externalip", "list", "--pool", "egress", "-o", "cidr")).
		To(And(ContainSubstring(spare+"/32\n"), Not(ContainSubstring(ip))))
	for _, pool := range []string{"egres", ""} {
		_, err := w.Run(w.Ctx, "", "kubectl-externalip", "list", "--pool", pool)
		Expect(err).To(MatchError(MatchRegexp("the pools are: egress|--pool is empty")))
	}
})
