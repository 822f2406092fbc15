package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

type firewallSpec = v1alpha1.ExternalIPFirewallSpec

func firewallSays(name string, reason v1alpha1.Reason) string {
	return problems.Of(w.AwaitFirewall(name, reason).Status.Conditions, v1alpha1.ConditionReady).Message
}

// sipOnA binds the ExternalIP sip to the new node a, and returns that node's instance.
func sipOnA(labels world.Labels) string {
	instance := w.AddNode("a", labels)
	w.AddIP("sip", ipSpec{NodeName: "a"})
	w.AwaitOn("sip", "a")
	return instance
}

// openForSIP adds the firewall rtp, and returns the id of its group.
func openForSIP(ports ...int32) string {
	w.AddFirewall("rtp", world.Opening(world.Named("sip"), ports...))
	return w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen).Status.GroupID
}

func awaitFirewallGone(name string) {
	w.Await(func(g Gomega) { g.Expect(w.Firewall(name)).To(BeNil()) })
}

func aboutGroups(call cloudmodel.Call) bool {
	return slices.Contains(
		[]cloudmodel.Operation{cloudmodel.OpGroups, cloudmodel.OpEditGroup, cloudmodel.OpAttach}, call.Operation)
}

var _ = on(withGroups, "A firewall", func() {
	It("follows its address, is edited without a gap, mends drift, rests, and leaves nothing behind", func() {
		w.Strict = true
		w.Start(func(o *app.Options) {
			o.DefaultTags = tags{"team": "voice", "karpenter.sh/discovery": "x", "kubernetes.io/cluster/x": "owned"}
		})
		a, b := sipOnA(nil), w.AddNode("b", nil)
		theirs := w.Cloud.CreateGroup(cloudmodel.Group{})
		w.Cloud.SetAttached(theirs, a, 0, true)
		Expect(w.Cloud.Calls(aboutGroups)).To(BeEmpty(), "calls with no firewall")

		id := openForSIP(5000)
		Expect(w.Cloud.GroupsOf(a, 0)).To(ConsistOf(cloudmodel.BaseGroup, theirs, id))
		Expect(w.Cloud.Group(id).Tags).To(Equal(tags{
			"team": "voice", v1alpha1.TagCluster: "blue", v1alpha1.TagFirewall: "rtp",
		}))

		w.EditIP("sip", moveTo("b"))
		w.AwaitPorts("b", "udp 5000")
		w.AwaitPorts("a")

		var (
			mu    sync.Mutex
			sizes []int
		)
		w.Cloud.ObserveGroups(func(change cloudmodel.GroupChange) {
			mu.Lock()
			defer mu.Unlock()
			if change.After != nil {
				sizes = append(sizes, len(change.After.Rules))
			}
		})
		w.EditFirewall("rtp", func(spec *firewallSpec) { spec.Ingress[0].EndPort = 5010 })
		w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen)
		w.EditFirewall("rtp", func(spec *firewallSpec) { spec.Ingress[0].Description = "media [1]" })
		w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen)
		mu.Lock()
		Expect(sizes).To(Equal([]int{2, 1, 1}))
		mu.Unlock()
		Expect(w.Cloud.Group(id).Rules).To(ConsistOf(HaveField("Description", "media [1]")))

		w.Cloud.EditGroup(id, func(group *cloudmodel.Group) { group.Rules = []cloudmodel.Rule{world.ForeignRule(22)} })
		w.Cloud.SetAttached(id, b, 0, false)
		w.AwaitPorts("b", "udp 5000-5010")
		w.Await(func(g Gomega) { g.Expect(w.Firewall("rtp").Status.Nodes).To(ConsistOf(HaveField("Name", "b"))) })
		w.AwaitRest()

		writes := w.CloudWrites()
		restarted := w.Restart()
		awaitResyncs(2)
		Expect(w.CloudWrites()).To(Equal(writes))
		Expect(restarted.Writes()).To(BeZero())

		w.DeleteFirewall("rtp")
		awaitFirewallGone("rtp")
		Expect(w.Cloud.Groups()).To(ConsistOf(HaveField("ID", theirs)))
		Expect(w.Cloud.GroupsOf(a, 0)).To(ConsistOf(cloudmodel.BaseGroup, theirs))
	})

	It("keeps only its own rules in an existing group, which it never attaches", func() {
		w.Start()
		a := sipOnA(nil)
		id := w.Cloud.CreateGroup(cloudmodel.Group{Rules: []cloudmodel.Rule{world.ForeignRule(22)}})
		before := w.Cloud.Group(id).Rules
		spec := world.Opening(world.Named("sip"), 22, 5000)
		spec.ExistingGroup = id
		w.AddFirewall("rtp", spec)
		spec.ExistingGroup = "sg-0bad0bad"
		w.AddFirewall("typo", spec)
		Expect(firewallSays("typo", v1alpha1.ReasonGroupNotFound)).To(ContainSubstring("sg-0bad0bad"))
		Expect(firewallSays("rtp", v1alpha1.ReasonGroupNotAttached)).To(ContainSubstring("node a lacks " + id))

		w.Cloud.SetAttached(id, a, 0, true)
		Expect(w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen).Status.NodeCount).To(BeEquivalentTo(1))
		w.AwaitPorts("a", "udp 22", "udp 5000")
		w.DeleteFirewall("rtp")
		awaitFirewallGone("rtp")
		Expect(w.Cloud.Group(id).Rules).To(Equal(before))
		Expect(w.Count(cloudmodel.OpAttach)).To(BeZero())
	})

	It("names the cloud's limits, and waits for a group that is in use", func() {
		limit := func(limits cloudmodel.GroupLimits) {
			w.Cloud.Tune(func(settings *cloudmodel.Settings) { settings.GroupLimits = limits })
		}
		w.Start()
		sipOnA(nil)
		limit(cloudmodel.GroupLimits{Groups: 1})
		w.AddFirewall("rtp", world.Opening(world.Named("sip"), 5000, 5001))
		for _, remedy := range []string{"quota of security groups", "quota of rules", "on an interface"} {
			w.Await(func(g Gomega) {
				g.Expect(firewallSays("rtp", v1alpha1.ReasonGroupLimitExceeded)).To(ContainSubstring(remedy))
			})
			limit(map[string]cloudmodel.GroupLimits{
				"quota of security groups": {RulesPerGroup: 1}, "quota of rules": {GroupsPerInterface: 1},
			}[remedy])
		}
		id := w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen).Status.GroupID

		w.Cloud.EditGroup(id, func(group *cloudmodel.Group) { group.Referenced = true })
		w.DeleteFirewall("rtp")
		Expect(firewallSays("rtp", v1alpha1.ReasonGroupInUse)).To(ContainSubstring(id))
		w.AwaitPorts("a")
		w.Cloud.EditGroup(id, func(group *cloudmodel.Group) { group.Referenced = false })
		awaitFirewallGone("rtp")
	})

	It("makes one group when the reply is lost, and two firewalls undo nothing of each other under lag", func() {
		w.Strict = true
		w.Start()
		sipOnA(nil)
		w.Cloud.Tune(func(settings *cloudmodel.Settings) { settings.Lag = world.Quick.ConsistencyWindow / 3 })
		w.FailOnce(cloudmodel.OpEditGroup, cloudmodel.Fault{LoseReply: true})
		for n := range int32(3) {
			w.AddFirewall(fmt.Sprint("fw-", n), world.Opening(world.Named("sip"), 5000+n))
		}
		w.AwaitPorts("a", "udp 5000", "udp 5001", "udp 5002")
		Expect(w.Cloud.Groups()).To(HaveLen(3))
		Expect(w.Count(cloudmodel.OpAttach)).To(Equal(3))

		By("sharing one read in each resync period")
		w.AwaitRest()
		listings := func() int {
			lists := func(call cloudmodel.Call) bool { return call.Action == "DescribeSecurityGroups" }
			return len(w.Cloud.Calls(lists))
		}
		periods, before := w.Operator().Listings(), listings()
		awaitResyncs(3)
		Expect(listings() - before).To(BeNumerically("~", w.Operator().Listings()-periods, 2))
	})
})

