package integration

import (
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim/gce"
	"externalip.dev/operator/test/world"
)

// serveInTurn adds nodes that ask a pool one after the other, and returns the id of each one's address.
func serveInTurn(pool string, nodes ...string) map[string]string {
	GinkgoHelper()
	had := map[string]string{}
	for _, node := range nodes {
		w.AddNode(node, world.Asking(pool))
		had[node] = w.AwaitServed(node).ID
	}
	return had
}

func expectOwnAddresses(had map[string]string) {
	GinkgoHelper()
	w.AwaitRest()
	for node, id := range had {
		Expect(w.AwaitServed(node).ID).To(Equal(id), "the address of node %s", node)
	}
	Expect(w.Cloud.Addresses()).To(HaveLen(len(had)))
}

// addClaimingPod puts a pod on node a that asks the pool media for a claim of its own.
func addClaimingPod(name, generateName string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: world.Namespace, Name: name, GenerateName: generateName,
			Labels:      world.Labels{v1alpha1.LabelUse: ""},
			Annotations: map[string]string{v1alpha1.AnnotationClaimFrom: "media"},
		},
		Spec: corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{Name: "job", Image: "job"}}},
	}
	w.Create(pod)
	return pod
}

func setPoolLabel(node, pool string) {
	w.EditNode(node, func(node *corev1.Node) {
		node.Labels[v1alpha1.LabelPool] = pool
		if pool == "" {
			delete(node.Labels, v1alpha1.LabelPool)
		}
	})
}

var _ = on(everyCloud, "A pool with the default settings", func() {
	It("gives each node its own IP back when its members are deleted again as they return", func() {
		if w.Cloud.GCE != nil { // Marks stay while a node that has given up its ephemeral IP waits for the address.
			w.Cloud.Style.Launched = func(n int, instance *cloudmodel.Instance) {
				gce.Style.Launched(n, instance)
				gce.Private(instance)
			}
		}
		w.AddPool("edge", poolSpec{})
		// On a busy machine a binding would be due again in every pass, and so keep the marks from being removed.
		w.Start(func(o *app.Options) { o.Timing.Retry = 300 * time.Millisecond })
		had := serveInTurn("edge", "c", "e", "a", "d", "b")
		deleted := sets.New[types.UID]()
		deleteAll := func() {
			for _, member := range w.IPs() {
				deleted.Insert(member.UID)
				w.DeleteIP(member.Name)
			}
		}
		// With no binding, the members that return are deleted before they have been on their nodes.
		w.Fail(cloudmodel.OpAssociate, cloudmodel.Fault{Err: cloudmodel.ErrThrottled})
		deleteAll()
		w.Await(func(g Gomega) {
			g.Expect(w.IPs()).To(ContainElement(HaveField("UID", Not(Satisfy(deleted.Has)))))
		})
		deleteAll()

		By("and once more, after their marks have been removed")
		w.Await(func(g Gomega) {
			g.Expect(w.IPs()).To(And(HaveLen(5), HaveEach(HaveField("UID", Not(Satisfy(deleted.Has))))))
			g.Expect(w.Cloud.Addresses()).To(HaveEach(Not(Satisfy(world.Marked))))
		})
		deleteAll()
		w.Heal()
		expectOwnAddresses(had)
	})
})

