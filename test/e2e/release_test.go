package e2e

import (
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
)

var _ = It("A deletion keeps the IP by default, and kubectl externalip release ends the wait", func() {
	begin(sim.AWS, cluster.Start)
	release := func(args ...string) (string, error) {
		return w.Run(w.Ctx, "", "kubectl-externalip", append([]string{"release"}, args...)...)
	}
	refusal := func(args ...string) string {
		GinkgoHelper()
		output, err := release(args...)
		Expect(err).To(HaveOccurred(), output)
		return output
	}
	Expect(refusal("--all")).To(ContainSubstring("found no operator"))
	operator := spawnOperator("operator", "--resync-period=1s")
	ips := map[string]string{}
	for _, name := range []string{"kept", "one", "two", "three"} {
		w.AddIP(name, v1alpha1.ExternalIPSpec{})
		ips[name] = w.AwaitReason(name, v1alpha1.ReasonReserved).Status.PublicIPAddress
	}
	w.Await(func(g Gomega) { g.Expect(release("--all")).To(ContainSubstring("No address is marked")) })
	run("kubectl", "delete", "extip", "one", "two", "three", "--timeout=1m")
	Expect(w.Cloud.Addresses()).To(HaveLen(4))

	By("refusing mistakes")
	for cause, args := range map[string][]string{
		"give the IPs": nil, "not both": {"--all", ips["one"]}, `"one" is not an IPv4 address`: {"one"},
		"found no operator": {"--all", "--cluster-id=green"}, "no such address": {"203.0.113.7"},
	} {
		Expect(refusal(args...)).To(ContainSubstring(cause))
	}
	Expect(refusal(ips["one"]+"/32", ips["kept"])).To(And(ContainSubstring(ips["one"]+" is released"),
		ContainSubstring(ips["kept"]+" is not released: it is not marked for release, and ExternalIP kept has it")))
	Expect(w.Cloud.Addresses()).To(HaveLen(3))

	By("freeing an IP that a pool keeps for a deleted claim")
	w.AddPool("media", v1alpha1.ExternalIPPoolSpec{MaxAddresses: new(int32(1)), Claims: &v1alpha1.ClaimRules{
		NamespaceSelector: &metav1.LabelSelector{},
		NodeSelector:      &metav1.LabelSelector{MatchLabels: map[string]string{"role": "edge"}},
	}})
	old := client.ObjectKey{Namespace: "default", Name: "old"}
	next := client.ObjectKey{Namespace: "default", Name: "next"}
	w.AddClaim(old, v1alpha1.ExternalIPClaimSpec{PoolName: "media"})
	claimed := w.AwaitClaim(old, v1alpha1.ReasonNoEligiblePod).Status.PublicIPAddress
	Expect(refusal(claimed)).To(ContainSubstring("ExternalIP media-1 has it"))
	w.DeleteClaim(old)
	w.AwaitReason("media-1", v1alpha1.ReasonReserved)
	w.AddClaim(next, v1alpha1.ExternalIPClaimSpec{PoolName: "media"})
	Expect(w.AwaitClaim(next, v1alpha1.ReasonPoolAtMaximum).Status.Remedy).
		To(HaveSuffix("kubectl externalip release " + claimed))
	Expect(release(claimed)).To(ContainSubstring("no longer kept for claim default/old"))
	Expect(w.AwaitClaim(next, v1alpha1.ReasonNoEligiblePod).Status.PublicIPAddress).To(Equal(claimed))

	By("leaving no request behind for an operator that is down")
	operator.End(syscall.SIGTERM)
	Expect(refusal("--all", "--timeout=300ms")).To(ContainSubstring("the request is withdrawn"))
	Expect(run("kubectl", "get", "configmaps", "-o", "yaml")).NotTo(ContainSubstring(v1alpha1.AnnotationRelease + ":"))

	spawnOperator("next", "--resync-period=1s")
	Expect(release("--all")).To(And(ContainSubstring(ips["two"]), ContainSubstring(ips["three"])))
	Expect(w.Cloud.Addresses()).To(ConsistOf(HaveField("IP", ips["kept"]), HaveField("IP", claimed)))
})
