package firewall

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

func holder(node, privateIP, network string) Target {
	return Target{InstanceID: "i-" + node, InterfaceID: "eni-" + node, PrivateIP: privateIP, Network: network}
}

// withVPCRules is atRest in a cloud that has one VPC rule in place of the group.
func withVPCRules() *Input {
	in := atRest()
	in.VPCRules, in.Targets = true, []Target{holder("a", "10.0.0.1", "vpc-1")}
	in.Firewall.Status = v1alpha1.ExternalIPFirewallStatus{}
	clear(in.Cloud.Groups)
	rule := Decide(*in).Steps[0].Group
	in.Cloud.Groups[rule.ID] = inventory.GroupObservation{Group: rule, Exists: true, Listed: true}
	return in
}

func vpcRule(change func(*inventory.GroupObservation)) edit {
	return func(in *Input) {
		name := slices.Collect(maps.Keys(in.Cloud.Groups))[0]
		rule := in.Cloud.Groups[name]
		change(&rule)
		in.Cloud.Groups[name] = rule
	}
}

func TestVPCRules(t *testing.T) {
	type rule = inventory.GroupObservation
	var (
		toB       = func(in *Input) { in.Targets = []Target{holder("b", "10.0.0.2", "vpc-1")} }
		otherPort = func(in *Input) { in.Firewall.Spec.Ingress[0].Port = 6000 }
		narrowed  = func(in *Input) { in.Firewall.Spec.Ingress[0].SourceRanges = []v1alpha1.CIDR{"10.0.0.0/8"} }
		// oneForEachPort gives the rule a name of the kind that it had when no rule had two ports.
		oneForEachPort = func(in *Input) {
			old := slices.Collect(maps.Values(in.Cloud.Groups))[0]
			old.ID += "0"
			in.Cloud.Groups = map[string]rule{old.ID: old}
		}
		progress = func(endedAt time.Time, kind provider.Kind) edit {
			return vpcRule(func(r *rule) {
				r.Progress = provider.Progress{Operation: provider.OpEditGroup, BeganAt: now, EndedAt: endedAt}
				if kind != "" {
					r.Progress.Err = &provider.Error{Kind: kind}
				}
			})
		}
	)
	for name, test := range map[string]struct {
		edits  []edit
		steps  string
		reason v1alpha1.Reason
		open   int32
	}{
		"at rest":               {nil, "", "PortsOpen", 1},
		"a move":                {[]edit{toB}, "UpdateVPCRule 10.0.0.2/32", "PortsPending", 0},
		"no holder, so no rule": {[]edit{unbound}, "DeleteVPCRule 10.0.0.1/32", "PortsPending", 0},
		"a holder that the cloud does not show": {
			[]edit{func(in *Input) { in.Targets[0].PrivateIP = "" }}, "DeleteVPCRule 10.0.0.1/32", "PortsPending", 0},
		"a holder whose object is still to be restored": {
			[]edit{unbound, func(in *Input) { in.AwaitingObject = []string{"10.0.0.1", "10.0.0.9"} }}, "",
			"PortsOpen", 0},
		"a holder that is no node": {
			[]edit{func(in *Input) { in.Targets = append(in.Targets, holder("bastion", "10.1.0.9", "vpc-2")) }}, "",
			"PortsOpen", 1},
		"a holder whose Node has gone": {[]edit{func(in *Input) { delete(in.Nodes, "i-a") }}, "", "PortsOpen", 0},
		"a second network": {
			[]edit{func(in *Input) { in.Targets = append(in.Targets, holder("b", "10.1.0.2", "vpc-2")) }},
			"CreateVPCRule 10.1.0.2/32", "PortsPending", 1},
		"another port":       {[]edit{otherPort}, "UpdateVPCRule 10.0.0.1/32", "PortsPending", 0},
		"an edit adds first": {[]edit{narrowed}, "CreateVPCRule 10.0.0.1/32", "PortsPending", 0},
		"unless the quota is full": {[]edit{narrowed, refused(provider.Quota)},
			"CreateVPCRule 10.0.0.1/32; DeleteVPCRule 10.0.0.1/32", "GroupLimitExceeded", 0},
		"an old rule stays until it is merged": {
			[]edit{oneForEachPort, refused(provider.Quota)}, "CreateVPCRule 10.0.0.1/32", "GroupLimitExceeded", 0},
		"and meanwhile loses only who has left": {
			[]edit{vpcRule(func(r *rule) { r.Destinations = []string{"10.0.0.1/32", "10.0.0.2/32"} }), oneForEachPort},
			"CreateVPCRule 10.0.0.1/32; UpdateVPCRule 10.0.0.1/32", "PortsPending", 0},
		"but keeps no IP that has lost its address": {
			[]edit{narrowed, toB}, "CreateVPCRule 10.0.0.2/32; DeleteVPCRule 10.0.0.1/32", "PortsPending", 0},
		"a change by hand": {
			[]edit{vpcRule(func(r *rule) { r.Altered = true })}, "UpdateVPCRule 10.0.0.1/32", "PortsPending", 0},
		"a lost description": {
			[]edit{vpcRule(func(r *rule) { r.Tags = nil })}, "UpdateVPCRule 10.0.0.1/32", "PortsPending", 1},
		"another cluster's rule": {[]edit{unbound, func(in *Input) { in.ClusterID = "green" }}, "", "PortsOpen", 0},
		"a running operation":    {[]edit{toB, progress(time.Time{}, "")}, "", "PortsPending", 0},
		"one that hangs": {
			[]edit{toB, progress(time.Time{}, ""), vpcRule(func(r *rule) { r.Progress.BeganAt = now.Add(-time.Hour) })},
			"", "Overdue", 0,
		},
		"one that has just failed": {[]edit{toB, progress(now, provider.Quota)}, "", "GroupLimitExceeded", 0},
		"its retry": {
			[]edit{toB, progress(now.Add(-time.Minute), provider.Denied)}, "UpdateVPCRule 10.0.0.2/32",
			"PermissionDenied", 0},
		"a deletion":    {[]edit{deleted}, "DeleteVPCRule 10.0.0.1/32", "Deleting", 0},
		"existingGroup": {[]edit{existing}, "", "InvalidSpec", 0},
	} {
		t.Run(name, func(t *testing.T) {
			g, in := NewWithT(t), withVPCRules()
			for _, apply := range test.edits {
				apply(in)
			}
			decision := Decide(*in)
			var steps []string
			for _, step := range decision.Steps {
				steps = append(steps, string(step.Action)+" "+strings.Join(step.Group.Destinations, ","))
			}
			g.Expect(strings.Join(steps, "; ")).To(Equal(test.steps))
			g.Expect(decision.Problem.Reason).To(Equal(test.reason))
			g.Expect(decision.Status.NodeCount).To(Equal(test.open))
			g.Expect(decision.Finalizer).To(BeTrue())
		})
	}
}

