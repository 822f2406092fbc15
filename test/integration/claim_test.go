package integration

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

type claimSpec = v1alpha1.ExternalIPClaimSpec

var fromMedia = claimSpec{PoolName: "media"}

func claimKey(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: world.Namespace, Name: name}
}

func servingClaims() poolSpec {
	return poolSpec{
		Claims: &v1alpha1.ClaimRules{NamespaceSelector: &metav1.LabelSelector{}, NodeSelector: selecting(edgeRole)},
	}
}

// reserve makes a claim that no pod uses, and returns its IP.
func reserve(key client.ObjectKey) string {
	GinkgoHelper()
	w.AddClaim(key, fromMedia)
	ip := w.AwaitClaim(key, v1alpha1.ReasonNoEligiblePod).Status.PublicIPAddress
	Expect(ip).NotTo(BeEmpty())
	return ip
}

func awaitAnnotated(pod, ip string) {
	GinkgoHelper()
	w.Await(func(g Gomega) { g.Expect(w.Pod(pod).Annotations[v1alpha1.AnnotationAddress]).To(Equal(ip)) })
}

// addReplica does what the StatefulSet controller and the scheduler would for the manual's example.
func addReplica(ordinal int, node string, edits ...func(*corev1.Pod)) {
	var set appsv1.StatefulSet
	w.Must(yaml.UnmarshalStrict([]byte(example("kafka.yaml")), &set))
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = world.Namespace, fmt.Sprint("kafka-", ordinal), node
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "StatefulSet", Name: set.Name, UID: "set", Controller: new(true)},
	}
	for _, edit := range edits {
		edit(pod)
	}
	w.Create(pod)
}

var _ = on(everyCloud, "A claim", func() {
	It("has its IP before any pod, follows the pod, and gets it back in a rebuilt cluster", func() {
		w.AddNode("a", edgeRole)
		w.AddNode("b", edgeRole)
		w.AddPool("media", servingClaims())
		operator, sip := w.Start(), claimKey("sip")
		ip := reserve(sip)

		w.AddPod("first", "a", world.Labels{v1alpha1.LabelUse: "sip"})
		Expect(w.AwaitClaimOn(sip, "a").Status).To(And(HaveField("PodName", "first"), HaveField("PublicIPAddress", ip)))
		awaitAnnotated("first", ip)
		w.RemovePod("first")
		w.AddPod("second", "b", world.Labels{v1alpha1.LabelUse: "sip"})
		w.AwaitClaimOn(sip, "b")
		w.AwaitRest()

		operator.Kill()
		w.Forget()
		w.AddPool("media", servingClaims())
		w.Start()
		Expect(reserve(claimKey("other"))).NotTo(Equal(ip))
		w.AddClaim(sip, fromMedia)
		Expect(w.AwaitClaimOn(sip, "b").Status.PublicIPAddress).To(Equal(ip))
		Expect(w.Departures()).To(Equal(1))
	})

	It("gets its own adopted address back when the pool is applied again", func() {
		spec := servingClaims()
		spec.Existing = &v1alpha1.ExistingAddresses{Tags: tags{"use": "edge"}}
		w.Cloud.Create(tags{"use": "edge"})
		w.Cloud.Create(tags{"use": "edge"})
		w.AddPool("media", spec)
		w.Start()
		second := reserve(claimKey("b"))
		first := reserve(claimKey("a"))
		w.DeletePool("media")
		w.AwaitGone("media")
		w.DeleteClaim(claimKey("b"))
		w.AddPool("media", spec)
		Expect(w.AwaitClaim(claimKey("a"), v1alpha1.ReasonNoEligiblePod).Status.PublicIPAddress).To(Equal(first))
		w.AddClaim(claimKey("c"), fromMedia)
		w.AwaitClaim(claimKey("c"), v1alpha1.ReasonPoolExhausted)
		Expect(reserve(claimKey("b"))).To(Equal(second))
	})

	It("is made for each replica, and replicas that trade nodes keep their IPs", func() {
		w.AddNode("a", edgeRole)
		w.AddNode("b", edgeRole)
		w.AddPool("media", servingClaims())
		w.Start(world.NoResync)
		addReplica(0, "a")
		addReplica(1, "b")
		first, second := w.AwaitClaimOn(claimKey("kafka-0"), "a"), w.AwaitClaimOn(claimKey("kafka-1"), "b")
		Expect(first.OwnerReferences).To(BeEmpty())

		w.RemovePod("kafka-0")
		w.RemovePod("kafka-1")
		addReplica(0, "b")
		addReplica(1, "a")
		Expect(w.AwaitClaimOn(claimKey("kafka-0"), "b").Status.PublicIPAddress).To(Equal(first.Status.PublicIPAddress))
		Expect(w.AwaitClaimOn(claimKey("kafka-1"), "a").Status.PublicIPAddress).To(Equal(second.Status.PublicIPAddress))
		awaitAnnotated("kafka-0", first.Status.PublicIPAddress)
		awaitAnnotated("kafka-1", second.Status.PublicIPAddress)
	})
})

