package dns

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/dnsendpoint"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
)

const name = "media.example.com"

// endpoints stands for the API server. It has the targets of each DNSEndpoint, separated by spaces.
type endpoints map[string]string

func (e endpoints) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&dnsendpoint.Spec{
		Endpoints: []dnsendpoint.Record{{DNSName: name, Targets: strings.Fields(e[key.Name])}},
	})
	into.(runtime.Unstructured).UnstructuredContent()["spec"] = spec //nolint:forcetypeassert // Nothing else is read.
	return err
}

func (endpoints) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return errors.ErrUnsupported
}

type change = func(*v1alpha1.ExternalIP)

// address returns an ExternalIP whose IP is its name.
func address(name string, changes ...change) client.Object {
	ip := &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: name}}
	ip.Labels = map[string]string{v1alpha1.LabelPool: "p"}
	ip.Status.PublicIPAddress = name
	ip.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReserved, Reason: "Reserved"}}
	for _, apply := range changes {
		apply(ip)
	}
	return ip
}

func on(node string) change             { return func(ip *v1alpha1.ExternalIP) { ip.Status.NodeName = node } }
func withName(ip *v1alpha1.ExternalIP)  { ip.Spec.DNSName = name }
func younger(ip *v1alpha1.ExternalIP)   { ip.CreationTimestamp = metav1.Now() }
func deleted(ip *v1alpha1.ExternalIP)   { ip.DeletionTimestamp = new(metav1.Now()) }
func lost(ip *v1alpha1.ExternalIP)      { ip.Status.State = v1alpha1.StateLost }
func restored(ip *v1alpha1.ExternalIP)  { ip.Status = v1alpha1.ExternalIPStatus{} }
func takenOver(ip *v1alpha1.ExternalIP) { ip.Status.Conditions[0].Reason = "OwnedElsewhere" }

func node(name string, ready corev1.ConditionStatus, cordoned bool) client.Object {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Unschedulable: cordoned},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
}

func reconcilerOn(g Gomega, published endpoints, objects ...client.Object) *Reconciler {
	objects = append(objects, node("ready", "True", false), node("draining", "True", true),
		node("down", "False", false))
	cluster, err := memorycluster.New(clock.RealClock{}, func(*corev1.Node) (string, error) { return "", nil },
		objects...)
	g.Expect(err).NotTo(HaveOccurred())
	r := &Reconciler{}
	r.Client, r.Live = cluster, published
	return r
}

func TestTheTargetsOfAPool(t *testing.T) {
	type members = []client.Object
	for what, c := range map[string]struct {
		members           members
		published, want   string
		readyOnly, unseen bool
	}{
		"those on nodes": {
			members: members{address("p-2", on("down")), address("p-1", on("ready")), address("p-3")}, want: "p-1 p-2"},
		"not one that is deleted": {
			members: members{address("p-1", on("ready"), deleted), address("p-2", on("down"))}, want: "p-2"},
		"only the ready": {readyOnly: true,
			members: members{address("p-1", on("draining")), address("p-2", on("ready"))}, want: "p-2"},
		"or else the draining": {readyOnly: true,
			members: members{address("p-1", on("draining")), address("p-2", on("down"))}, want: "p-1"},
		"or else all": {readyOnly: true,
			members: members{address("p-1", on("gone")), address("p-2", on("down"))}, want: "p-1 p-2"},

		"spares begin no record":  {members: members{address("p-1")}},
		"a record outlasts a gap": {members: members{address("p-1"), address("p-2")}, published: "p-2", want: "p-2"},
		"until a node has another": {
			members: members{address("p-1", on("ready")), address("p-2")}, published: "p-2", want: "p-1"},
		"a spare stands in": {members: members{address("p-1", deleted), address("p-2")}, published: "p-1", want: "p-2"},
		"nothing is left": {published: "p-1 p-2 p-3 p-4",
			members: members{address("p-1", deleted), address("p-2", lost), address("p-3", takenOver)}},
		"a restored pool": {unseen: true, published: "p-1", want: "p-1"},
		"restored members": {
			members: members{address("p-1", restored), address("p-2", deleted)}, published: "p-1 p-2", want: "p-1"},
	} {
		t.Run(what, func(t *testing.T) {
			g, pool := NewWithT(t), &v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
			pool.Spec.DNSName, pool.Spec.DNS.ReadyOnly = name, c.readyOnly
			if !c.unseen {
				pool.Status.ObservedGeneration = 1
			}
			r := reconcilerOn(g, endpoints{"externalippool-p": c.published}, append(c.members, pool)...)
			targets, why, err := r.targets(t.Context(), ofPool(pool))
			g.Expect(strings.Join(targets, " "), err).To(Equal(c.want))
			g.Expect(why.Reason == v1alpha1.ReasonNoAddress).To(Equal(c.want == ""))
		})
	}
}

