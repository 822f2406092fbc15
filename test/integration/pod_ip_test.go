package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/test/world"
)

func bindingToPods(how v1alpha1.PodBinding) poolSpec {
	spec := servingClaims()
	spec.Claims.PodBinding = how
	return spec
}

// installCNI creates the VPC CNI's DaemonSet, with one setting true.
func installCNI(setting string) *appsv1.DaemonSet {
	labels := map[string]string{"k8s-app": "aws-node"}
	cni := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "aws-node"}}
	cni.Spec.Selector, cni.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
	cni.Spec.Template.Spec.Containers = []corev1.Container{{
		Name: "aws-node", Image: "cni", Env: []corev1.EnvVar{{Name: setting, Value: "true"}},
	}}
	w.Must(w.Client.Create(w.Ctx, cni))
	DeferCleanup(func() { _ = w.Client.Delete(w.Ctx, cni) })
	return cni
}

var _ = on(onlyAWS, "A pool that binds to pods", func() {
	uses := func(claim string) world.Labels { return world.Labels{v1alpha1.LabelUse: claim} }
	gated := func(pod *corev1.Pod) {
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: v1alpha1.ReadinessGate}}
	}
	awaitGate := func(pod string, status corev1.ConditionStatus) {
		w.Await(func(g Gomega) {
			g.Expect(w.Pod(pod).Status.Conditions).To(ContainElement(And(
				HaveField("Type", BeEquivalentTo(v1alpha1.ReadinessGate)), HaveField("Status", status))))
		})
	}

	It("puts several claims on a node beside its own address, and none on an IP that is used again", func() {
		a := w.AddNode("a", edgeRole)
		w.Start()
		w.AddPool("media", bindingToPods(world.ToPod))
		w.AddClaim(claimKey("one"), fromMedia)
		w.AddClaim(claimKey("two"), fromMedia)
		first := w.StartPodWithIP("one", "a", uses("one"), gated)
		w.AddPod("two", "a", uses("two"))
		inPrefix := w.Cloud.AssignIP(a, 0, true)
		w.SetPodIP("two", inPrefix)
		one, two := w.AwaitClaimOn(claimKey("one"), "a"), w.AwaitClaimOn(claimKey("two"), "a")
		w.AwaitAt(one.Status.ExternalIPName, first)
		w.AwaitAt(two.Status.ExternalIPName, inPrefix)
		Expect(one.Status.Directions).To(Equal(v1alpha1.DirectionsInbound))
		awaitGate("one", corev1.ConditionTrue)
		w.StartPodWithIP("standby", "a", uses("one"), gated)
		awaitGate("standby", corev1.ConditionFalse)
		w.RemovePod("standby")
		Expect(w.Node("a").Labels).NotTo(HaveKey(v1alpha1.LabelAddress))

		w.Restart()
		w.EditNode("a", func(node *corev1.Node) { node.Labels[v1alpha1.LabelPool] = "media" })
		Expect(w.AwaitServed("a").IP).NotTo(BeElementOf(one.Status.PublicIPAddress, two.Status.PublicIPAddress))

		w.RemovePod("one")
		w.AddPod("stranger", "a", nil)
		w.SetPodIP("stranger", first)
		w.AwaitAt(one.Status.ExternalIPName, "")
		w.DeleteClaim(claimKey("two"))
		w.AwaitAt(two.Status.ExternalIPName, "")
		Expect(w.Count(cloudmodel.OpAssociate)).To(Equal(3))
	})

	It("binds without inboundOnly only once the CNI leaves the pods' own connections alone", func() {
		w.AddNode("a", edgeRole)
		w.Start()
		w.AddPool("media", bindingToPods(v1alpha1.PodBinding{BindTo: v1alpha1.BindToPod}))
		w.AddClaim(claimKey("one"), fromMedia)
		w.StartPodWithIP("one", "a", uses("one"))
		Expect(w.AwaitClaim(claimKey("one"), v1alpha1.ReasonOutboundUsesNodeIP).Status.Remedy).
			To(ContainSubstring("inboundOnly: true in spec.claims of pool media"))

		cni := installCNI("AWS_VPC_K8S_CNI_EXTERNALSNAT")
		Expect(w.AwaitClaimOn(claimKey("one"), "a").Status.Directions).To(Equal(v1alpha1.DirectionsBoth))

		w.Must(w.Client.Delete(w.Ctx, cni))
		w.Await(func(g Gomega) {
			g.Expect(w.Claim(claimKey("one")).Status.Directions).To(Equal(v1alpha1.DirectionsInbound))
		})
		Expect(w.Departures()).To(BeZero())
	})

	DescribeTable("gives both directions to a pod with a strict security group, and to no other", func(named bool) {
		w.Cloud.EC2.NamesInstanceOfBranch = named
		installCNI("ENABLE_POD_ENI")
		w.AddNode("a", edgeRole)
		w.Start()
		w.AddPool("media", bindingToPods(v1alpha1.PodBinding{BindTo: v1alpha1.BindToPod}))
		w.AddClaim(claimKey("strict"), fromMedia)
		w.AddClaim(claimKey("plain"), fromMedia)
		podIP := w.StartPodWithGroup("strict", "a", uses("strict"))
		w.StartPodWithIP("plain", "a", uses("plain"))
		w.AwaitClaim(claimKey("plain"), v1alpha1.ReasonOutboundUsesNodeIP)
		claim := w.AwaitClaimOn(claimKey("strict"), "a")
		Expect(claim.Status.Directions).To(Equal(v1alpha1.DirectionsBoth))
		w.AwaitAt(claim.Status.ExternalIPName, podIP)

		w.Restart()
		w.EditNode("a", func(node *corev1.Node) { node.Labels[v1alpha1.LabelPool] = "media" })
		Expect(w.AwaitServed("a").IP).NotTo(Equal(claim.Status.PublicIPAddress))
		Expect(w.Departures()).To(BeZero())
		awaitAnnotated("strict", claim.Status.PublicIPAddress)
		Expect(w.Pod("strict").Annotations).To(And(
			HaveKeyWithValue(kube.AnnotationPodInterface, ContainSubstring(podIP)),
			HaveKeyWithValue(v1alpha1.AnnotationAddress, claim.Status.PublicIPAddress)))
		w.RemovePod("strict")
		w.AwaitAt(claim.Status.ExternalIPName, "")
	}, Entry("if the cloud names the instance of a branch interface", true), Entry("if it does not", false))
})

var _ = on(onlyTencent, "A cloud that cannot bind to pods", func() {
	It("says so, and allocates nothing", func() {
		w.Start()
		w.AddPool("media", bindingToPods(world.ToPod))
		w.AddIP("sip", ipSpec{FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace, PodBinding: world.ToPod}})
		w.AwaitPool("media", v1alpha1.ReasonInvalidSpec)
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonInvalidSpec))).To(ContainSubstring("needs AWS"))
		Expect(w.CloudWrites()).To(BeZero())
	})
})
