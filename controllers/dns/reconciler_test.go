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
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider/fake"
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

func on(node string) change            { return func(ip *v1alpha1.ExternalIP) { ip.Status.NodeName = node } }
func withName(ip *v1alpha1.ExternalIP) { ip.Spec.DNSName = name }
func younger(ip *v1alpha1.ExternalIP)  { ip.CreationTimestamp = metav1.Now() }
func deleted(ip *v1alpha1.ExternalIP)  { ip.DeletionTimestamp = new(metav1.Now()) }
func lost(ip *v1alpha1.ExternalIP)     { ip.Status.State = v1alpha1.StateLost }
func restored(ip *v1alpha1.ExternalIP) { ip.Status = v1alpha1.ExternalIPStatus{} }
func serving(ip *v1alpha1.ExternalIP)  { ip.Spec.NodeName = "asking" }

func node(name string, ready corev1.ConditionStatus, cordoned bool) client.Object {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Unschedulable: cordoned},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
}

func reconcilerOn(g Gomega, account *cloudmodel.Account, published endpoints, objects ...client.Object) *Reconciler {
	asking := node("asking", "True", false)
	asking.SetLabels(map[string]string{v1alpha1.LabelPool: "p"})
	objects = append(objects, node("ready", "True", false), node("draining", "True", true),
		node("down", "False", false), asking)
	identify := func(node *corev1.Node) (string, error) { return "i-" + node.Name, nil }
	cluster, err := memorycluster.New(clock.RealClock{}, identify, objects...)
	g.Expect(err).NotTo(HaveOccurred())
	r := &Reconciler{}
	r.Client, r.Live = cluster, published
	r.ClusterID, r.Timing, r.ReleaseAfter = "blue", timing.Default(), v1alpha1.DefaultReleaseAfter
	r.Inventory = inventory.New(fake.New(account, "operator"), inventory.Options{ClusterID: "blue", Timing: r.Timing})
	return r
}

func newAccount() *cloudmodel.Account {
	return cloudmodel.New(fake.Style, cloudmodel.Settings{Quota: 10})
}

func newPool() *v1alpha1.ExternalIPPool {
	pool := &v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
	pool.Spec.DNSName, pool.Status.ObservedGeneration = name, 1
	return pool
}

func TestTheTargetsOfAPool(t *testing.T) {
	type members = []client.Object
	for what, c := range map[string]struct {
		members                     members
		published, want             string
		readyOnly, unseen, unlisted bool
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
		"but not before the cloud is listed": {
			members: members{address("p-1", deleted), address("p-2")}, unlisted: true, published: "p-1", want: "p-1"},
		"nothing is left": {published: "p-1 p-2 p-3",
			members: members{address("p-1", deleted), address("p-2", lost)}},
		"a deleted member whose node gets it back": {
			members: members{address("p-1", deleted, serving), address("p-2")}, published: "p-1", want: "p-1"},
		"but not beside one that serves": {published: "p-1 p-2", want: "p-2",
			members: members{address("p-1", on("asking"), deleted, serving), address("p-2", on("ready"))}},
		"a restored pool": {unseen: true, published: "p-1", want: "p-1"},
		"restored members": {
			members: members{address("p-1", restored), address("p-2", deleted)}, published: "p-1 p-2", want: "p-1"},
	} {
		t.Run(what, func(t *testing.T) {
			g, pool := NewWithT(t), newPool()
			pool.Spec.DNS.ReadyOnly = c.readyOnly
			if c.unseen {
				pool.Status.ObservedGeneration = 0
			}
			r := reconcilerOn(g, newAccount(), endpoints{"externalippool-p": c.published}, append(c.members, pool)...)
			if !c.unlisted {
				g.Expect(r.Inventory.ListOnce(t.Context())).To(Succeed())
			}
			targets, why, err := r.targets(t.Context(), ofPool(pool))
			g.Expect(strings.Join(targets, " "), err).To(Equal(c.want))
			g.Expect(why.Reason == v1alpha1.ReasonNoAddress).To(Equal(c.want == ""))
		})
	}
}

func TestWhatTheCloudSaysOfAnIPInAGap(t *testing.T) {
	for what, c := range map[string]struct {
		cluster, lastInstance           string
		givenUp, member, unlisted, kept bool
		deleted, boundByHand            bool
	}{
		"its node still asks":            {cluster: "blue", lastInstance: "i-asking", kept: true},
		"its node does not":              {cluster: "blue", lastInstance: "i-ready"},
		"the cloud is yet to be listed":  {cluster: "blue", lastInstance: "i-ready", unlisted: true, kept: true},
		"the pool no longer adopts it":   {givenUp: true, lastInstance: "i-asking"},
		"another cluster has taken it":   {cluster: "green", lastInstance: "i-asking"},
		"it is a free member":            {cluster: "blue", member: true, kept: true},
		"another cluster has the member": {cluster: "green", member: true},
		"its member is being deleted":    {cluster: "blue", member: true, deleted: true, kept: true},
		"and somebody has bound it":      {cluster: "blue", member: true, deleted: true, boundByHand: true},
	} {
		t.Run(what, func(t *testing.T) {
			g, account, pool := NewWithT(t), newAccount(), newPool()
			tags := map[string]string{v1alpha1.TagLastInstance: c.lastInstance}
			if !c.givenUp {
				owner := ownership.Owner{Cluster: c.cluster, Pool: "p", Origin: v1alpha1.OriginAllocated}
				maps.Copy(tags, owner.Change(nil).Set)
			}
			created := account.Create(tags)
			if c.boundByHand {
				account.Attach(created.ID, account.Launch())
			}
			ip := created.IP
			objects := []client.Object{pool}
			if c.member {
				withIP := func(member *v1alpha1.ExternalIP) { member.Status.PublicIPAddress = ip }
				changes := []change{withIP}
				if c.deleted {
					changes = append(changes, deleted, serving)
				}
				objects = append(objects, address("p-1", changes...))
			}
			r := reconcilerOn(g, account, endpoints{"externalippool-p": ip}, objects...)
			if !c.unlisted {
				g.Expect(r.Inventory.ListOnce(t.Context())).To(Succeed())
			}
			targets, _, err := r.targets(t.Context(), ofPool(pool))
			g.Expect(slices.Equal(targets, []string{ip}), err).To(Equal(c.kept))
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
			r := reconcilerOn(g, newAccount(), c.published, a, address("b", c.b...))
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