var _ = on(theFake, "A pool with the default settings", func() {
	It("gives each node its own IP back after it has been free and then marked", func() {
		w.AddPool("edge", poolSpec{IdleTimeout: duration(0)})
		w.Start()
		nodes := []string{"a", "b", "c", "d", "e", "f"}
		had := serveInTurn("edge", nodes...)
		for _, node := range nodes {
			setPoolLabel(node, "")
		}
		w.Await(func(g Gomega) { g.Expect(w.IPs()).To(BeEmpty()) })
		for _, node := range slices.Backward(nodes) {
			setPoolLabel(node, "edge")
			w.AwaitServed(node)
		}
		expectOwnAddresses(had)
	})

	It("leaves a node its address while its label names no pool, and tells it why", func() {
		w.AddPool("edge", poolSpec{})
		w.Start(world.NoResync)
		had := serveInTurn("edge", "a")
		setPoolLabel("a", "egde")
		Expect(w.AwaitEvent(w.Node("a"), v1alpha1.ReasonPoolNotFound)).
			To(MatchRegexp("keeps .*, because the label externalip.dev/pool names pool egde, which does not exist"))
		w.AwaitPool("edge", v1alpha1.ReasonPoolNotFound)
		Expect(w.Departures()).To(BeZero())

		w.AddPool("egde", poolSpec{})
		Expect(w.AwaitOn("egde-1", "a").Status.AddressID).NotTo(Equal(had["a"]))
	})

	It("keeps a deleted claim's IP from another team and from a node, and tells them", func() {
		spec := servingClaims()
		spec.MaxAddresses, spec.IdleTimeout = new(int32(1)), duration(0)
		w.AddPool("media", spec)
		w.Start(world.NoResync)
		ip := reserve(claimKey("sip"))
		Expect(w.IP("media-1").Labels).To(And(HaveKeyWithValue(v1alpha1.LabelClaimNamespace, world.Namespace),
			HaveKeyWithValue(v1alpha1.LabelClaimName, "sip")))
		w.DeleteClaim(claimKey("sip"))
		w.AwaitReason("media-1", v1alpha1.ReasonReserved)

		shop, release := client.ObjectKey{Namespace: "web-" + rand.String(8), Name: "shop"}, "externalip release "+ip
		w.AddNamespace(shop.Namespace, nil)
		w.AddClaim(shop, fromMedia)
		Expect(w.AwaitClaim(shop, v1alpha1.ReasonPoolAtMaximum).Status.Remedy).To(ContainSubstring(release))
		Expect(w.AwaitPool("media", v1alpha1.ReasonPoolAtMaximum).Status.Conditions).
			To(ContainElement(And(HaveField("Type", "Ready"), HaveField("Status", metav1.ConditionFalse))))
		w.AddNode("a", world.Asking("media"))
		Expect(w.AwaitEvent(w.Node("a"), v1alpha1.ReasonPoolAtMaximum)).To(ContainSubstring(release))
		w.Await(func(g Gomega) {
			g.Expect(w.Pool("media").Status.Waiting).
				To(ConsistOf(And(HaveField("Name", "a"), HaveField("Remedy", ContainSubstring(release)))))
		})
		Expect(reserve(claimKey("sip"))).To(Equal(ip))
	})

	It("passes the address of a pod with a generated name on, and keeps that of one with a fixed name", func() {
		spec := servingClaims()
		spec.IdleTimeout = duration(0)
		w.AddPool("media", spec)
		w.AddNode("a", edgeRole)
		w.Start(world.NoResync)
		// run returns the IP that a pod had, once it has ended.
		run := func(name, generateName string) string {
			pod := addClaimingPod(name, generateName)
			ip := w.AwaitClaimOn(claimKey(pod.Name), "a").Status.PublicIPAddress
			w.Must(w.Client.Status().Patch(w.Ctx, pod,
				client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`))))
			w.Await(func(g Gomega) { g.Expect(w.Claim(claimKey(pod.Name))).To(BeNil()) })
			w.RemovePod(pod.Name)
			return ip
		}
		broker := run("broker-0", "")
		for range 12 {
			Expect(run("", "job-")).NotTo(Equal(broker))
		}
		Expect(len(w.Cloud.Addresses())).To(BeNumerically("<=", 3))
		Expect(run("broker-0", "")).To(Equal(broker))
	})

	DescribeTable("gives a running pod its deleted claim back, with the same IP", func(name, generateName string) {
		w.AddPool("media", servingClaims())
		w.AddNode("a", edgeRole)
		w.Start(world.NoResync)
		key := claimKey(addClaimingPod(name, generateName).Name)
		deleted := w.AwaitClaimOn(key, "a")
		w.Must(w.Client.Delete(w.Ctx, deleted))
		Expect(w.AwaitClaimOn(key, "a").Status.PublicIPAddress).To(Equal(deleted.Status.PublicIPAddress))
		Expect(w.Claim(key).UID).NotTo(Equal(deleted.UID))
	}, Entry("if its name is fixed", "broker-0", ""), Entry("if its name is generated", "", "job-"))

	It("serves other claims while the API server refuses one claim's member", func() {
		w.AddPool("media", servingClaims())
		w.Start(world.NoResync)
		w.InjectAPI(func(request world.Request) (fault world.APIFault) {
			if request.Method == http.MethodPost && request.Resource == "externalips" {
				fault.Status = http.StatusUnprocessableEntity
			}
			return fault
		})
		w.AddClaim(claimKey("first"), fromMedia)
		w.AwaitClaim(claimKey("first"), v1alpha1.ReasonMemberRefused)
		w.InjectAPI(nil)
		Expect(reserve(claimKey("second"))).NotTo(BeEmpty())
		w.AwaitClaim(claimKey("first"), v1alpha1.ReasonNoEligiblePod)
	})
})

var _ = on(theFake, "A claim that names its IP", func() {
	It("gets that IP or none, and takes it over from a claim of its namespace that goes", func() {
		w.Cloud.Create(tags{"use": "edge"})
		wanted := w.Cloud.Create(tags{"use": "edge"}).IP
		spec := servingClaims()
		spec.Existing = &v1alpha1.ExistingAddresses{Tags: tags{"use": "edge"}}
		w.AddPool("media", spec)
		w.Start(world.NoResync)
		naming := claimSpec{PoolName: "media", Address: wanted}
		w.AddClaim(claimKey("old"), naming)
		Expect(w.AwaitClaim(claimKey("old"), v1alpha1.ReasonNoEligiblePod).Status.PublicIPAddress).To(Equal(wanted))

		w.AddClaim(claimKey("new"), naming)
		waiting := w.AwaitClaim(claimKey("new"), v1alpha1.ReasonAddressUnavailable)
		Expect(waiting.Status.PublicIPAddress).To(BeEmpty())
		waiting.Spec.Address = ""
		Expect(w.Client.Update(w.Ctx, waiting)).To(MatchError(ContainSubstring("address is immutable")))

		w.DeleteClaim(claimKey("old"))
		Expect(w.AwaitClaim(claimKey("new"), v1alpha1.ReasonNoEligiblePod).Status.PublicIPAddress).To(Equal(wanted))
	})
})