var _ = on([]sim.Name{sim.AWS}, "A firewall", func() {
	It("holds a new node's taint until its ports are open, it is paused, or the time is up", func() {
		w.Start(world.NoResync, func(o *app.Options) { o.Timing.Lost = time.Hour })
		w.AddPool("default", poolSpec{})
		w.AddNode("served", world.Asking("default"))
		w.AwaitServed("served")
		w.Fail(cloudmodel.OpAttach, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		w.Must(w.Apply(example("firewall.yaml")))
		Expect(firewallSays("rtp", v1alpha1.ReasonPermissionDenied)).To(ContainSubstring("check --firewalls"))
		arrive := func(name string) *corev1.Node {
			w.AddNode(name, world.Asking("default"), world.Taint(v1alpha1.TaintNotReady))
			Expect(w.AwaitEvent(w.Node(name), v1alpha1.ReasonPortsPending)).To(ContainSubstring("firewall rtp"))
			Expect(world.Tainted(w.Node(name))).To(BeTrue())
			return w.Node(name)
		}

		arrive("paused")
		Expect(world.Tainted(w.Node("served"))).To(BeFalse())
		w.EditFirewall("rtp", func(spec *firewallSpec) { spec.Paused = true })
		w.AwaitServed("paused")
		w.EditFirewall("rtp", func(spec *firewallSpec) { spec.Paused = false })
		w.AwaitFirewall("rtp", v1alpha1.ReasonPermissionDenied)

		late := arrive("late")
		w.EditPool("default", func(spec *poolSpec) { spec.Taint.Timeout = duration(time.Millisecond) })
		w.AwaitEvent(late, v1alpha1.ReasonPortsTimedOut)
		w.AwaitServed("late")
		w.EditPool("default", func(spec *poolSpec) { spec.Taint.Timeout = nil })
		w.AwaitPool("default", v1alpha1.ReasonServed)

		opened := arrive("opened")
		w.Heal()
		w.AwaitServed("opened")
		Expect(w.OpenPorts(world.InstanceOf(opened))).To(ConsistOf("udp 10000-20000"))
		Expect(w.Node("opened").Annotations).NotTo(HaveKey(v1alpha1.AnnotationPortsAwaitedSince))
	})

	It("does not keep an address from failing over while the cloud denies it everything", func() {
		w.Start()
		edge := world.Labels{"role": "edge"}
		w.AddNode("a", edge)
		w.AddIP("sip", ipSpec{NodeSelector: selecting(edge), FailoverAfter: duration(0)})
		w.AwaitOn("sip", "a")
		openForSIP(5000)
		w.AddNode("b", edge)
		w.Inject(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
			if aboutGroups(call) {
				fault.Err = cloudmodel.ErrDenied
			}
			return fault
		})
		w.SetReady("a", false)
		w.AwaitOn("sip", "b")
		w.AwaitFirewall("rtp", v1alpha1.ReasonPermissionDenied)
		w.Heal()
		w.AwaitPorts("b", "udp 5000")
		w.AwaitPorts("a")
	})

	It("never changes the groups of a Karpenter node, and names the one to add", func() {
		w.Start()
		a := sipOnA(world.Labels{world.KarpenterLabel: "media"})
		w.AddFirewall("rtp", world.Opening(world.Named("sip"), 5000))
		message := firewallSays("rtp", v1alpha1.ReasonGroupNotAttached)
		id := w.Firewall("rtp").Status.GroupID
		Expect(message).To(ContainSubstring("add {id: " + id + "} to securityGroupSelectorTerms in its EC2NodeClass"))

		w.Cloud.SetAttached(id, a, 0, true)
		w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen)
		w.DeleteFirewall("rtp")
		Expect(firewallSays("rtp", v1alpha1.ReasonGroupInUse)).To(ContainSubstring("of node a"))
		w.RemoveNode("a")
		awaitFirewallGone("rtp")
		Expect(w.Count(cloudmodel.OpAttach)).To(BeZero())
	})

	It("goes to the address's own interface, and leaves an instance whose Node was deleted", func() {
		w.Start()
		a, spec := w.AddNode("a", nil), ipSpec{NodeName: "a"}
		w.AddNode("b", nil)
		spec.AWS = &v1alpha1.AWSOptions{DeviceIndex: 1}
		w.AddIP("sip", spec)
		w.AwaitOn("sip", "a")
		id := openForSIP(5000)
		Expect(w.Cloud.GroupsOf(a, 0)).NotTo(ContainElement(id))
		Expect(w.Cloud.GroupsOf(a, 1)).To(ContainElement(id))
		w.DeleteNode("a")
		w.Await(func(g Gomega) { g.Expect(w.Cloud.GroupsOf(a, 1)).To(ConsistOf(cloudmodel.BaseGroup)) })
	})

	It("leaves an interface that was detached, or moved to another instance", func() {
		w.Start()
		other, interfaces := w.AddNode("other", nil), map[string]string{}
		for _, name := range []string{"detached", "moved"} {
			spec := ipSpec{NodeName: name}
			spec.AWS = &v1alpha1.AWSOptions{DeviceIndex: 1}
			w.AddNode(name, nil)
			w.AddIP(name, spec)
			w.EditIP(name, func(ip *v1alpha1.ExternalIP) { ip.Labels = world.Labels{"use": "media"} })
			w.AwaitOn(name, name)
		}
		w.AddFirewall("rtp", world.Opening(world.Labels{"use": "media"}, 5000))
		Expect(w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen).Status.NodeCount).To(BeEquivalentTo(2))

		w.Operator().Kill()
		for _, ip := range w.IPs() {
			w.Cloud.Detach(ip.AddressID())
			interfaces[ip.Name] = w.Cloud.ReplaceInterface(ip.Status.InstanceID, 1)
		}
		w.Cloud.AttachInterface(interfaces["moved"], other)
		w.Start()
		w.Await(func(g Gomega) {
			for name, id := range interfaces {
				g.Expect(w.Cloud.GroupsOnInterface(id)).To(ConsistOf(cloudmodel.BaseGroup), name)
			}
		})
		w.DeleteFirewall("rtp")
		awaitFirewallGone("rtp")
	})

	It("changes nothing while the cluster id is another, and so leaves no rule behind", func() {
		w.Start()
		sipOnA(nil)
		spec := world.Opening(world.Named("sip"), 5000)
		spec.ExistingGroup = w.Cloud.CreateGroup(cloudmodel.Group{})
		w.AddFirewall("shared", spec)
		w.AwaitFirewall("shared", v1alpha1.ReasonGroupNotAttached)
		w.Await(func(g Gomega) { g.Expect(w.Cloud.Group(spec.ExistingGroup).Rules).To(HaveLen(1)) })
		w.Operator().Kill()
		writes := w.CloudWrites()

		w.DeleteFirewall("shared")
		w.AddFirewall("new", world.Opening(world.Named("sip"), 5001))
		w.Start(func(o *app.Options) { o.ClusterID = "teal" })
		for _, name := range []string{"shared", "new"} {
			Expect(firewallSays(name, v1alpha1.ReasonClusterIDChanged)).To(ContainSubstring(`back to "blue"`))
		}
		Expect(w.CloudWrites()).To(Equal(writes))

		w.Restart()
		awaitFirewallGone("shared")
		Expect(w.Cloud.Group(spec.ExistingGroup).Rules).To(BeEmpty())
		w.AwaitPorts("a", "udp 5001")
	})

	It("has its group reported once it is forced away, and finds it when applied again", func() {
		w.Start(func(o *app.Options) { o.OrphanGrace = 0 })
		sipOnA(nil)
		id := openForSIP(5000)
		w.Operator().Kill()
		w.Force(w.Firewall("rtp"))
		w.AddFirewall("other", world.Opening(world.Named("spi"), 5000))
		w.Start(func(o *app.Options) { o.OrphanGrace = 0 })
		w.AwaitFirewall("other", v1alpha1.ReasonNothingSelected)
		reported := func(g Gomega) []report.Group {
			var configMap corev1.ConfigMap
			g.Expect(w.Client.Get(w.Ctx, client.ObjectKey{Namespace: world.Namespace, Name: report.Name}, &configMap)).
				To(Succeed())
			listed, err := report.Read(&configMap)
			g.Expect(err).NotTo(HaveOccurred())
			return listed.Groups
		}
		w.Await(func(g Gomega) { g.Expect(reported(g)).To(ConsistOf(report.Group{ID: id, Firewall: "rtp"})) })
		Expect(openForSIP(5000)).To(Equal(id))
		w.Await(func(g Gomega) { g.Expect(reported(g)).To(BeEmpty()) })
	})
})

