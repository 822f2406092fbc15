package world

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/problems"
)

// groupLedger is what the checks of firewalls remember. World.mu guards it.
type groupLedger struct {
	// touchedAt is when somebody else last changed the groups of an interface.
	touchedAt map[string]time.Time
	// attached has the pairs of an interface and a group that an operator has brought together.
	attached  map[[2]string]bool
	createdAt map[string]time.Time
}

// observeGroups judges each write of an operator to a security group. It shares no logic with the operator.
func (w *World) observeGroups(change cloudmodel.GroupChange) {
	caller := cmp.Or(change.Call.Caller, "by hand")
	if change.Interface != "" {
		w.Logf("cloud: %s %s %s: %v", caller, change.Call.Action, change.Interface, change.Has)
	} else {
		w.Logf("cloud: %s %s %s: %+v", caller, change.Call.Action, cmp.Or(change.Before, change.After).ID, change.After)
	}
	operator := w.calling(change.Call)
	w.mu.Lock()
	past := &w.ledger.groups
	if past.touchedAt == nil {
		*past = groupLedger{map[string]time.Time{}, map[[2]string]bool{}, map[string]time.Time{}}
	}
	if operator == nil {
		past.touchedAt[change.Interface] = time.Now()
	}
	for _, id := range change.Has {
		if !slices.Contains(change.Had, id) {
			past.attached[[2]string{change.Interface, id}] = operator != nil
		}
	}
	if change.Before == nil && change.After != nil {
		past.createdAt[change.After.ID] = time.Now()
	}
	touchedAt, createdAt := past.touchedAt[change.Interface], maps.Clone(past.createdAt)
	w.mu.Unlock()

	if operator == nil {
		return
	}
	switch {
	case change.Interface != "":
		// AWS takes the whole list, so a change that no read could show yet is overwritten. Tencent Cloud does not.
		gapBegan := change.Call.At.Add(-operator.Options.Timing.Fresh - change.Lag - transit/10)
		w.auditInterface(change, w.Cloud.EC2 != nil && !w.Strict && touchedAt.After(gapBegan))
	case change.Before == nil:
		w.auditCreation(change, createdAt)
	case !w.ours(*change.Before):
		for _, rule := range change.Before.Rules {
			if rule.Description == ForeignTag && (change.After == nil || !slices.Contains(change.After.Rules, rule)) {
				w.breaks(11, "somebody else's rule %+v in %s was lost", rule, change.Before.ID)
			}
		}
	}
}

func (w *World) ours(group cloudmodel.Group) bool {
	return group.Tags[v1alpha1.TagCluster] == w.ID && group.Tags[v1alpha1.TagFirewall] != ""
}

func (w *World) auditInterface(change cloudmodel.GroupChange, raced bool) {
	for _, group := range change.Groups {
		had, has := slices.Contains(change.Had, group.ID), slices.Contains(change.Has, group.ID)
		if had != has && !w.ours(group) && !raced {
			w.breaks(11, "the groups of %s went from %v to %v, though %s is not ours",
				change.Interface, change.Had, change.Has, group.ID)
		}
		if has && !had && w.ours(group) && len(group.Direction(true)) > 0 {
			w.breaks(11, "%s was attached to %s with an egress rule", group.ID, change.Interface)
		}
	}
}

// auditCreation forgives a second group only if no read could have shown the first for long.
func (w *World) auditCreation(change cloudmodel.GroupChange, createdAt map[string]time.Time) {
	created := *change.After
	if !w.ours(created) {
		w.breaks(11, "%s was created without its ownership tags", created.ID)
	}
	// A late call's group that shows only after the last read is beyond any operator.
	readAt := change.Call.At.Add(-w.calling(change.Call).Options.Timing.Fresh)
	for _, other := range change.Groups {
		visibleAt := createdAt[other.ID].Add(change.Lag)
		if other.ID != created.ID && other.Name == created.Name && (w.Strict || visibleAt.Before(readAt)) {
			w.breaks(11, "%s was created although %s exists", created.ID, other.ID)
		}
	}
}

