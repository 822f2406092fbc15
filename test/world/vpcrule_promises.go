package world

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/problems"
)

// checkVPCRules says how the VPC rules differ from what the firewalls ask for.
func (s snapshot) checkVPCRules(firewalls []v1alpha1.ExternalIPFirewall) (err error) {
	admitted := map[string]sets.Set[string]{}
	for _, rule := range s.Cloud.GCE.Rules() {
		if rule.Description == ForeignTag {
			continue
		}
		fw := first(firewalls, func(fw *v1alpha1.ExternalIPFirewall) bool {
			return strings.HasPrefix(rule.Name, fw.Status.GroupID+"-")
		})
		switch {
		case fw == nil:
			err = errors.Join(err, fmt.Errorf("the VPC rule %s is leaked", rule.Name))
		case fw.Spec.Paused:
			continue
		case rule.Disabled || len(rule.DestinationRanges) == 0:
			err = errors.Join(err, fmt.Errorf("the VPC rule %s is disabled, or names no destination", rule.Name))
		default:
			for _, allowed := range rule.Allowed {
				traffic := allowed.IPProtocol + " " + strings.Join(allowed.Ports, ",")
				admitted[fw.Name] = admitted[fw.Name].Union(flows(traffic, rule.SourceRanges, rule.DestinationRanges))
			}
		}
	}
	for i := range firewalls {
		if fault := s.checkVPCFirewall(&firewalls[i], admitted[firewalls[i].Name]); fault != "" {
			err = errors.Join(err, fmt.Errorf("firewall %s %s: %+v", firewalls[i].Name, fault, firewalls[i].Status))
		}
	}
	return err
}

func flows[S ~string](traffic string, sources []S, destinations []string) sets.Set[string] {
	all := sets.New[string]()
	for _, source := range sources {
		for _, destination := range destinations {
			all.Insert(fmt.Sprint(strings.TrimSpace(traffic), " from ", source, " to ", destination))
		}
	}
	return all
}

func (s snapshot) checkVPCFirewall(fw *v1alpha1.ExternalIPFirewall, admitted sets.Set[string]) string {
	reason := problems.Of(fw.Status.Conditions, v1alpha1.ConditionReady).Reason
	switch {
	case fw.Status.ObservedGeneration != fw.Generation:
		return "has a stale status"
	case fw.Spec.Paused, fw.Spec.ExistingGroup != "" && reason == v1alpha1.ReasonInvalidSpec &&
		fw.DeletionTimestamp == nil:
		return ""
	case fw.DeletionTimestamp != nil:
		return "has a stuck finalizer"
	case reason != v1alpha1.ReasonPortsOpen && reason != v1alpha1.ReasonNothingSelected:
		return "is not Ready"
	}
	var holders, undecided []string
	for _, address := range s.addresses {
		shown := false
		for _, ip := range s.ips {
			there := address.Instance != "" && ip.Status.InstanceID == address.Instance
			seen := labels.Merge(ip.Labels, labels.Set(Named(ip.Name)))
			selected := labels.SelectorFromSet(fw.Spec.ExternalIPSelector.MatchLabels).Matches(seen)
			shown = shown || there
			if !there || !selected || ip.Status.AddressID != address.ID {
				continue
			}
			// An instance that is no node keeps what it had as one.
			if s.nodeOn(address.Instance) != nil {
				holders = append(holders, address.PrivateIP+"/32")
			} else {
				undecided = append(undecided, address.PrivateIP+"/32")
			}
		}
		// One that is ours and has no object may be waiting for a restore.
		if !shown && s.oursOnInstance(address) {
			undecided = append(undecided, address.PrivateIP+"/32")
		}
	}
	wanted, tolerated := sets.New[string](), sets.New[string]()
	for _, entry := range fw.Spec.Ingress {
		traffic := strings.ToLower(string(entry.Protocol))
		if entry.Port != 0 {
			ports := fmt.Sprint(entry.Port, "-", cmp.Or(entry.EndPort, entry.Port))
			traffic += " " + strings.TrimSuffix(ports, fmt.Sprint("-", entry.Port))
		}
		wanted = wanted.Union(flows(traffic, entry.SourceRanges, holders))
		tolerated = tolerated.Union(flows(traffic, entry.SourceRanges, slices.Concat(holders, undecided)))
	}
	if !admitted.IsSuperset(wanted) || !tolerated.IsSuperset(admitted) {
		return fmt.Sprintf("lets in %q, and should let in %q (promise 12)", sets.List(admitted), sets.List(wanted))
	}
	return ""
}

func (s snapshot) oursOnInstance(address cloudmodel.Address) bool {
	return address.Instance != "" && address.Tags[v1alpha1.TagCluster] == s.ID
}
