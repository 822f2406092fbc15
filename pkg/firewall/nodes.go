package firewall

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
)

// syncNodes puts the group where the selected addresses are, and takes it off where they are not. complete means that
// it has every rule.
func (d *decider) syncNodes(group inventory.GroupObservation, complete bool) {
	attachedAt := map[string]*metav1.MicroTime{}
	for _, entry := range d.Status.Nodes {
		attachedAt[entry.InterfaceID] = entry.AttachedAt
	}
	var (
		entries []v1alpha1.FirewallNode
		open    = map[string]bool{}
		// kept has the interfaces that hold an address, and the instances where it is not known which one does.
		kept = map[string]bool{}
	)
	waiting := d.olderWaiting()
	for _, target := range d.Targets {
		entry, onInterface := d.serve(target, group, attachedAt, waiting)
		entry.Open = onInterface && complete
		if entry.Open && !target.Arriving && entry.Name != "" && d.reachesPod(target, group.ID) {
			open[entry.InstanceID] = true
		}
		key := cmp.Or(entry.InterfaceID, entry.InstanceID)
		if !kept[key] && (entry.Name != "" || entry.AttachedAt != nil) {
			entries = append(entries, entry)
		}
		kept[key] = true
	}
	if d.ownsGroup() {
		entries = append(entries, d.leave(group, kept)...)
	}
	slices.SortFunc(entries, func(a, b v1alpha1.FirewallNode) int {
		return cmp.Or(cmp.Compare(a.InstanceID, b.InstanceID), cmp.Compare(a.InterfaceID, b.InterfaceID))
	})
	d.Status.Nodes, d.Status.NodeCount = entries, int32(len(open)) //nolint:gosec // A count of nodes fits.
}

// reachesPod reports whether the group is also on the interface with the pod's IP, if the address is on one, and says
// so if it is not.
func (d *decider) reachesPod(target Target, groupID string) bool {
	hasGroup := func(instance string) bool {
		nic, _ := d.interfaceOf(Target{InstanceID: instance, InterfaceID: target.PodInterfaceID})
		return nic.Has(groupID)
	}
	// A branch interface is attached to no instance.
	if target.PodInterfaceID == "" || hasGroup(target.InstanceID) || hasGroup("") {
		return true
	}
	d.note(problems.Because(v1alpha1.ReasonGroupNotAttached,
		"the pod's interface "+target.PodInterfaceID+" on node "+d.Nodes[target.InstanceID].Name+" lacks "+groupID+
			" until the VPC CNI copies it from the primary interface").
		WithRemedy("if that lasts for minutes, attach the group to that interface, and add it to the ENIConfig under " +
			"custom networking, or to the SecurityGroupPolicy of a pod that has one"))
	return false
}

// closeAll reports no port as open, and keeps the records of where the group was attached.
func (d *decider) closeAll() {
	d.Status.NodeCount = 0
	for i := range d.Status.Nodes {
		d.Status.Nodes[i].Open, d.Status.Nodes[i].FullWith = false, 0
	}
}