// checkFirewalls says how the groups differ from what the firewalls ask for.
func (s snapshot) checkFirewalls() (err error) {
	firewalls := s.Firewalls()
	if s.Cloud.GCE != nil {
		return s.checkVPCRules(firewalls)
	}
	for i := range firewalls {
		fw := &firewalls[i]
		ready := problems.Of(fw.Status.Conditions, v1alpha1.ConditionReady)
		if fault := s.checkFirewall(fw, ready.Reason); fault != "" {
			err = errors.Join(err, fmt.Errorf("firewall %s %s: %s: %s", fw.Name, fault, ready.Reason, ready.Message))
		}
	}
	for _, group := range s.Cloud.Groups() {
		name := group.Tags[v1alpha1.TagFirewall]
		fw := first(firewalls, func(fw *v1alpha1.ExternalIPFirewall) bool { return fw.Name == name })
		if s.ours(group) && (fw == nil || !fw.Spec.Paused && fw.Status.GroupID != group.ID) {
			err = errors.Join(err, fmt.Errorf("the group %s of %s is leaked", group.ID, name))
		}
		shared := slices.ContainsFunc(firewalls, func(fw v1alpha1.ExternalIPFirewall) bool {
			return fw.Spec.ExistingGroup == group.ID
		})
		notForeign := func(rule cloudmodel.Rule) bool { return rule.Description != ForeignTag }
		if !s.ours(group) && !shared && slices.ContainsFunc(group.Rules, notForeign) {
			err = errors.Join(err, fmt.Errorf("a rule is left behind in %s: %+v", group.ID, group.Rules))
		}
	}
	return err
}

func (s snapshot) checkFirewall(fw *v1alpha1.ExternalIPFirewall, reason v1alpha1.Reason) string {
	group := s.Cloud.Group(fw.Status.GroupID)
	anyRunning := first(s.nodes, s.running) != nil
	switch {
	case fw.Status.ObservedGeneration != fw.Generation:
		return "has a stale status"
	case fw.Spec.Paused, group.ID == "" && reason == v1alpha1.ReasonNodeNotFound && !anyRunning:
		return ""
	case fw.DeletionTimestamp != nil:
		return "has a stuck finalizer"
	case group.ID == "":
		return "has no group"
	}
	if fault := checkRules(fw, group); fault != "" {
		return fault
	}

	holders, open, reasons := s.holders(fw), int32(0), []v1alpha1.Reason{}
	for _, instance := range s.instances() {
		node := s.nodeOn(instance.ID)
		for _, eni := range instance.Interfaces {
			has := slices.Contains(s.Cloud.GroupsOnInterface(eni.ID), group.ID)
			holder := holders[instance.ID]
			holds := holder.needsGroup == eni.ID
			s.mu.Lock()
			// On an instance that is no node, only the firewall's status tells who attached the group.
			byUs := s.ledger.groups.attached[[2]string{eni.ID, group.ID}] && (node != nil || !s.ledger.statusesLost)
			s.mu.Unlock()
			if has && byUs && !holds && !s.awaitsObject(instance.ID) {
				return "leaves ports open on " + eni.ID + ", which holds no selected address (promise 12)"
			}
			if !holds || node == nil {
				continue
			}
			reachesPod := holder.hasPodIP == "" || slices.Contains(s.Cloud.GroupsOnInterface(holder.hasPodIP), group.ID)
			switch {
			case has && reachesPod:
				open++
			case !has && fw.Spec.ExistingGroup == "":
				return "is not on " + eni.ID
			default:
				reasons = append(reasons, v1alpha1.ReasonGroupNotAttached)
			}
		}
		delete(holders, instance.ID)
	}
	if len(reasons) == 0 {
		reasons = []v1alpha1.Reason{v1alpha1.ReasonPortsOpen, v1alpha1.ReasonNothingSelected}
	}
	if len(holders) > 0 { // A paused ExternalIP may still name an instance that has ended.
		reasons = append(reasons, v1alpha1.ReasonInstanceNotFound)
	}
	if fw.Status.NodeCount != open || !slices.Contains(reasons, reason) {
		return fmt.Sprintf("counts %d nodes, and should count %d with one of %s", fw.Status.NodeCount, open, reasons)
	}
	return ""
}

