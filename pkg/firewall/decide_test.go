package firewall

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

var now = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) *metav1.MicroTime { return new(metav1.NewMicroTime(now.Add(-d))) }

func udp(port int32, description string) provider.Rule {
	traffic := provider.Traffic{Protocol: "UDP", FromPort: port, ToPort: port, Peer: "0.0.0.0/0"}
	return provider.Rule{Traffic: traffic, Description: description}
}

var egress = provider.Rule{
	Traffic: provider.Traffic{Egress: true, Protocol: "ALL", FromPort: -1, ToPort: -1, Peer: "0.0.0.0/0"},
}

// atRest is a firewall for UDP 5000 whose group sg-1 is on node a, which holds its address. Node b has none.
func atRest() *Input {
	in := &Input{
		Firewall: &v1alpha1.ExternalIPFirewall{
			ObjectMeta: metav1.ObjectMeta{Name: "rtp", Generation: 1, Finalizers: []string{v1alpha1.Finalizer}},
			Spec: v1alpha1.ExternalIPFirewallSpec{Ingress: []v1alpha1.IngressRule{
				{Protocol: "UDP", Port: 5000, SourceRanges: []v1alpha1.CIDR{"0.0.0.0/0", "0.0.0.0/0"}},
			}},
			Status: v1alpha1.ExternalIPFirewallStatus{GroupID: "sg-1", Nodes: []v1alpha1.FirewallNode{
				{Name: "a", InstanceID: "i-a", InterfaceID: "eni-a", Open: true, AttachedAt: ago(time.Hour)},
			}},
		},
		ClusterID: "blue", Timing: timing.Default(), Now: now, Selected: 1, Delays: Delays{},
		Targets: []Target{{InstanceID: "i-a", InterfaceID: "eni-a"}},
		Nodes:   map[string]Node{"i-a": {Name: "a"}, "i-b": {Name: "b"}},
		Cloud: inventory.GroupView{
			Listing: inventory.Listing{At: now.Add(-time.Second)}, FirstListedAt: now.Add(-time.Hour),
			Interfaces: map[string][]inventory.InterfaceObservation{}, Read: sets.New[string](),
			Groups: map[string]inventory.GroupObservation{},
		},
	}
	in.Cloud.Groups["sg-1"] = inventory.GroupObservation{Exists: true, Listed: true, Group: provider.Group{
		ID: "sg-1", Name: (&decider{Input: *in}).groupName(), Rules: []provider.Rule{udp(5000, "")},
		Tags: map[string]string{v1alpha1.TagCluster: "blue", v1alpha1.TagFirewall: "rtp"},
	}}
	on("a", "sg-0", "sg-1")(in)
	on("b", "sg-0")(in)
	return in
}

type edit = func(*Input)

func on(node string, groups ...string) edit {
	return func(in *Input) {
		in.Cloud.Interfaces["i-"+node] = []inventory.InterfaceObservation{{NetworkInterface: provider.NetworkInterface{
			ID: "eni-" + node, InstanceID: "i-" + node, Network: "vpc-1", GroupIDs: groups,
		}}}
	}
}

func group(change func(*inventory.GroupObservation)) edit {
	return func(in *Input) {
		changed := in.Cloud.Groups["sg-1"]
		change(&changed)
		in.Cloud.Groups["sg-1"] = changed
	}
}

func rules(rules ...provider.Rule) edit {
	return group(func(g *inventory.GroupObservation) { g.Rules = rules })
}

func second(name string) edit {
	return func(in *Input) {
		other := in.Cloud.Groups["sg-1"]
		other.ID, other.Name = "sg-2", other.Name+name
		in.Cloud.Groups["sg-2"] = other
	}
}

func sent(d time.Duration) edit { return func(in *Input) { in.Firewall.Status.SentAt = ago(d) } }