// serve returns a target's entry, and whether a read has shown the group on its interface.
func (d *decider) serve(
	target Target, group inventory.GroupObservation, attachedAt map[string]*metav1.MicroTime, waiting waiters,
) (entry v1alpha1.FirewallNode, onInterface bool) {
	node := d.Nodes[target.InstanceID]
	entry = v1alpha1.FirewallNode{Name: node.Name, InstanceID: target.InstanceID}
	nic, found := d.interfaceOf(target)
	if !found {
		d.findInterface(target, node)
		return entry, false
	}
	ours := d.ownsGroup() && !node.Karpenter
	entry.InterfaceID = nic.ID
	if ours || nic.DeviceIndex != 0 { // A secondary interface may have got the group on another node.
		entry.AttachedAt = attachedAt[nic.ID]
	}
	if node.Name == "" { // Without its Node, nothing says whether the instance's groups may be changed.
		return entry, nic.Has(group.ID)
	}
	older := waiting.firstAt(nic)
	switch {
	case slices.Contains(nic.Settling, group.ID):
		d.awaitInterface(nic)
		return entry, false
	case nic.Has(group.ID) && ours && d.mustMakeRoom(nic, older):
		d.note(older.hasPrecedenceOn(node))
		d.want(d.interfaceStep(v1alpha1.FirewallDetach, group, nic))
		return entry, false
	case nic.Has(group.ID):
		if ours && entry.AttachedAt == nil {
			entry.AttachedAt = new(metav1.NewMicroTime(d.Now))
		}
	case d.ownsGroup() && !safeToAttach(group.Group): // Nor is the user told to attach it yet.
		d.pending("preparing the rules of " + group.ID)
	case !ours || len(nic.GroupIDs) == 0:
		d.note(notAttached(node, group.ID, d.ownsGroup()))
	case nic.TagForSoleGroup != "" && len(nic.GroupIDs) == 1 && !d.Firewall.Spec.AttachBesideUntaggedGroup:
		d.note(problems.Because(v1alpha1.ReasonGroupNotAttached,
			"node "+node.Name+" lacks "+group.ID+", and the operator does not attach it because the AWS Load "+
				"Balancer Controller could then not tell which of the node's groups to change").
			WithRemedy("tag " + nic.GroupIDs[0] + " with " + nic.TagForSoleGroup + "=shared, " +
				"or set spec.attachBesideUntaggedGroup if the cluster does not run that controller"))
	case group.Network != "" && nic.Network != group.Network:
		d.note(problems.Because(v1alpha1.ReasonGroupNotAttached,
			"node "+node.Name+" is in "+nic.Network+", so it cannot have "+group.ID+", which is in "+group.Network).
			WithRemedy("create one firewall for the addresses of each network"))
	case older.firewall != nil:
		d.note(older.hasPrecedenceOn(node))
	default:
		attach := d.interfaceStep(v1alpha1.FirewallAttach, group, nic)
		attach.Occupancy = len(nic.GroupIDs)
		d.want(attach)
		if last := d.Delays[attach.Key()]; d.Delays.lacksRoom(attach) && !last.roomDidNotHelp {
			entry.FullWith = int32(last.fullWith) //nolint:gosec // A count of groups fits.
		}
	}
	return entry, nic.Has(group.ID)
}

func (d *decider) interfaceOf(target Target) (inventory.InterfaceObservation, bool) {
	for _, nic := range d.Cloud.Interfaces[target.InstanceID] {
		byIndex := target.InterfaceID == "" && nic.DeviceIndex == target.DeviceIndex
		if nic.ID == target.InterfaceID || nic.ID == target.InstanceID || byIndex {
			return nic, true
		}
	}
	return inventory.InterfaceObservation{}, false
}

func (d *decider) findInterface(target Target, node Node) {
	unread := !d.Cloud.Read.Has(target.InstanceID)
	switch {
	case node.Name == "":
		// No port is to be opened there, but the group may have to leave another interface.
		if unread && d.attachedOn(target.InstanceID) {
			d.Reads.Instances = append(d.Reads.Instances, target.InstanceID)
		}
	case unread:
		d.Reads.Instances = append(d.Reads.Instances, target.InstanceID)
		d.pending("reading the groups of node " + node.Name)
	default:
		d.note(problems.Because(v1alpha1.ReasonInstanceNotFound,
			"the cloud does not show the interface of node "+node.Name+" on "+target.InstanceID).
			WithRemedy("delete the Node if its instance has ended"))
	}
}

// attachedOn reports whether the status records that we attached the group to an interface of an instance.
func (d *decider) attachedOn(instance string) bool {
	return slices.ContainsFunc(d.Status.Nodes, func(entry v1alpha1.FirewallNode) bool {
		return entry.InstanceID == instance && entry.AttachedAt != nil
	})
}

// awaitInterface asks for a read of an interface whose last write has yet to show.
func (d *decider) awaitInterface(nic inventory.InterfaceObservation) {
	if nic.InstanceID == "" {
		d.Reads.Listing = true
	} else {
		d.Reads.Instances = append(d.Reads.Instances, nic.InstanceID)
	}
	d.pending("waiting for the cloud to show the groups of " + cmp.Or(d.Nodes[nic.InstanceID].Name, nic.ID))
}

func notAttached(node Node, groupID string, ownGroup bool) problems.Problem {
	lacks := func(why, remedy string) problems.Problem {
		return problems.Because(v1alpha1.ReasonGroupNotAttached,
			"node "+node.Name+" lacks "+groupID+", and the operator does not attach it because "+why).
			WithRemedy(remedy)
	}
	switch {
	case node.Karpenter:
		return lacks("Karpenter would then replace the node",
			"add {id: "+groupID+"} to securityGroupSelectorTerms in its EC2NodeClass")
	case !ownGroup:
		return lacks("it is an existingGroup", "attach the group to the node, and add it to the node's launch template")
	}
	return lacks("the node has no other group, so all its other ports would close",
		"attach a group that allows the node's other traffic")
}