var _ = on(theFake, "A firewall", func() {
	manifest := func(spec string) string {
		return "apiVersion: externalip.dev/v1alpha1\nkind: ExternalIPFirewall\nmetadata: {name: rtp}\n" +
			"spec: {" + spec + "}"
	}
	withRules := func(rules string) string {
		return manifest("externalIPSelector: {matchLabels: {a: b}}, ingress: [" + rules + "]")
	}
	from := func(source string) string { return withRules("{protocol: ICMP, sourceRanges: ['" + source + "']}") }
	const open = "sourceRanges: [0.0.0.0/0]"

	It("is refused at apply if it cannot work", func() {
		long := strings.Repeat("x", 76) + ", "
		many := "{protocol: ICMP, sourceRanges: [" + strings.Repeat("10.0.0.0/8, ", 51) + "]},"
		for text, refusal := range map[string]string{
			manifest("externalIPSelector: {}, ingress: [{protocol: ICMP, " + open + "}]"): "must not be empty",

			withRules(""): "at least 1 items",
			withRules("{protocol: udp, port: 1, " + open + "}"):             `Unsupported value: "udp"`,
			withRules("{protocol: UDP, port: 1}"):                           "sourceRanges: Required",
			withRules("{protocol: UDP, " + open + "}"):                      "need a port",
			withRules("{protocol: UDP, port: 9, endPort: 8," + open + "}"):  "less than port",
			withRules("{protocol: ICMP, port: 8, " + open + "}"):            "ICMP has no ports",
			withRules("{protocol: ICMP, description: it's, " + open + "}"):  "only ASCII",
			withRules("{protocol: ICMP, description: " + long + open + "}"): "75",
			withRules(many + many):                                          "at most 100 rules",
		} {
			Expect(w.Apply(text)).To(MatchError(ContainSubstring(refusal)), text)
		}
		for source := range strings.FieldsSeq(
			"10.0.0.1 10.0.0.1/24 10.0.1.0/23 1.0.0.0/0 10.0.0.1/31 256.0.0.0/8 010.0.0.0/8 10.0.0.0/33 ::/0") {
			Expect(w.Apply(from(source))).To(MatchError(ContainSubstring("must be an IPv4 CIDR")), source)
		}
		for source := range strings.FieldsSeq("0.0.0.0/0 128.0.0.0/1 10.0.2.0/23 10.0.0.2/31 255.255.255.255/32") {
			Expect(w.Apply(from(source))).To(Succeed(), source)
		}
		Expect(w.Apply(strings.Replace(from("0.0.0.0/0"), "ingress", "existingGroup: sg-1, ingress", 1))).
			To(MatchError(ContainSubstring("existingGroup is immutable")))
	})

	It("says that a provider has no security groups, and can be deleted", func() {
		w.Start()
		w.Must(w.Apply(example("firewall.yaml")))
		Expect(firewallSays("rtp", v1alpha1.ReasonInvalidSpec)).To(ContainSubstring("manages no security groups"))
		w.DeleteFirewall("rtp")
		awaitFirewallGone("rtp")
	})
})
