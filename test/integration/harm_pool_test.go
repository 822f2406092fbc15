package integration

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// awaitDefaultNotReady returns the message of the default pool's Ready condition.
func awaitDefaultNotReady(reason v1alpha1.Reason) (message string) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		ready := meta.FindStatusCondition(w.Pool("default").Status.Conditions, v1alpha1.ConditionReady)
		g.Expect(ready).To(And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", string(reason))))
		message = ready.Message
	})
	return message
}

func edgeAddresses() *v1alpha1.ExistingAddresses {
	return &v1alpha1.ExistingAddresses{Tags: tags{"use": "edge"}}
}

var _ = on(everyCloud, "A pool with a node that cannot take an address", func() {
	asking := world.Asking("default")
	addRefusingNode := func(name string) {
		w.Register(name, w.Cloud.Launch(func(i *cloudmodel.Instance) { i.RefusesBinding = true }), asking)
	}

	It("allocates nothing for Nodes whose instances are gone", func() {
		for _, name := range []string{"gone-1", "gone-2"} {
			w.AddEndedNode(name, asking)
		}
		w.AddNode("live", asking)
		w.AddPool("default", poolSpec{})
		w.Start()
		w.AwaitServed("live")
		w.AwaitEvent(w.Node("gone-1"), v1alpha1.ReasonInstanceNotFound)
		awaitCounts("default", 1, 1, 0, 2)
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(1))
	})

	It("passes on the address of an instance that ended while its Node stays", func() {
		only := w.Cloud.Create(tags{"use": "edge"})
		w.AddPool("default", poolSpec{Existing: edgeAddresses()})
		w.Start()
		instance := w.AddNode("old", asking)
		w.AwaitServed("old")
		w.AddNode("new", asking)
		w.Cloud.Terminate(instance)
		Expect(w.AwaitServed("new").ID).To(Equal(only.ID))
	})

	It("serves a good node before an older one that refuses", func() {
		w.AddPool("default", poolSpec{MaxAddresses: new(int32(1))})
		w.Start()
		addRefusingNode("a")
		w.AwaitEvent(w.Node("a"), v1alpha1.ReasonCloudRejected)
		w.AddNode("b", asking)
		w.AwaitServed("b")
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(1))
	})

	It("leaves the address on the old node when a handover is refused", func() {
		handover := v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDraining}
		w.AddPool("default", poolSpec{MaxAddresses: new(int32(1)), Handover: handover})
		w.Start()
		w.AddNode("old", asking)
		only := w.AwaitServed("old")
		w.Cordon("old")
		addRefusingNode("new")
		w.AwaitEvent(w.Node("new"), v1alpha1.ReasonCloudRejected)
		w.EditNode("old", func(node *corev1.Node) { node.Spec.Unschedulable = false })
		awaitCounts("default", 1, 1, 0, 1)
		Expect(w.AwaitServed("old").ID).To(Equal(only.ID))
	})
})

var _ = on([]sim.Name{sim.AWS}, "A pool with a node in a Local Zone", func() {
	It("allocates nothing against its template, and then in the node's location", func() {
		group := w.Cloud.Style.Region + "-lax-1"
		spec := poolSpec{}
		spec.Template.Spec.AWS = &v1alpha1.AWSOptions{NetworkBorderGroup: v1alpha1.ResourceID(w.Cloud.Style.Region)}
		w.AddPool("default", spec)
		w.Start()
		instance := w.Cloud.Launch(func(i *cloudmodel.Instance) { i.BorderGroup = group })
		w.Register("a", instance, world.Labels{v1alpha1.LabelPool: "default", corev1.LabelTopologyZone: group + "a"})
		Expect(awaitDefaultNotReady(v1alpha1.ReasonOtherLocation)).To(ContainSubstring(group))
		Expect(w.IPs()).To(BeEmpty())

		w.EditPool("default", func(spec *poolSpec) { spec.Template.Spec.AWS = nil })
		Expect(w.AwaitServed("a").BorderGroup).To(Equal(group))
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(1))
	})
})