var _ = on(theFake, "A claim", func() {
	BeforeEach(func() { w.Start(world.NoResync) })

	It("is told of each refusal, and served once that ends", func() {
		sip := client.ObjectKey{Namespace: "voip-" + rand.String(8), Name: "sip"}
		w.AddNamespace(sip.Namespace, nil)
		w.Must(w.Apply(strings.ReplaceAll(example("claim.yaml"), "voip", sip.Namespace)))
		w.AwaitEvent(w.AwaitClaim(sip, v1alpha1.ReasonPoolNotFound), v1alpha1.ReasonPoolNotFound)
		w.AddPool("media", poolSpec{})
		w.AwaitClaim(sip, v1alpha1.ReasonClaimsNotAllowed)
		w.Must(w.Apply(example("claims-pool.yaml")))
		w.AwaitClaim(sip, v1alpha1.ReasonNamespaceNotAllowed)
		w.Must(
			w.Apply(
				"{apiVersion: v1, kind: Namespace, metadata: {name: " + sip.Namespace + ", labels: {team: voice}}}",
			),
		)
		w.AwaitClaim(sip, v1alpha1.ReasonNoEligiblePod)

		w.AddNode("core", nil)
		w.AddPod(
			"server",
			"core",
			world.Labels{v1alpha1.LabelUse: "sip"},
			func(p *corev1.Pod) { p.Namespace = sip.Namespace },
		)
		w.AwaitClaim(sip, v1alpha1.ReasonNodeNotSelected)
		w.EditNode("core", func(node *corev1.Node) { node.Labels["role"] = "edge" })
		member := w.AwaitClaimOn(sip, "core").Status.ExternalIPName

		By("keeping it from a pod in another namespace")
		w.AddPod("stranger", "core", world.Labels{v1alpha1.LabelUse: member})
		w.AwaitEvent(w.Pod("stranger"), v1alpha1.ReasonNoEligiblePod)
		Expect(w.Pod("stranger").Annotations).NotTo(HaveKey(v1alpha1.AnnotationAddress))

		By("narrowing the rules")
		w.EditPool("media", func(spec *poolSpec) {
			spec.Claims.NodeSelector = selecting(world.Labels{"role": "egde"})
			spec.Claims.MaxPerNamespace = new(int32(0))
		})
		w.AwaitCached(w.Pool("media"))
		another := client.ObjectKey{Namespace: sip.Namespace, Name: "another"}
		w.AddClaim(another, fromMedia)
		w.AwaitClaim(another, v1alpha1.ReasonNamespaceAtMaximum)
		w.AwaitReason(member, v1alpha1.ReasonAssociated)
		Expect(w.Departures()).To(BeZero())
	})

	It("keeps a deleted one's IP for its name, even at the cap, and then releases it", func() {
		spec := servingClaims()
		spec.Template.Spec.ReleaseAfter = duration(0)
		spec.Claims.MaxPerNamespace = new(int32(2))
		w.AddPool("media", spec)
		ip := reserve(claimKey("sip"))
		w.DeleteClaim(claimKey("sip"))
		w.AwaitReason("media-1", v1alpha1.ReasonReserved)
		w.AddNode("a", world.Asking("media"))
		Expect(w.AwaitServed("a").IP).NotTo(Equal(ip))
		Expect(reserve(claimKey("other"))).NotTo(Equal(ip))
		Expect(reserve(claimKey("sip"))).To(Equal(ip))

		w.DeleteClaim(claimKey("sip"))
		w.AwaitReason("media-1", v1alpha1.ReasonReserved)
		w.AddClaim(claimKey("third"), fromMedia)
		Expect(w.AwaitClaim(claimKey("third"), v1alpha1.ReasonNamespaceAtMaximum).Status.Remedy).
			To(ContainSubstring(ip))
		w.DeleteClaim(claimKey("third"))
		w.AddClaim(claimKey("renamed"), claimSpec{PoolName: "media", Address: ip})
		Expect(w.AwaitClaim(claimKey("renamed"), v1alpha1.ReasonNoEligiblePod).Status.PublicIPAddress).To(Equal(ip))
		w.EditPool("media", func(spec *poolSpec) { spec.IdleTimeout = duration(0) })
		w.DeleteClaim(claimKey("renamed"))
		w.AwaitGone("media-1")
		Expect(w.Cloud.Addresses()).To(HaveLen(2))
	})

	It("gets its IP back when its member is deleted under releaseAfter", func() {
		spec := servingClaims()
		spec.Template.Spec.ReleaseAfter = duration(world.Patience)
		w.AddPool("media", spec)
		ip, uid := reserve(claimKey("sip")), w.IP("media-1").UID
		w.DeleteIP("media-1")
		w.Await(func(g Gomega) {
			g.Expect(w.IPs()).
				To(ConsistOf(And(HaveField("UID", Not(Equal(uid))), HaveField("Status.PublicIPAddress", ip))))
			g.Expect(w.Claim(claimKey("sip")).Status.PublicIPAddress).To(Equal(ip))
		})
	})

	It("is not freed on the word of a cache that is behind", func() {
		w.AddPool("media", servingClaims())
		w.AwaitPool("media", v1alpha1.ReasonServed)
		resume := w.Operator().Stall("externalipclaims")
		w.AddClaim(claimKey("sip"), fromMedia)
		w.Create(&v1alpha1.ExternalIP{
			ObjectMeta: metav1.ObjectMeta{Name: "media-1", Labels: world.Asking("media")},
			Spec: ipSpec{FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace}, ClaimRef: &v1alpha1.ClaimReference{
				Namespace:    world.Namespace,
				Name:         "sip",
				UID:          w.Claim(claimKey("sip")).UID,
				NodeSelector: selecting(edgeRole),
			}},
		})
		w.Await(func(g Gomega) { g.Expect(w.Pool("media").Status.Claimed).To(BeEquivalentTo(1)) })
		resume()
		Expect(w.AwaitClaim(claimKey("sip"), v1alpha1.ReasonNoEligiblePod).Status.ExternalIPName).To(Equal("media-1"))
		Expect(w.IP("media-1").Generation).To(BeEquivalentTo(1))
	})

	It("follows a pod by its name, as an ExternalIP does, although the pod has no label", func() {
		w.AddNode("a", edgeRole)
		w.AddNode("b", nil)
		w.AddPool("media", servingClaims())
		w.AddClaim(claimKey("sip"), claimSpec{PoolName: "media", PodName: "server"})
		w.AddIP("turn", ipSpec{FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace, Name: "relay"}})
		w.AddPod("decoy", "b", world.Labels{v1alpha1.LabelUse: "turn"})
		w.AwaitReason("turn", v1alpha1.ReasonNoEligiblePod)
		w.AddPod("server", "a", nil)
		w.AddPod("relay", "b", nil)
		awaitAnnotated("server", w.AwaitClaimOn(claimKey("sip"), "a").Status.PublicIPAddress)
		awaitAnnotated("relay", w.AwaitOn("turn", "b").Status.PublicIPAddress)
	})

	It("is explained to a replica that has a typo or shares a node, which never gets the node's address", func() {
		w.AddNode("a", edgeRole)
		w.AddIP("pinned", ipSpec{NodeName: "a"})
		w.AwaitOn("pinned", "a")
		addReplica(0, "a", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
		Expect(w.AwaitEvent(w.Pod("kafka-0"), v1alpha1.ReasonPoolNotFound)).To(ContainSubstring(`"media"`))
		Expect(w.Claims()).To(BeEmpty())
		Expect(w.Pod("kafka-0").Annotations).NotTo(HaveKey(v1alpha1.AnnotationAddress))

		w.AddPool("media", servingClaims())
		Expect(w.AwaitEvent(w.Pod("kafka-0"), v1alpha1.ReasonNodeOccupied)).To(ContainSubstring("anti-affinity"))
		claim := w.Claim(claimKey("kafka-0"))
		Expect(claim.OwnerReferences).To(ConsistOf(HaveField("UID", w.Pod("kafka-0").UID)))
		awaitAnnotated("kafka-0", claim.Status.PublicIPAddress)
		w.DeleteIP("pinned")
		w.AwaitClaimOn(claimKey("kafka-0"), "a")

		By("not telling that address to a pod whose own claim has a typo")
		w.AddClaim(claimKey("typo"), claimSpec{PoolName: "medai", PodName: "server"})
		w.AwaitClaim(claimKey("typo"), v1alpha1.ReasonPoolNotFound)
		w.AddPod("server", "a", world.Labels{v1alpha1.LabelUse: ""})
		w.AwaitEvent(w.Pod("server"), v1alpha1.ReasonPoolNotFound)
		Expect(w.Pod("server").Annotations).NotTo(HaveKey(v1alpha1.AnnotationAddress))

		By("deleting the claim of a pod that was evicted")
		w.Must(w.Client.Status().Patch(w.Ctx, w.Pod("kafka-0"), mergePatch(`{"status": {"phase": "Failed"}}`)))
		w.Await(func(g Gomega) { g.Expect(w.Claim(claimKey("kafka-0"))).To(BeNil()) })
	})

	It("gives way to its node's pool while it has no pod", func() {
		w.AddNode("a", edgeRole)
		w.AddPool("media", servingClaims())
		w.AddClaim(claimKey("sip"), fromMedia)
		w.AddPod("server", "a", world.Labels{v1alpha1.LabelUse: "sip"})
		ip := w.AwaitClaimOn(claimKey("sip"), "a").Status.PublicIPAddress
		w.RemovePod("server")
		w.EditNode("a", func(node *corev1.Node) { node.Labels[v1alpha1.LabelPool] = "media" })
		w.AwaitOn("media-2", "a")
		Expect(w.Claim(claimKey("sip")).Status.PublicIPAddress).To(Equal(ip))
	})

	It("leaves a marked address to others once it has been kept for long enough", func() {
		w.AddPool("media", servingClaims())
		ip := reserve(claimKey("sip"))
		w.DeleteClaim(claimKey("sip"))
		w.AwaitReason("media-1", v1alpha1.ReasonReserved)
		w.EditIP("media-1", func(member *v1alpha1.ExternalIP) {
			dayAgo := time.Now().Add(-v1alpha1.DefaultReleaseAfter)
			member.Annotations[v1alpha1.AnnotationFreeSince] = dayAgo.Format(time.RFC3339Nano)
		})
		w.AwaitGone("media-1")
		Expect(reserve(claimKey("other"))).To(Equal(ip))
	})

	DescribeTable("is refused at apply", func(spec, message string) {
		w.AddClaim(claimKey("sip"), fromMedia)
		Expect(w.Apply("{apiVersion: externalip.dev/v1alpha1, kind: ExternalIPClaim, " +
			"metadata: {name: sip, namespace: default}, spec: {" + spec + "}}")).
			To(MatchError(ContainSubstring(message)))
	},
		Entry("with another pool", "poolName: other", "is immutable"),
		Entry("with a pod's name in upper case", "poolName: media, podName: Kafka-0", "must be a pod's name"),
		Entry("with a tag of its own", "poolName: media, tags: {a: b}", "tags"),
	)
})