// leave detaches the group from the interfaces that hold no selected address, and returns their entries. Those are
// the ones on record, wherever they are now, and any node's primary interface. It leaves the VPC CNI's copies to the
// CNI, and an instance that is no node yet to whoever launched it with the group.
func (d *decider) leave(group inventory.GroupObservation, kept map[string]bool) (entries []v1alpha1.FirewallNode) {
	candidates := map[string]v1alpha1.FirewallNode{}
	for _, nic := range d.interfacesIn(group.ID) {
		node := d.Nodes[nic.InstanceID]
		if nic.DeviceIndex == 0 && node.Name != "" && (!node.AwaitsObject || d.deleting) {
			candidates[nic.ID] = v1alpha1.FirewallNode{InstanceID: nic.InstanceID, InterfaceID: nic.ID}
		}
	}
	for _, entry := range d.Status.Nodes {
		if entry.AttachedAt != nil {
			candidates[entry.InterfaceID] = entry
		}
	}
	interfaces := d.interfacesOf(candidates)
	for _, id := range slices.Sorted(maps.Keys(candidates)) {
		entry, nic := candidates[id], interfaces[id]
		if nic.InstanceID != "" && nic.InstanceID != entry.InstanceID {
			entry.InstanceID, entry.Name = nic.InstanceID, ""
		}
		// Karpenter gives a primary interface its groups, whatever is on record.
		node := d.Nodes[nic.InstanceID]
		if kept[id] || node.Karpenter && nic.DeviceIndex == 0 {
			continue
		}
		entry.Name, entry.Leaving = cmp.Or(node.Name, entry.Name), !kept[nic.InstanceID]
		entry.Open, entry.FullWith = false, 0
		if !entry.Leaving { // The instance holds an address, on an interface that is not known yet.
			entries = append(entries, entry)
			continue
		}
		switch {
		case slices.Contains(nic.Settling, group.ID):
			d.awaitInterface(nic)
		case nic.Has(group.ID) && node.Karpenter:
			d.note(notDetached(node, group.ID, id))
		case nic.Has(group.ID):
			d.want(d.interfaceStep(v1alpha1.FirewallDetach, group, nic))
		case !d.Cloud.Departed.Has(id) && d.Cloud.At.After(entry.AttachedAt.Add(d.lateCall())):
			continue // No call to attach it can show any more.
		}
		entries = append(entries, entry)
	}
	return entries
}

func notDetached(node Node, groupID, interfaceID string) problems.Problem {
	return problems.Because(v1alpha1.ReasonGroupInUse,
		groupID+" is on "+interfaceID+", which holds no selected address, and the operator does not detach it "+
			"because Karpenter manages its node "+node.Name).
		WithRemedy("remove the group from that interface")
}

// interfacesOf returns what the cloud shows of the entries' interfaces. Both go by the interface's id.
func (d *decider) interfacesOf(entries map[string]v1alpha1.FirewallNode) map[string]inventory.InterfaceObservation {
	byID := map[string]inventory.InterfaceObservation{}
	for _, interfaces := range d.Cloud.Interfaces {
		for _, nic := range interfaces {
			if _, wanted := entries[nic.ID]; wanted {
				byID[nic.ID] = nic
			}
		}
	}
	return byID
}

// interfacesIn returns the interfaces that have a group, in a fixed order.
func (d *decider) interfacesIn(groupID string) (found []inventory.InterfaceObservation) {
	for _, interfaces := range d.Cloud.Interfaces {
		for _, nic := range interfaces {
			if nic.Has(groupID) {
				found = append(found, nic)
			}
		}
	}
	slices.SortFunc(found, func(a, b inventory.InterfaceObservation) int {
		return cmp.Or(cmp.Compare(a.InstanceID, b.InstanceID), cmp.Compare(a.ID, b.ID))
	})
	return found
}

func (d *decider) interfaceStep(
	action v1alpha1.FirewallAction, group inventory.GroupObservation, nic inventory.InterfaceObservation,
) Step {
	step := groupStep(action, group.Group)
	step.InterfaceID, step.InstanceID, step.Node = nic.ID, nic.InstanceID, d.Nodes[nic.InstanceID].Name
	return step
}