var (
	untagged  = group(func(g *inventory.GroupObservation) { g.Tags = nil })
	renamed   = group(func(g *inventory.GroupObservation) { g.Name = "media" })
	elsewhere = group(func(g *inventory.GroupObservation) { g.Network = "vpc-2" })
	settling  = group(func(g *inventory.GroupObservation) { g.Settling = true })
	gone      = group(func(g *inventory.GroupObservation) { *g = inventory.GroupObservation{Listed: true} })
	mark      = (&decider{Input: Input{ClusterID: "blue", Firewall: atRest().Firewall}}).digest()
)

func existing(in *Input)  { in.Firewall.Spec.ExistingGroup = "sg-1" }
func deleted(in *Input)   { in.Firewall.DeletionTimestamp, in.Targets = new(metav1.NewTime(now)), nil }
func movedToB(in *Input)  { in.Targets = []Target{{InstanceID: "i-b"}} }
func unbound(in *Input)   { in.Targets = nil }
func karpenter(in *Input) { in.Nodes["i-a"] = Node{Name: "a", Karpenter: true} }
func noNode(in *Input)    { delete(in.Nodes, "i-a") }
func noStatus(in *Input)  { in.Firewall.Status = v1alpha1.ExternalIPFirewallStatus{} }
func restarted(in *Input) { in.Cloud.FirstListedAt = in.Cloud.At }
func unread(in *Input)    { clear(in.Cloud.Interfaces) }
func denied(in *Input)    { in.ReadErr = &provider.Error{Kind: provider.Denied} }

func restoring(in *Input) {
	noStatus(in)
	in.Targets, in.Nodes["i-a"] = nil, Node{Name: "a", AwaitsObject: true}
}

func cniCopy(in *Input) {
	in.Cloud.Interfaces["i-a"] = append(in.Cloud.Interfaces["i-a"], inventory.InterfaceObservation{
		NetworkInterface: provider.NetworkInterface{
			ID: "eni-a1", InstanceID: "i-a", DeviceIndex: 1, GroupIDs: []string{"sg-0", "sg-1"},
		},
	})
}

func podOn(nic string) edit {
	return func(in *Input) { in.Targets = []Target{{InstanceID: "i-a", PodInterfaceID: nic}} }
}

// branch has got the group from a SecurityGroupPolicy.
func branch(in *Input) {
	nic := provider.NetworkInterface{ID: "eni-c", DeviceIndex: -1, GroupIDs: []string{"sg-1"}}
	in.Cloud.Interfaces[""] = []inventory.InterfaceObservation{{NetworkInterface: nic}}
}

// secondaryOn puts eni-x, to which the group was attached on node a, on an instance, or on none.
func secondaryOn(instance string) edit {
	return func(in *Input) {
		recordedSecondary(in)
		nic := provider.NetworkInterface{
			ID: "eni-x", InstanceID: instance, DeviceIndex: 1, GroupIDs: []string{"sg-0", "sg-1"},
		}
		in.Cloud.Interfaces[instance] = append(in.Cloud.Interfaces[instance],
			inventory.InterfaceObservation{NetworkInterface: nic})
	}
}

func recordedSecondary(in *Input) {
	in.Firewall.Status.Nodes = append(in.Firewall.Status.Nodes,
		v1alpha1.FirewallNode{Name: "a", InstanceID: "i-a", InterfaceID: "eni-x", AttachedAt: ago(time.Hour)})
}

func karpenterHasB(in *Input) { in.Nodes["i-b"] = Node{Name: "b", Karpenter: true} }
func addressOnX(in *Input) {
	in.Targets = append(in.Targets, Target{InstanceID: "i-b", InterfaceID: "eni-x"})
}

func movedToSecondary(in *Input) { in.Targets[0].InterfaceID = "eni-x" }

func secondaryRead(in *Input) {
	nic := provider.NetworkInterface{ID: "eni-x", InstanceID: "i-a", DeviceIndex: 1, GroupIDs: []string{"sg-0"}}
	in.Cloud.Interfaces["i-a"] = append(in.Cloud.Interfaces["i-a"],
		inventory.InterfaceObservation{NetworkInterface: nic})
}

