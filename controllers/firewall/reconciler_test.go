package firewall

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/firewall"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

func selecting(name, key, value string) *v1alpha1.ExternalIPFirewall {
	fw := &v1alpha1.ExternalIPFirewall{ObjectMeta: metav1.ObjectMeta{Name: name}}
	fw.Spec.ExternalIPSelector.MatchLabels = map[string]string{key: value}
	return fw
}

func passOver(g Gomega, firewalls ...client.Object) *pass {
	noInstance := func(*corev1.Node) (string, error) { return "", nil }
	cluster, err := memorycluster.New(clock.RealClock{}, noInstance, firewalls...)
	g.Expect(err).NotTo(HaveOccurred())
	r := &Reconciler{Cluster: kube.Cluster{Client: cluster, Live: cluster}}
	r.Timing = timing.Default()
	return &pass{Reconciler: r, memory: &memory{delays: firewall.Delays{}}}
}

func attachments(interfaces string) (steps []firewall.Step) {
	for id := range strings.FieldsSeq(interfaces) {
		var step firewall.Step
		step.Action, step.InterfaceID = v1alpha1.FirewallAttach, id
		steps = append(steps, step)
	}
	return steps
}

func TestWhichFirewallsAnAddressWakes(t *testing.T) {
	g, reassigned := NewWithT(t), selecting("by-name", v1alpha1.SelectorKeyName, "p-1")
	reassigned.Status.NamedMembers = []v1alpha1.NamedMember{{Name: "p-1", Claim: "voip/sip"}}
	p := passOver(g, reassigned, selecting("by-pool", v1alpha1.LabelPool, "p"))
	for name, c := range map[string]struct{ pool, woken string }{
		"p-1": {"p", "by-name by-pool"}, "p-2": {"p", "by-pool"}, "q-1": {"q", ""},
	} {
		ip := &v1alpha1.ExternalIP{Spec: v1alpha1.ExternalIPSpec{NodeName: "a"}}
		ip.Name, ip.Labels = name, map[string]string{v1alpha1.LabelPool: c.pool}
		g.Expect(p.selecting(t.Context(), ip)).To(ConsistOf(kube.Requests(strings.Fields(c.woken)...)), name)
	}
}

// namedInstances takes a node's name for its instance.
type namedInstances struct{ provider.Provider }

func (namedInstances) InstanceID(node *corev1.Node) (string, error) { return node.Name, nil }

func TestWhichFirewallsANodeOrAGroupWakes(t *testing.T) {
	g, byName := NewWithT(t), v1alpha1.SelectorKeyName
	sip, left, shared := selecting("sip", byName, "sip"), selecting("left", byName, "x"), selecting("shared", "a", "b")
	sip.Status.GroupID, left.Status.GroupID, shared.Status.GroupID = "sg-sip", "sg-left", "sg-theirs"
	left.Status.Nodes = []v1alpha1.FirewallNode{{InstanceID: "former"}}
	ip := &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: "sip"}}
	ip.Status.InstanceID = "holder"
	p := passOver(g, sip, left, shared, selecting("new", "a", "b"), ip)
	p.Cloud, p.ClusterID = namedInstances{}, "blue"
	requests := func(names string) []reconcile.Request { return kube.Requests(strings.Fields(names)...) }

	for name, woken := range map[string]string{"holder": "new sip", "former": "new left", "other": "new"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		g.Expect(p.concernedByNode(t.Context(), node)).To(ConsistOf(requests(woken)), name)
	}
	changed := func(id, cluster, firewall string) inventory.Change {
		tags := map[string]string{v1alpha1.TagCluster: cluster, v1alpha1.TagFirewall: firewall}
		return inventory.Change{GroupVersions: []provider.Group{{ID: id, Tags: tags}}}
	}
	for name, c := range map[string]struct {
		change inventory.Change
		woken  string
	}{
		"a listing":         {inventory.Change{GroupsListed: true}, "left new shared sip"},
		"an address":        {inventory.Change{Instances: []string{"holder"}}, ""},
		"a recorded group":  {changed("sg-theirs", "", ""), "shared"},
		"a tagged group":    {changed("sg-new", "blue", "new"), "new"},
		"another cluster's": {changed("sg-new", "green", "new"), ""},
	} {
		g.Expect(p.concernedByCloud(t.Context(), c.change)).To(ConsistOf(requests(c.woken)), name)
	}
}