var _ = on(theFake, "A pool that must do no harm", func() {
	asking, edge := world.Asking("default"), world.Labels{"role": "edge"}

	It("frees nothing after a typo in its selector, until those Nodes go", func() {
		w.Start(world.NoResync)
		w.AddPool("default", poolSpec{NodeSelector: selecting(edge)})
		for _, name := range []string{"a", "b"} {
			w.AddNode(name, edge)
			w.AwaitServed(name)
		}
		w.EditPool("default", func(spec *poolSpec) { spec.NodeSelector = selecting(world.Labels{"role": "egde"}) })
		Expect(awaitDefaultNotReady(v1alpha1.ReasonNoNodeMatches)).To(ContainSubstring("role=egde"))
		awaitCounts("default", 2, 2, 0, 0)
		Expect(w.Departures()).To(BeZero())

		w.DeleteNode("a")
		awaitCounts("default", 2, 1, 1, 0)
		w.EditNode("b", func(node *corev1.Node) { delete(node.Labels, "role") })
		awaitCounts("default", 2, 0, 2, 0)
		w.AwaitPool("default", v1alpha1.ReasonServed)
	})

	DescribeTable("refuses a bad selector at apply, as an ExternalIP does", func(selector string) {
		for _, kind := range []string{"ExternalIPPool", "ExternalIP"} {
			const manifest = "{apiVersion: externalip.dev/v1alpha1, kind: %s, metadata: {name: bad}, " +
				"spec: {nodeSelector: %s}}"
			Expect(w.Apply(fmt.Sprintf(manifest, kind, selector))).To(MatchError(apierrors.IsInvalid, "IsInvalid"))
		}
	},
		Entry("an operator", `{matchExpressions: [{key: role, operator: in, values: [edge]}]}`),
		Entry("a label's value", `{matchLabels: {role: "edge "}}`),
		Entry("a label's key", `{matchLabels: {"my role": edge}}`),
		Entry("an expression's value", `{matchExpressions: [{key: role, operator: In, values: ["edge "]}]}`),
		Entry("an expression's key", `{matchExpressions: [{key: "my role", operator: Exists}]}`),
		Entry("missing values", `{matchExpressions: [{key: role, operator: In}]}`),
		Entry("needless values", `{matchExpressions: [{key: role, operator: Exists, values: [edge]}]}`),
	)

	It("changes no node while its stored selector is invalid", func() {
		w.Start()
		w.AddPool("default", poolSpec{NodeSelector: selecting(edge), MaxAddresses: new(int32(1))})
		w.AddNode("a", edge)
		w.AwaitServed("a")
		w.AddNode("b", edge)
		awaitTaints("b", v1alpha1.TaintNotReady)
		versions := []string{w.Node("a").ResourceVersion, w.Node("b").ResourceVersion}

		// The schema does not limit the length of a key's prefix, and Kubernetes does.
		invalid := world.Labels{strings.Repeat("x", 254) + "/role": "edge"}
		w.EditPool("default", func(spec *poolSpec) { spec.NodeSelector = selecting(invalid) })
		awaitDefaultNotReady(v1alpha1.ReasonInvalidSpec)
		awaitResyncs(2)
		Expect([]string{w.Node("a").ResourceVersion, w.Node("b").ResourceVersion}).To(Equal(versions))
	})

	It("is stable when it selects the nodes that have no address", func() {
		w.Start()
		w.AddPool("default", poolSpec{NodeSelector: &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: v1alpha1.LabelAddress, Operator: "DoesNotExist"}},
		}})
		w.AddNode("a", nil)
		w.AwaitServed("a")
		awaitResyncs(2)
		Expect(w.Count(cloudmodel.OpAssociate)).To(Equal(1))
	})

	It("gives a node the address whose release is refused", func() {
		w.Start(world.ReleasingAtOnce)
		w.AddPool("default", poolSpec{MaxAddresses: new(int32(1)), IdleTimeout: duration(0)})
		w.AddNode("a", asking)
		only := w.AwaitServed("a")
		w.Cloud.Edit(only.ID, func(address *cloudmodel.Address) { address.PTRSet = true })
		w.RemoveNode("a")
		w.AwaitReason("default-1", v1alpha1.ReasonCloudRejected)
		w.AddNode("b", asking)
		Expect(w.AwaitServed("b").ID).To(Equal(only.ID))
	})

	It("adopts addresses that are newer than the last listing, and allocates none", func() {
		w.Start(world.NoResync)
		w.Await(func(g Gomega) { g.Expect(w.Operator().Listings()).To(BeNumerically(">", 0)) })
		for _, name := range []string{"a", "b"} {
			w.AddNode(name, asking)
			w.Cloud.Create(tags{"use": "edge"})
		}
		existing := edgeAddresses()
		existing.AllowAllocation = true
		w.AddPool("default", poolSpec{Existing: existing})
		awaitCounts("default", 2, 2, 0, 0)
		Expect(w.Count(cloudmodel.OpAllocate)).To(BeZero())
	})

	It("creates and frees nothing while it cannot list the cloud", func() {
		w.Start()
		w.AddPool("default", poolSpec{})
		w.AddNode("a", asking)
		only := w.AwaitServed("a")
		w.EditPool("default", func(spec *poolSpec) { spec.MaxAddresses = new(int32(1)) })
		w.AwaitCached(w.Pool("default"))
		w.AddNode("b", asking)
		w.AwaitPool("default", v1alpha1.ReasonPoolAtMaximum)
		w.Fail(cloudmodel.OpRead, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		awaitDefaultNotReady(v1alpha1.ReasonPermissionDenied)

		w.DeleteNode("a")
		w.EditPool("default", func(spec *poolSpec) { spec.MaxAddresses = nil })
		w.AddNode("c", asking)
		w.Await(func(g Gomega) { g.Expect(w.Pool("default").Status.WaitingNodes).To(BeEquivalentTo(2)) })
		Expect(w.IPs()).To(ConsistOf(HaveField("Spec.NodeName", "a")))
		w.Heal()
		Expect(w.AwaitServed("b").ID).To(Equal(only.ID))
	})

	It("gives instances that register again their own addresses", func() {
		w.Start()
		w.AddPool("default", poolSpec{})
		instances, had := map[string]string{}, map[string]string{}
		names := []string{"a", "b", "c", "d"}
		for _, name := range names {
			instances[name] = w.AddNode(name, asking)
			had[name] = w.AwaitServed(name).ID
		}
		for n, name := range names {
			w.DeleteNode(name)
			awaitCounts("default", 4, int32(3-n), int32(n+1), 0)
		}
		for _, name := range names {
			w.Register(name, instances[name], asking)
			Expect(w.AwaitServed(name).ID).To(Equal(had[name]))
		}
	})

	It("does not shrink away a member whose address another object names", func() {
		w.Start()
		w.AddPool("default", poolSpec{SpareAddresses: 2, IdleTimeout: duration(0)})
		awaitCounts("default", 2, 0, 2, 0)
		named := w.IP("default-2").Status.PublicIPAddress
		w.AddIP("mine", ipSpec{Existing: adopting(named)})
		w.AwaitReason("mine", v1alpha1.ReasonAddressInUse)
		w.EditPool("default", func(spec *poolSpec) { spec.SpareAddresses = 0 })
		w.AwaitGone("default-1")
		awaitCounts("default", 1, 0, 1, 0)
		Expect(unmarked()).To(ConsistOf(HaveField("IP", named)))
	})

	It("allocates nothing when it is restored into another cluster, and takes its addresses over when told to", func() {
		instance := w.AddNode("a", asking)
		theirs := w.Cloud.Create(tags{
			v1alpha1.TagCluster: "green", v1alpha1.TagPool: "default", v1alpha1.TagName: "default-1",
		})
		w.Create(&v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{
			Name: "default", Annotations: tags{v1alpha1.AnnotationClusterID: "green"},
		}})
		w.Start()
		Expect(awaitDefaultNotReady(v1alpha1.ReasonOwnedElsewhere)).To(ContainSubstring("--cluster-id=green"))
		Expect(w.IPs()).To(BeEmpty())

		w.EditPool("default", func(spec *poolSpec) {
			spec.Existing = &v1alpha1.ExistingAddresses{Tags: tags{v1alpha1.TagPool: "default"}, TakeOverFrom: "green"}
		})
		w.AwaitServed("a")
		Expect(w.On(instance).ID).To(Equal(theirs.ID))
		w.Await(func(g Gomega) {
			g.Expect(w.Pool("default").Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationClusterID, "blue"))
		})
	})

	It("does not take an address back when its OwnedElsewhere member is deleted", func() {
		id := w.Cloud.Create(tags{"use": "edge"}).ID
		existing := edgeAddresses()
		existing.TakeOverFrom = "green"
		w.AddPool("default", poolSpec{Existing: existing})
		w.Start()
		w.Await(func(g Gomega) {
			g.Expect(w.Pool("default").Status.TakeOver).To(HaveField("AddressIDs", ConsistOf(id)))
		})
		w.Cloud.Edit(id, func(address *cloudmodel.Address) { address.Tags[v1alpha1.TagCluster] = "green" })
		w.AwaitReason("default-1", v1alpha1.ReasonOwnedElsewhere)
		w.DeleteIP("default-1")
		w.AwaitGone("default-1")
		w.AddNode("a", asking)
		awaitDefaultNotReady(v1alpha1.ReasonPoolExhausted)
		Expect(w.IPs()).To(BeEmpty())
	})

	It("serves a node from a spare although taint.timeout is zero", func() {
		w.Start(func(o *app.Options) { o.Timing.Fresh = world.Patience / 2 })
		w.AddPool("default", poolSpec{SpareAddresses: 1, Taint: v1alpha1.TaintOptions{Timeout: duration(0)}})
		awaitCounts("default", 1, 0, 1, 0)
		w.AddNode("a", asking)
		w.AwaitServed("a")
	})

	It("lifts the taint after the timeout from a Node that never shows its IP", func() {
		w.Start()
		taint := v1alpha1.TaintOptions{WaitForNodeAddress: true, Timeout: duration(time.Hour)}
		w.AddPool("default", poolSpec{Taint: taint})
		w.AddNode("a", asking, world.Taint(v1alpha1.TaintNotReady))
		Expect(w.AwaitEvent(w.Node("a"), v1alpha1.ReasonNodeAddressPending)).To(ContainSubstring("runs out at"))
		w.EditPool("default", func(spec *poolSpec) { spec.Taint.Timeout = duration(time.Second) })
		awaitTaints("a")
		w.AwaitServed("a")
		Expect(w.Node("a").Annotations).NotTo(HaveKey(v1alpha1.AnnotationTimedOut))
	})

	It("stops its spares at the quota, and says so", func() {
		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.Quota = 20 })
		w.Start()
		w.AddPool("default", poolSpec{SpareAddresses: 10000})
		awaitCounts("default", 21, 0, 20, 0)
		awaitResyncs(2)
		Expect(awaitDefaultNotReady(v1alpha1.ReasonQuotaExceeded)).To(ContainSubstring("20 of its 10000"))
		Expect(w.IPs()).To(HaveLen(21))
	})

	It("does not taint a node whose address it is denied to adopt", func() {
		id := w.Cloud.Create(tags{"use": "edge"}).ID
		w.Cloud.Attach(id, w.AddNode("a", asking))
		version := w.Node("a").ResourceVersion
		w.Fail(cloudmodel.OpTag, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		w.AddPool("default", poolSpec{Existing: edgeAddresses(), Taint: v1alpha1.TaintOptions{Timeout: duration(0)}})
		w.Start()
		awaitDefaultNotReady(v1alpha1.ReasonPermissionDenied)
		awaitResyncs(2)
		Expect(w.Node("a").ResourceVersion).To(Equal(version))
		w.Heal()
		Expect(w.AwaitServed("a").ID).To(Equal(id))
	})
})