var private = provider.Rule{Traffic: provider.Traffic{Protocol: "UDP", FromPort: 5000, ToPort: 5000,
	Peer: "10.0.0.0/8"}}

func widening(in *Input) {
	in.WidensZeroRanges = true
	in.Firewall.Spec.Ingress[0].SourceRanges = []v1alpha1.CIDR{"0.0.0.0/8", "10.0.0.0/8"}
}

// refused has the cloud refuse the first step that is wanted so far.
func refused(kind provider.Kind) edit {
	return func(in *Input) {
		in.Delays.Record(Decide(*in).Steps[0], inventory.Result{Err: &provider.Error{Kind: kind}}, now, in.Timing)
	}
}

func decideAfter(edits ...edit) Decision {
	in := atRest()
	for _, apply := range edits {
		apply(in)
	}
	gathered := in.Instances() // The controller looks up no other node.
	maps.DeleteFunc(in.Nodes, func(instance string, _ Node) bool { return !gathered.Has(instance) })
	return Decide(*in)
}

func TestDecide(t *testing.T) {
	const pending, open = v1alpha1.ReasonPortsPending, v1alpha1.ReasonPortsOpen
	const deleting = v1alpha1.ReasonDeleting
	for name, c := range map[string]struct {
		given  []edit
		reason v1alpha1.Reason
		// steps are separated by semicolons.
		steps         string
		nodes         int32
		reads, letsGo bool
	}{
		"at rest": {reason: open, nodes: 1},
		"nothing selected": {given: []edit{unbound, on("a", "sg-0"), func(in *Input) { in.Selected = 0 }},
			reason: v1alpha1.ReasonNothingSelected},
		"paused": {given: []edit{movedToB, func(in *Input) { in.Firewall.Spec.Paused = true }},
			reason: v1alpha1.ReasonPaused},
		"another account": {given: []edit{gone, func(in *Input) {
			in.Obstacle = problems.Because(v1alpha1.ReasonCloudMismatch, "")
		}}, reason: v1alpha1.ReasonCloudMismatch},
		"not listed":         {given: []edit{func(in *Input) { clear(in.Cloud.Groups) }}, reason: pending, reads: true},
		"one failed listing": {given: []edit{denied}, reason: open, nodes: 1},
		"blind for long": {given: []edit{denied, func(in *Input) { in.Cloud.At = now.Add(-2 * time.Minute) }},
			reason: v1alpha1.ReasonPermissionDenied, nodes: 1},

		"new":                 {given: []edit{gone, noStatus, restarted}, reason: pending, steps: "CreateGroup"},
		"new, network unread": {given: []edit{gone, noStatus, unread}, reason: pending, reads: true},
		"new, no node":        {given: []edit{gone, noStatus, unbound}, reason: v1alpha1.ReasonNodeNotFound},
		"creation unanswered": {given: []edit{gone, noStatus, sent(time.Second)},
			reason: v1alpha1.ReasonOutcomeUnknown},
		"search is due": {given: []edit{gone, noStatus, sent(30500 * time.Millisecond)},
			reason: v1alpha1.ReasonOutcomeUnknown, reads: true},
		"search is over": {given: []edit{gone, noStatus, sent(time.Minute)},
			reason: pending, steps: "CreateGroup"},
		"deleted by hand":        {given: []edit{gone}, reason: pending, steps: "CreateGroup"},
		"absent after a crash":   {given: []edit{gone, restarted}, reason: pending},
		"found by its tags":      {given: []edit{noStatus}, reason: open, nodes: 1},
		"untagged":               {given: []edit{untagged, movedToB}, reason: v1alpha1.ReasonUntagged},
		"a late duplicate":       {given: []edit{second("")}, reason: pending, steps: "DeleteGroup sg-2", nodes: 1},
		"somebody's own copy":    {given: []edit{second("-copy")}, reason: open, nodes: 1},
		"a copy outlives it":     {given: []edit{second("-copy"), gone}, reason: pending, steps: "CreateGroup"},
		"renamed":                {given: []edit{noStatus, renamed}, reason: open, nodes: 1},
		"adds before it removes": {given: []edit{rules(udp(22, ""))}, reason: pending, steps: "AddRules UDP 5000"},
		"then removes": {given: []edit{rules(udp(22, ""), udp(5000, ""))},
			reason: pending, steps: "RemoveRules UDP 22", nodes: 1},
		"describes": {given: []edit{rules(udp(5000, "old"))},
			reason: pending, steps: "DescribeRule UDP 5000", nodes: 1},
		"a range that the cloud would widen": {given: []edit{widening, rules()},
			reason: v1alpha1.ReasonInvalidSpec, steps: "AddRules UDP 5000 from 10.0.0.0/8"},
		"and has widened": {given: []edit{widening, rules(udp(5000, ""), private)},
			reason: v1alpha1.ReasonInvalidSpec, steps: "RemoveRules UDP 5000 from 0.0.0.0/0"},
		"elsewhere it is a range like any": {
			given:  []edit{widening, rules(private), func(in *Input) { in.WidensZeroRanges = false }},
			reason: pending, steps: "AddRules UDP 5000 from 0.0.0.0/8"},
		"old and new rules do not fit": {given: []edit{rules(udp(22, "")), refused(provider.Quota)},
			reason: v1alpha1.ReasonGroupLimitExceeded, steps: "AddRules UDP 5000;RemoveRules UDP 22"},
		"another refusal keeps the old": {given: []edit{rules(udp(22, "")), refused(provider.Denied)},
			reason: v1alpha1.ReasonPermissionDenied, steps: "AddRules UDP 5000"},
		"reads back": {given: []edit{rules(), settling}, reason: pending, reads: true},
		"no egress reaches a node": {given: []edit{rules(egress, udp(5000, "")), on("a", "sg-0")},
			reason: pending, steps: "RemoveRules ALL to"},
		"nor one that no read shows yet": {given: []edit{rules(), on("a", "sg-0")}, reason: pending, steps: "AddRules"},

		"follows the address": {given: []edit{movedToB}, reason: pending, steps: "Attach eni-b;Detach eni-a"},
		"reads a new node":    {given: []edit{movedToB, unread}, reason: pending, reads: true},
		"an ended instance": {given: []edit{unread, func(in *Input) { in.Cloud.Read.Insert("i-a") }},
			reason: v1alpha1.ReasonInstanceNotFound},
		"reads an attachment back": {given: []edit{func(in *Input) {
			in.Cloud.Interfaces["i-a"][0].Settling = []string{"sg-1"}
		}}, reason: pending, reads: true},
		"a node with no group": {given: []edit{on("a")}, reason: v1alpha1.ReasonGroupNotAttached},
		"attached by hand": {given: []edit{on("b", "sg-1")},
			reason: pending, steps: "Detach eni-b", nodes: 1},
		"the CNI's copy":              {given: []edit{cniCopy}, reason: open, nodes: 1},
		"a pod behind that copy":      {given: []edit{cniCopy, podOn("eni-a1")}, reason: open, nodes: 1},
		"a pod that awaits it":        {given: []edit{podOn("eni-a1")}, reason: v1alpha1.ReasonGroupNotAttached},
		"a pod on a branch interface": {given: []edit{branch, podOn("eni-c")}, reason: open, nodes: 1},
		"a pod on the primary one":    {given: []edit{podOn("eni-a")}, reason: open, nodes: 1},
		"a deleted Node's instance":   {given: []edit{noNode, unbound}, reason: pending, steps: "Detach eni-a"},
		"one that keeps the address":  {given: []edit{noNode}, reason: open},
		"an instance yet to join":     {given: []edit{noNode, unbound, noStatus}, reason: open},
		"restored before its address": {given: []edit{restoring}, reason: open},
		"Karpenter has it":            {given: []edit{karpenter}, reason: open, nodes: 1},
		"Karpenter lacks it": {given: []edit{karpenter, on("a", "sg-0")},
			reason: v1alpha1.ReasonGroupNotAttached},
		"Karpenter is not given an egress rule": {given: []edit{karpenter, on("a", "sg-0"), rules(egress)},
			reason: pending, steps: "RemoveRules ALL to"},
		"a node in another network": {given: []edit{on("a", "sg-0"), elsewhere},
			reason: v1alpha1.ReasonGroupNotAttached},
		"Karpenter keeps it": {given: []edit{karpenter, unbound}, reason: open},

		"an interface moves to another node": {given: []edit{secondaryOn("i-b")},
			reason: pending, steps: "Detach eni-x", nodes: 1},
		"or to an instance that is no node": {given: []edit{secondaryOn("i-z")},
			reason: pending, steps: "Detach eni-x", nodes: 1},
		"or is detached":            {given: []edit{secondaryOn("")}, reason: pending, steps: "Detach eni-x", nodes: 1},
		"or moves with its address": {given: []edit{secondaryOn("i-b"), addressOnX}, reason: open, nodes: 2},
		"or moves to a node of Karpenter's": {given: []edit{secondaryOn("i-b"), karpenterHasB},
			reason: v1alpha1.ReasonGroupInUse, nodes: 1},

		"an address moves within an instance that is no node": {given: []edit{noNode, movedToSecondary},
			reason: open, reads: true},
		"and a read shows where": {given: []edit{noNode, movedToSecondary, secondaryRead},
			reason: pending, steps: "Detach eni-a"},
		"such an instance that never had the group is not read": {given: []edit{func(in *Input) {
			in.Targets = append(in.Targets, Target{InstanceID: "i-z", InterfaceID: "eni-z"})
		}}, reason: open, nodes: 1},

		"existing, their rule serves": {given: []edit{existing, untagged,
			rules(egress, udp(22, ""), udp(5000, "theirs"))},
			reason: open, nodes: 1},
		"existing, not attached": {given: []edit{existing, untagged, movedToB},
			reason: v1alpha1.ReasonGroupNotAttached},
		"existing, missing":      {given: []edit{existing, gone}, reason: v1alpha1.ReasonGroupNotFound},
		"existing, a firewall's": {given: []edit{existing}, reason: v1alpha1.ReasonInvalidSpec},
		"existing, deleted": {given: []edit{existing, untagged, deleted,
			rules(udp(22, ""), udp(1, "externalip:"+mark))},
			reason: deleting, steps: "RemoveRules UDP 1 "},
		"existing, deleted, done": {given: []edit{existing, untagged, deleted}, reason: deleting, letsGo: true},
		"existing, deleted, a rule may land": {given: []edit{existing, untagged, deleted, sent(time.Second)},
			reason: v1alpha1.ReasonOutcomeUnknown},

		"deleted, detaches first": {given: []edit{deleted}, reason: deleting, steps: "Detach eni-a"},
		"deleted, then deletes": {given: []edit{deleted, on("a", "sg-0")},
			reason: deleting, steps: "DeleteGroup sg-1"},
		"deleted, in use": {given: []edit{deleted, on("a", "sg-0"), cniCopy},
			reason: v1alpha1.ReasonGroupInUse},
		"deleted, done":         {given: []edit{deleted, gone}, reason: deleting, letsGo: true},
		"deleted, a copy stays": {given: []edit{deleted, second("-copy"), gone}, reason: deleting, letsGo: true},
		"the CRD is deleted":    {given: []edit{deleted, func(in *Input) { in.Uninstalling = true }}, letsGo: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, d := NewWithT(t), decideAfter(c.given...)
			g.Expect(d.Problem.Reason).To(Equal(c.reason), d.Problem.Message)
			wanted := slices.Collect(strings.FieldsFuncSeq(c.steps, func(r rune) bool { return r == ';' }))
			g.Expect(d.Steps).To(HaveLen(len(wanted)))
			for i, step := range d.Steps {
				g.Expect(string(step.Action) + " " + step.detail()).To(HavePrefix(wanted[i]))
			}
			g.Expect(d.Status.NodeCount).To(Equal(c.nodes))
			g.Expect(d.Reads.Any()).To(Equal(c.reads))
			g.Expect(d.Finalizer).To(Equal(!c.letsGo))
			g.Expect(meta.IsStatusConditionTrue(d.Status.Conditions, v1alpha1.ConditionReady)).
				To(Equal(c.reason == open))
		})
	}
}