func TestWhichChangesWakeTheOtherFirewalls(t *testing.T) {
	old := selecting("rtp", "a", "b")
	old.Status.Nodes = []v1alpha1.FirewallNode{{InterfaceID: "a", FullWith: 5}, {InterfaceID: "b"}}
	for name, c := range map[string]struct {
		change func(*v1alpha1.ExternalIPFirewall)
		wakes  bool
	}{
		"another node opens": {func(fw *v1alpha1.ExternalIPFirewall) { fw.Status.Nodes[1].Open = true }, false},
		"another is full":    {func(fw *v1alpha1.ExternalIPFirewall) { fw.Status.Nodes[1].FullWith = 5 }, true},
		"it has got room":    {func(fw *v1alpha1.ExternalIPFirewall) { fw.Status.Nodes[0].FullWith = 0 }, true},
		"it is paused":       {func(fw *v1alpha1.ExternalIPFirewall) { fw.Spec.Paused = true }, true},
	} {
		current := old.DeepCopy()
		c.change(current)
		NewWithT(t).Expect(waitsForRoomChanged(old, current)).To(Equal(c.wakes), name)
	}
}

func TestWhichStepsAreDueAndWhenTheNextPassIs(t *testing.T) {
	const never = -1
	for name, c := range map[string]struct {
		steps, due string
		reads      bool
		next       time.Duration
	}{
		"nothing to do":       {next: never},
		"each step once":      {steps: "a b a", due: "a b"},
		"one that was denied": {steps: "denied", next: timing.Default().SlowRetry},
		"delays no other":     {steps: "denied a", due: "a"},
		"a read is polled":    {reads: true, next: timing.Default().Poll},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			synctest.Test(t, func(*testing.T) {
				p, denial := passOver(g), inventory.Result{Err: &provider.Error{Kind: provider.Denied}}
				p.delays.Record(attachments("denied")[0], denial, time.Now(), p.Timing)
				g.Expect(p.due(attachments(c.steps))).To(HaveExactElements(attachments(c.due)))
				next := p.nextPass(firewall.Decision{Steps: attachments(c.steps),
					Reads: firewall.Reads{Listing: c.reads}})
				if c.next == never {
					g.Expect(next).To(BeZero())
				} else {
					g.Expect(time.Until(next)).To(Equal(c.next))
				}
			})
		})
	}
}

func TestWhatIsSaved(t *testing.T) {
	g := NewWithT(t)
	p := passOver(g, selecting("rtp", "a", "b"))
	stored := func() *v1alpha1.ExternalIPFirewall {
		fw, err := kube.Find[v1alpha1.ExternalIPFirewall](t.Context(), p.Client, "rtp")
		g.Expect(err).NotTo(HaveOccurred())
		return fw
	}
	p.fw, p.unsaved = stored(), []v1alpha1.FirewallChange{{Action: v1alpha1.FirewallCreateGroup}}
	g.Expect(p.save(t.Context(), firewall.Decision{Finalizer: true})).To(Succeed())
	saved := stored()
	g.Expect(saved.Finalizers).To(ConsistOf(v1alpha1.Finalizer))
	g.Expect(saved.Status.History).To(HaveLen(1))

	g.Expect(p.save(t.Context(), firewall.Decision{Finalizer: true, Status: saved.Status})).To(Succeed())
	g.Expect(stored().ResourceVersion).To(Equal(saved.ResourceVersion), "a second save writes nothing")

	g.Expect(p.Client.Delete(t.Context(), saved)).To(Succeed())
	p.fw = stored()
	g.Expect(p.save(t.Context(), firewall.Decision{})).To(Succeed())
	g.Expect(stored()).To(BeNil())
}