func TestTheNameOfAVPCRuleIsLegalForAnyFirewall(t *testing.T) {
	in := withVPCRules()
	in.Firewall.Name = strings.Repeat("1.", 31) + "x"
	NewWithT(t).Expect(Decide(*in).Steps[0].Group.Name).To(MatchRegexp(`^[a-z][-a-z0-9]{0,61}[a-z0-9]$`))
}

func TestPortsShareARuleAndStayOpenWhileTheyChangeRules(t *testing.T) {
	g, in := NewWithT(t), withVPCRules()
	takeSteps := func() (ports []int) {
		for _, step := range Decide(*in).Steps {
			in.Cloud.Groups[step.Group.ID] = inventory.GroupObservation{Group: step.Group, Exists: true, Listed: true}
			ports = append(ports, len(step.Group.Rules))
		}
		return ports
	}
	for port := range int32(29) {
		entry := in.Firewall.Spec.Ingress[0]
		entry.Port = 6000 + port
		in.Firewall.Spec.Ingress = append(in.Firewall.Spec.Ingress, entry)
	}
	g.Expect(takeSteps()).To(Equal([]int{30}))
	in.Targets = []Target{holder("b", "10.0.0.2", "vpc-1")}
	g.Expect(takeSteps()).To(Equal([]int{30}), "a move")

	in.Firewall.Spec.Ingress[0].SourceRanges = []v1alpha1.CIDR{"10.0.0.0/8"}
	g.Expect(takeSteps()).To(Equal([]int{1}), "the new rule comes first")
	g.Expect(takeSteps()).To(Equal([]int{29}))
	g.Expect(takeSteps()).To(BeEmpty())
}