func TestACopyIsNotTakenWhileTheGroupIsCreatedAgain(t *testing.T) {
	status := decideAfter(second("-copy"), gone).Status
	again := decideAfter(second("-copy"), gone, func(in *Input) { in.Firewall.Status = status })
	NewWithT(t).Expect(again.Steps).To(ConsistOf(HaveField("Action", v1alpha1.FirewallCreateGroup)))
}

func TestAnEditIsNotReportedOpenBeforeTheGroupHasBeenRead(t *testing.T) {
	for observed, open := range map[int64]bool{1: true, 0: false} {
		fw := atRest().Firewall
		fw.Status = decideAfter(denied, func(in *Input) {
			in.Firewall.Status.ObservedGeneration, in.Cloud.At = observed, time.Time{}
		}).Status
		NewWithT(t).Expect(OpenOn(fw, "i-a")).To(Equal(open))
	}
}

func TestAGroupThatHasTheNameAndNoTagsIsNamed(t *testing.T) {
	step := decideAfter(gone, noStatus).Steps[0]
	NewWithT(t).Expect(step.explain(&provider.Error{Kind: provider.Busy}).Remedy()).To(HaveSuffix(step.Group.Name +
		" has lost its tags, so delete it or tag it externalip.dev/cluster=blue and externalip.dev/firewall=rtp"))
}

