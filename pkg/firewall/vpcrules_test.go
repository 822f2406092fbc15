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
		progress  = func(endedAt time.Time, kind provider.Kind) edit {
			return vpcRule(func(r *rule) {
				r.Progress = provider.Progress{Operation: provider.OpEditGroup, EndedAt: endedAt}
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
		"an edit adds first": {[]edit{otherPort}, "CreateVPCRule 10.0.0.1/32", "PortsPending", 0},
		"but keeps no IP that has lost its address": {
			[]edit{otherPort, toB}, "CreateVPCRule 10.0.0.2/32; DeleteVPCRule 10.0.0.1/32", "PortsPending", 0},
		"a change by hand": {
			[]edit{vpcRule(func(r *rule) { r.Altered = true })}, "UpdateVPCRule 10.0.0.1/32", "PortsPending", 0},
		"a lost description": {
			[]edit{vpcRule(func(r *rule) { r.Tags = nil })}, "UpdateVPCRule 10.0.0.1/32", "PortsPending", 1},
		"another cluster's rule":   {[]edit{unbound, func(in *Input) { in.ClusterID = "green" }}, "", "PortsOpen", 0},
		"a running operation":      {[]edit{toB, progress(time.Time{}, "")}, "", "PortsPending", 0},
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
