package firewall

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// A pool passes its members on, so a member's name says nothing of whose ports are opened. A firewall that selects one
// by name keeps to the use that it had at first.

// SelectsByName reports whether a firewall's selector lists the name of an ExternalIP.
func SelectsByName(fw *v1alpha1.ExternalIPFirewall, name string) bool {
	selector := &fw.Spec.ExternalIPSelector
	return selector.MatchLabels[v1alpha1.SelectorKeyName] == name ||
		slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
			return r.Key == v1alpha1.SelectorKeyName && r.Operator == metav1.LabelSelectorOpIn &&
				slices.Contains(r.Values, name)
		})
}

// useOf returns what a member serves or is kept for. inUse is false for a free one, and for what is no member.
func useOf(ip *v1alpha1.ExternalIP) (use v1alpha1.NamedMember, inUse bool) {
	if claim := ip.LastClaim(); claim.Name != "" {
		return v1alpha1.NamedMember{Name: ip.Name, Claim: claim.String()}, true
	}
	return v1alpha1.NamedMember{Name: ip.Name}, ip.Pool() != "" && ip.Spec.NodeName != ""
}

func firstUse(status *v1alpha1.ExternalIPFirewallStatus, name string) (v1alpha1.NamedMember, bool) {
	for _, first := range status.NamedMembers {
		if first.Name == name {
			return first, true
		}
	}
	return v1alpha1.NamedMember{}, false
}

// Reassigned reports whether a firewall selects a member by name that now has another use than at first.
func Reassigned(fw *v1alpha1.ExternalIPFirewall, ip *v1alpha1.ExternalIP) bool {
	first, recorded := firstUse(&fw.Status, ip.Name)
	use, inUse := useOf(ip)
	return recorded && inUse && use != first && SelectsByName(fw, ip.Name)
}

// recordNamedMembers keeps a record for as long as the selector has the name, which a later member may get.
func (d *decider) recordNamedMembers() {
	d.Status.NamedMembers = slices.DeleteFunc(d.Status.NamedMembers, func(first v1alpha1.NamedMember) bool {
		return !SelectsByName(d.Firewall, first.Name)
	})
	for _, ip := range d.Named {
		_, recorded := firstUse(&d.Status, ip.Name)
		if use, inUse := useOf(ip); inUse && !recorded {
			d.Status.NamedMembers = append(d.Status.NamedMembers, use)
		}
	}
}

func (d *decider) noteReassigned() {
	for _, ip := range d.Named {
		if first, _ := firstUse(&d.Status, ip.Name); Reassigned(d.Firewall, ip) {
			cause := fmt.Sprintf("the ports are closed for %s, which is selected by name and no longer serves %s",
				ip.Name, describeUse(first))
			d.note(problems.Because(v1alpha1.ReasonMemberReassigned, cause).WithRemedy(selectInstead(first)))
		}
	}
}

// withAdviceOnNames adds to a success that a claim's member is selected by name.
func (d *decider) withAdviceOnNames(success problems.Problem) problems.Problem {
	for _, first := range d.Status.NamedMembers {
		if first.Claim != "" {
			cause := fmt.Sprintf("%s, but %s is selected by name, which holds only while it serves %s",
				success.Cause(), first.Name, describeUse(first))
			return success.WithCause(cause).WithRemedy(selectInstead(first))
		}
	}
	return success
}

func describeUse(use v1alpha1.NamedMember) string {
	if use.Claim == "" {
		return "a node of its pool"
	}
	return "claim " + use.Claim
}

func selectInstead(use v1alpha1.NamedMember) string {
	namespace, name, claimed := strings.Cut(use.Claim, "/")
	if !claimed {
		return "select the label " + v1alpha1.LabelPool + " instead"
	}
	return fmt.Sprintf("select the labels %s=%s and %s=%s instead",
		v1alpha1.LabelClaimNamespace, namespace, v1alpha1.LabelClaimName, name)
}