func TestAPausedFirewallDoesNotSayThatItsPortsAreOpen(t *testing.T) {
	paused := decideAfter(movedToB, func(in *Input) {
		in.Firewall.Status, in.Firewall.Spec.Paused = decideAfter().Status, true
	})
	NewWithT(t).Expect(paused.Status.Conditions).To(And(HaveLen(2), HaveEach(HaveField("Reason", "Paused"))))
}

func TestAnAttachmentStaysOnRecordUntilNoCallCanShow(t *testing.T) {
	g := NewWithT(t)
	d := decideAfter(movedToB)
	status := Intend(d.Status, d.Steps, now)
	g.Expect(status.Nodes).To(HaveEach(HaveField("AttachedAt", Not(BeNil()))))
	g.Expect(status.SentAt).To(BeNil())

	after := func(wait time.Duration) []v1alpha1.FirewallNode {
		return decideAfter(unbound, on("a", "sg-0"), func(in *Input) {
			in.Firewall.Status, in.Cloud.At = status, now.Add(wait)
		}).Status.Nodes
	}
	g.Expect(after(time.Second)).To(ConsistOf(And(HaveField("Name", "b"), HaveField("Leaving", true))))
	g.Expect(after(time.Minute)).To(BeEmpty())
}

func TestTheRecordOfAnAttachmentFollowsItsInterface(t *testing.T) {
	departed := func(in *Input) { in.Cloud.Departed = sets.New("eni-x") }
	for name, c := range map[string]struct {
		given []edit
		// node is empty if the record is dropped.
		node string
	}{
		"moved":                            {[]edit{secondaryOn("i-b")}, "b"},
		"moved with its address":           {[]edit{secondaryOn("i-b"), addressOnX}, "b"},
		"moved with it to Karpenter":       {[]edit{secondaryOn("i-b"), addressOnX, karpenterHasB}, "b"},
		"moved without it to Karpenter":    {[]edit{secondaryOn("i-b"), karpenterHasB}, "b"},
		"detached":                         {[]edit{secondaryOn("")}, "a"},
		"gone from its instance, unlisted": {[]edit{recordedSecondary, departed}, "a"},
		"gone from the listing":            {[]edit{recordedSecondary}, ""},
	} {
		var node string
		for _, entry := range decideAfter(c.given...).Status.Nodes {
			if entry.InterfaceID == "eni-x" && entry.AttachedAt != nil {
				node = entry.Name
			}
		}
		NewWithT(t).Expect(node).To(Equal(c.node), name)
	}
}

