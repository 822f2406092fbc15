package firewall

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// other adds the firewall whose group is "sg-" and its name. Names before rtp count as older. If fullWith is not zero,
// node a has refused the group.
func other(name string, fullWith int32, changes ...func(*v1alpha1.ExternalIPFirewall)) edit {
	return func(in *Input) {
		fw := &v1alpha1.ExternalIPFirewall{ObjectMeta: metav1.ObjectMeta{Name: name}}
		fw.Status.GroupID = "sg-" + name
		fw.Status.Nodes = []v1alpha1.FirewallNode{{InterfaceID: "eni-a", FullWith: fullWith}}
		for _, change := range changes {
			change(fw)
		}
		in.Others = append(in.Others, fw)
	}
}

func TestTheOldestFirewallsGetTheRoom(t *testing.T) {
	const full, open = v1alpha1.ReasonGroupLimitExceeded, v1alpha1.ReasonPortsOpen
	paused := func(fw *v1alpha1.ExternalIPFirewall) { fw.Spec.Paused = true }
	for name, c := range map[string]struct {
		given    []edit
		reason   v1alpha1.Reason
		action   v1alpha1.FirewallAction
		fullWith int32
	}{
		"gives way to an older one":  {given: []edit{other("old", 2)}, reason: full, action: "Detach"},
		"not to a younger one":       {given: []edit{other("young", 2)}, reason: open},
		"nor to a paused one":        {given: []edit{other("old", 2, paused)}, reason: open},
		"nor when there is room now": {given: []edit{other("old", 3)}, reason: open},
		"nor when that one has it":   {given: []edit{other("old", 3), on("a", "sg-0", "sg-1", "sg-old")}, reason: open},
		"nor under Karpenter":        {given: []edit{other("old", 2), karpenter}, reason: open},
		"the youngest goes first": {
			given: []edit{other("old", 3), other("young", 0), on("a", "sg-0", "sg-1", "sg-young")}, reason: open},
		"unless that is paused": {
			given:  []edit{other("old", 3), other("young", 0, paused), on("a", "sg-0", "sg-1", "sg-young")},
			reason: full, action: "Detach"},
		"leaves the room alone": {given: []edit{other("old", 2), on("a", "sg-0")}, reason: full},
		"asks for room": {
			given: []edit{on("a", "sg-0", "sg-x"), refused(provider.Quota)}, reason: full, action: "Attach",
			fullWith: 2},
		"not after another refusal": {given: []edit{on("a", "sg-0"), refused(provider.Quota), refused(provider.Denied)},
			reason: v1alpha1.ReasonPermissionDenied, action: "Attach"},
		"nor again if room did not help": {given: []edit{
			on("a", "sg-0", "sg-x"), refused(provider.Quota), on("a", "sg-0"), refused(provider.Quota),
			on("a", "sg-0", "sg-x"), refused(provider.Quota),
		}, reason: full, action: "Attach"},
	} {
		t.Run(name, func(t *testing.T) {
			g, d := NewWithT(t), decideAfter(c.given...)
			var action v1alpha1.FirewallAction
			for _, step := range d.Steps {
				action += step.Action
			}
			g.Expect(d.Problem.Reason).To(Equal(c.reason))
			g.Expect(action).To(Equal(c.action))
			g.Expect(d.Status.Nodes).To(ConsistOf(And(
				HaveField("FullWith", c.fullWith), HaveField("Open", c.reason == open))))
		})
	}
}

func TestAStepIsTriedAtOnceWhenItHasMoreRoom(t *testing.T) {
	g, in := NewWithT(t), atRest()
	on("a", "sg-0", "sg-x")(in)
	refused(provider.Quota)(in)
	g.Expect(in.Delays.Until(Decide(*in).Steps[0])).To(BeTemporally(">", now))
	on("a", "sg-0")(in)
	g.Expect(in.Delays.Until(Decide(*in).Steps[0])).To(BeZero())
}