func TestTheTargetOfAnExternalIP(t *testing.T) {
	const conflict, none = v1alpha1.ReasonDNSNameConflict, v1alpha1.ReasonNoAddress
	ours, theirs := endpoints{"externalip-a": "a"}, endpoints{"externalip-b": "b"}
	for what, c := range map[string]struct {
		a, b      []change
		published endpoints
		reason    v1alpha1.Reason
	}{
		"reserved":                         {},
		"lost":                             {a: []change{lost}, published: ours, reason: none},
		"new":                              {a: []change{restored}, reason: none},
		"restored":                         {a: []change{restored}, published: ours},
		"the older of two":                 {b: []change{withName, younger}},
		"the younger of two":               {a: []change{younger}, b: []change{withName}, reason: conflict},
		"an older one is given its name":   {a: []change{younger}, b: []change{withName}, published: ours},
		"it is given a younger one's name": {b: []change{withName, younger}, published: theirs, reason: conflict},
		"the other is deleted":             {a: []change{younger}, b: []change{withName, deleted}, published: theirs},
	} {
		t.Run(what, func(t *testing.T) {
			g, a := NewWithT(t), address("a", append(c.a, withName)...)
			r := reconcilerOn(g, c.published, a, address("b", c.b...))
			n, err := r.find(t.Context(),
				reconcile.Request{NamespacedName: client.ObjectKey{Namespace: kindIP, Name: "a"}})
			g.Expect(err).NotTo(HaveOccurred())
			targets, why, err := r.targets(t.Context(), n)
			g.Expect(why.Reason, err).To(Equal(c.reason))
			g.Expect(slices.Equal(targets, []string{"a"})).To(Equal(c.reason == ""))
		})
	}
}

func TestWhatIsWithdrawn(t *testing.T) {
	before := []dnsendpoint.Record{{DNSName: name, RecordTTL: 30, Targets: []string{"a", "b"}}}
	for what, c := range map[string]struct {
		after []dnsendpoint.Record
		want  []target
	}{
		"nothing": {after: before},
		"one IP":  {[]dnsendpoint.Record{{DNSName: name, Targets: []string{"b", "c"}}}, []target{{name, "a"}}},
		"the name": {[]dnsendpoint.Record{{DNSName: "other", Targets: []string{"a"}}},
			[]target{{name, "a"}, {name, "b"}}},
		"everything": {nil, []target{{name, "a"}, {name, "b"}}},
	} {
		g, lost := NewWithT(t), withdrawn(before, c.after)
		g.Expect(slices.Collect(maps.Keys(lost))).To(ConsistOf(c.want), what)
		for _, ttl := range lost {
			g.Expect(ttl).To(Equal(30*time.Second), what)
		}
	}
}

func TestANameThatDoesNotResolveInTimeIsAWarning(t *testing.T) {
	const pending, overdue, limit = v1alpha1.ReasonDNSPending, v1alpha1.ReasonOverdue, 11 * time.Minute
	for what, c := range map[string]struct {
		stored    v1alpha1.Reason
		age       time.Duration
		now, want v1alpha1.Reason
	}{
		"in time":                    {pending, limit - time.Minute, pending, pending},
		"late":                       {pending, limit, pending, overdue},
		"still late":                 {overdue, time.Hour, pending, overdue},
		"resolved at last":           {overdue, time.Hour, v1alpha1.ReasonResolves, v1alpha1.ReasonResolves},
		"a new target":               {v1alpha1.ReasonResolves, time.Hour, pending, pending},
		"long without an IP to give": {v1alpha1.ReasonNoAddress, time.Hour, pending, pending},
	} {
		conditions := []metav1.Condition{
			problems.Because(c.stored, "").Condition(v1alpha1.ConditionDNSReady, false, 1, time.Now().Add(-c.age)),
		}
		n, why := &named{conditions: &conditions}, problems.Because(c.now, "the cause").WithRemedy("the remedy")
		for range 2 { // The second look finds the first one's answer stored.
			n.noteWaitStart(why, time.Now())
			got := n.withDeadline(why, timing.Default())
			NewWithT(t).Expect(got).To(And(HaveField("Reason", c.want), HaveField("Remedy()", "the remedy")), what)
			conditions[0].Reason = string(got.Reason)
		}
	}
}