func TestADetachedInterfaceIsReadBackByAListing(t *testing.T) {
	d := decideAfter(secondaryOn(""), func(in *Input) { in.Cloud.Interfaces[""][0].Settling = []string{"sg-1"} })
	NewWithT(t).Expect(d.Reads).To(Equal(Reads{Listing: true}))
}

func TestAFailureDelaysOnlyItsOwnStep(t *testing.T) {
	g, delays, intervals := NewWithT(t), Delays{}, timing.Default()
	steps := decideAfter(movedToB).Steps
	full := inventory.Result{Err: &provider.Error{Kind: provider.Quota, Message: "full"}}
	delays.Record(steps[0], full, now, intervals)
	delays.Record(steps[0], full, now, intervals)
	g.Expect(delays.Until(steps[0])).To(Equal(now.Add(2 * intervals.SlowRetry)))
	g.Expect(delays.Priority(steps[0])).To(Equal(inventory.Retrial))
	g.Expect(delays.Until(steps[1])).To(BeZero())
	g.Expect(delays.Priority(steps[1])).To(Equal(inventory.Urgent))

	problem := decideAfter(movedToB, func(in *Input) { in.Delays = delays }).Problem
	g.Expect(problem.Reason).To(Equal(v1alpha1.ReasonGroupLimitExceeded))
	g.Expect(problem.Message).To(MatchRegexp("attaching sg-1 to node b: .*full; raise the quota of groups on an"))
	delays.Keep(steps[1:])
	g.Expect(delays).To(BeEmpty())
}