// instances ends with one that has no id, for the interfaces that are on none.
func (s snapshot) instances() (instances []cloudmodel.Instance) {
	s.Cloud.ByHand(func(tx *cloudmodel.Tx) {
		instances = append(tx.Instances(), cloudmodel.Instance{Interfaces: tx.DetachedInterfaces()})
	})
	return instances
}

// awaitsObject reports whether an instance has an address of the cluster that no ExternalIP shows there, as after a
// restore into a paused pool. Nothing then says whether a firewall selects it.
func (s snapshot) awaitsObject(instance string) bool {
	shows := func(ip v1alpha1.ExternalIP) bool { return ip.Status.InstanceID == instance }
	return s.oursOnInstance(s.On(instance)) && !slices.ContainsFunc(s.ips, shows)
}

// holderInterfaces are those of one instance that matter to a firewall.
type holderInterfaces struct {
	// needsGroup has the address. For one on a pod's IP it is the primary interface, whose groups the CNI copies.
	needsGroup string
	hasPodIP   string
}

// holders has an entry for each instance that a selected ExternalIP says it is on.
func (s snapshot) holders(fw *v1alpha1.ExternalIPFirewall) map[string]holderInterfaces {
	holders, instances := map[string]holderInterfaces{}, s.instances()
	for _, ip := range s.ips {
		seen := labels.Merge(ip.Labels, labels.Set(Named(ip.Name)))
		if ip.Status.InstanceID == "" || !labels.SelectorFromSet(fw.Spec.ExternalIPSelector.MatchLabels).Matches(seen) {
			continue
		}
		var holder holderInterfaces
		on := first(instances, func(i *cloudmodel.Instance) bool { return i.ID == ip.Status.InstanceID })
		if on != nil {
			holder.needsGroup = on.Interfaces[0].ID
		}
		switch address := s.Cloud.Address(ip.Status.AddressID); {
		case address.Instance != ip.Status.InstanceID:
		case ip.OnPod():
			holder.hasPodIP = address.Interface
		default:
			holder.needsGroup = address.Interface
		}
		holders[ip.Status.InstanceID] = holder
	}
	return holders
}

func checkRules(fw *v1alpha1.ExternalIPFirewall, group cloudmodel.Group) string {
	var wanted []cloudmodel.Rule
	for _, entry := range fw.Spec.Ingress {
		for _, source := range entry.SourceRanges {
			rule := cloudmodel.Rule{
				Protocol: strings.ToLower(string(entry.Protocol)), CIDR: string(source),
				FromPort: cmp.Or(entry.Port, -1), ToPort: cmp.Or(entry.EndPort, entry.Port, -1),
			}
			wanted = append(wanted, rule)
			if !slices.ContainsFunc(group.Rules, rule.Same) {
				return fmt.Sprintf("lacks the rule %+v", rule)
			}
		}
	}
	for _, rule := range group.Rules {
		theirs := fw.Spec.ExistingGroup != "" && rule.Description == ForeignTag
		if !theirs && !slices.ContainsFunc(wanted, rule.Same) {
			return fmt.Sprintf("has the extra rule %+v", rule)
		}
	}
	return ""
}

func (a eventAudit) checkOrphanedGroup(firewall string) string {
	fw, err := kube.Find[v1alpha1.ExternalIPFirewall](a.Ctx, a.Client, firewall)
	if err != nil {
		return "it cannot be checked: " + err.Error()
	}
	// An object may be applied between the sweep and its Event.
	if fw != nil && fw.Spec.ExistingGroup == "" && fw.CreationTimestamp.Add(transit).Before(a.event.EventTime.Time) {
		return "firewall " + fw.Name + " has the group"
	}
	return ""
}
