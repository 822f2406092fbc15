// Package firewall decides what to do for an ExternalIPFirewall. It has no client and no clock.
package firewall

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// Input is everything that a decision depends on.
type Input struct {
	Firewall    *v1alpha1.ExternalIPFirewall
	ClusterID   string
	DefaultTags map[string]string
	Timing      timing.Timing
	Now         time.Time

	// Selected counts the ExternalIPs that the selector matches, and Targets says where their addresses are.
	Selected int
	Targets  []Target
	// Named are those of the selected that the selector picks by name, including any that are Reassigned.
	Named []*v1alpha1.ExternalIP
	// Others are the installation's other firewalls, which may compete for the room on an interface.
	Others []*v1alpha1.ExternalIPFirewall
	// Nodes has an entry for each of Instances.
	Nodes map[string]Node
	// SomeInstances are those of any nodes. They tell the network of a group that has no target yet.
	SomeInstances []string

	// VPCRules means that the cloud has provider.VPCRules.
	VPCRules bool
	// WidensZeroRanges means that the cloud takes any source 0.0.0.0/N for 0.0.0.0/0.
	WidensZeroRanges bool
	// AwaitingObject has the private IPs that hold an address as Node.AwaitsObject describes. Only VPCRules needs it.
	AwaitingObject []string

	Cloud inventory.GroupView
	// ReadErr is why the last read of the cloud failed.
	ReadErr error
	// Obstacle, if set, keeps the firewall from being worked on at all.
	Obstacle problems.Problem
	Delays   Delays
	// Answered means that the cloud has answered every call since status.sentAt was set.
	Answered bool
	// Uninstalling means that the CRD is being deleted, which must close no port.
	Uninstalling bool
}

// Target is an interface that a selected address is on, or is about to be.
type Target struct {
	InstanceID string
	// InterfaceID is empty until the address is there. DeviceIndex picks the interface meanwhile.
	InterfaceID string
	DeviceIndex int32
	// PodInterfaceID is the interface with the pod's own IP that the address is on. The target is then the primary
	// interface, since the VPC CNI keeps rewriting the groups of the others to be the same as that one's.
	PodInterfaceID string
	// Arriving means that the address is not there yet.
	Arriving bool
	// PrivateIP and Network are the interface's. They are empty unless the cloud shows the address there.
	PrivateIP, Network string
}

// Node is what a firewall needs to know of a node.
type Node struct {
	Name string
	// Karpenter means that the node would be replaced if its groups changed.
	Karpenter bool
	// AwaitsObject means that it holds an address of this cluster which no ExternalIP shows there, as it does while
	// a backup is restored. Whether that address is selected is not known yet.
	AwaitsObject bool
}

// Decision is what to save, read and change.
type Decision struct {
	Status v1alpha1.ExternalIPFirewallStatus
	// Finalizer says whether the object should have ours.
	Finalizer bool
	// Problem is what the Ready condition says, or the Paused one.
	Problem problems.Problem
	Reads   Reads
	// Steps are independent of each other. Some may have to wait: see Delays.
	Steps []Step
	// Recheck is when time alone would change the decision.
	Recheck time.Time
}

// Reads are what a decision lacks.
type Reads struct {
	Listing   bool
	Groups    []string
	Instances []string
}

// Any reports whether there is something to read.
func (r Reads) Any() bool { return r.Listing || len(r.Groups)+len(r.Instances) > 0 }

// Step is one call to the cloud.
type Step struct {
	Action v1alpha1.FirewallAction
	// Group is the one to change as the decision saw it, or the one to create.
	Group provider.Group
	// Rules are those to add or remove, or the one that gets a new description.
	Rules []provider.Rule
	// InterfaceID and InstanceID say where to attach or detach.
	InterfaceID, InstanceID string
	// Node is the one that the interface is on, if any.
	Node string
	// Occupancy counts the groups on the interface, or the rules in the group, that the step adds to.
	Occupancy int
}

// Key is the same for each try at a step.
func (s Step) Key() string { return string(s.Action) + "/" + s.Group.ID + "/" + s.InterfaceID }

// Call returns what the inventory needs to carry out the step.
func (s Step) Call() inventory.Call {
	switch s.Action {
	case v1alpha1.FirewallCreateGroup:
		return inventory.CreateGroup(s.Group)
	case v1alpha1.FirewallDeleteGroup:
		return inventory.DeleteGroup{ID: s.Group.ID}
	case v1alpha1.FirewallAddRules:
		return inventory.AddRules{Group: s.Group, Rules: s.Rules}
	case v1alpha1.FirewallRemoveRules:
		return inventory.RemoveRules{Group: s.Group, Rules: s.Rules}
	case v1alpha1.FirewallDescribeRule:
		return inventory.DescribeRule{Group: s.Group, Rule: s.Rules[0]}
	case v1alpha1.FirewallAttach, v1alpha1.FirewallDetach:
		return inventory.SetAttachment{
			GroupID: s.Group.ID, InterfaceID: s.InterfaceID, InstanceID: s.InstanceID,
			Attached: s.Action == v1alpha1.FirewallAttach,
		}
	case v1alpha1.FirewallDeleteVPCRule:
		return inventory.DeleteVPCRule{Name: s.Group.ID}
	default:
		return inventory.SaveVPCRule{Rule: s.Group, Create: s.Action == v1alpha1.FirewallCreateVPCRule}
	}
}

// Instances returns those whose nodes matter to a decision: the targets, and those with an interface that has one of
// the firewall's groups or is on its record.
func (in Input) Instances() sets.Set[string] {
	instances, recorded, groups := sets.New[string](), sets.New[string](), GroupIDs(in.Firewall)
	for _, target := range in.Targets {
		instances.Insert(target.InstanceID)
	}
	for _, entry := range in.Firewall.Status.Nodes {
		recorded.Insert(entry.InterfaceID)
	}
	for id, group := range in.Cloud.Groups {
		if group.FirewallIn(in.ClusterID) == in.Firewall.Name {
			groups = append(groups, id)
		}
	}
	for instance, interfaces := range in.Cloud.Interfaces {
		for _, nic := range interfaces {
			if recorded.Has(nic.ID) || slices.ContainsFunc(groups, nic.Has) {
				instances.Insert(instance)
			}
		}
	}
	return instances.Delete("") // It stands for the interfaces that are on no instance.
}