func TestTheHistoryKeepsTheLatestChanges(t *testing.T) {
	steps := decideAfter(movedToB).Steps
	changes := append(slices.Repeat([]v1alpha1.FirewallChange{steps[0].Change(now)}, maxHistory), steps[1].Change(now))
	history := WithHistory(v1alpha1.ExternalIPFirewallStatus{}, changes).History
	NewWithT(t).Expect(history).To(Equal(changes[1:]))
}

func TestSelectionAndTargets(t *testing.T) {
	g, fw := NewWithT(t), atRest().Firewall
	fw.Spec.ExternalIPSelector.MatchLabels = map[string]string{v1alpha1.SelectorKeyName: "sip"}
	ip := &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: "x", Labels: fw.Spec.ExternalIPSelector.MatchLabels}}
	g.Expect(Concerns(fw, ip)).To(BeFalse(), "a label cannot claim another name")
	ip.Name, ip.Labels = "sip", nil
	g.Expect(Concerns(fw, ip)).To(BeTrue())
	g.Expect(OpenOn(fw, "i-a")).To(BeFalse(), "the status is of another generation")
	fw.Status.ObservedGeneration = fw.Generation
	g.Expect(OpenOn(fw, "i-a")).To(BeTrue())

	ip.Spec.AWS = &v1alpha1.AWSOptions{DeviceIndex: 1}
	ip.Status.Binding = &v1alpha1.Binding{InstanceID: "i-a", Phase: v1alpha1.BindingRefused}
	g.Expect(TargetsOf(ip, provider.Association{})).To(BeEmpty())
	ip.Status.Binding.Phase, ip.Status.Binding.Since = v1alpha1.BindingRequested, ago(0)
	g.Expect(TargetsOf(ip, provider.Association{})).To(ConsistOf(
		Target{InstanceID: "i-a", DeviceIndex: 1, Arriving: true}))
	ip.Status.InstanceID = "i-a"
	seen := provider.Association{InstanceID: "i-a", InterfaceID: "eni-a"}
	g.Expect(TargetsOf(ip, seen)).To(ConsistOf(
		Target{InstanceID: "i-a", InterfaceID: "eni-a", DeviceIndex: 1}))
}
