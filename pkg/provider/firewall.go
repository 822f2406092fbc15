package provider

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// Firewalls is what SecurityGroups and VPCRules have in common. Neither method changes anything.
type Firewalls interface {
	// Groups returns the groups that match either part of the query, with their rules, or fails as a whole.
	Groups(ctx context.Context, query GroupQuery) ([]Group, error)
	// CheckFirewalls tests the permissions that firewalls need.
	CheckFirewalls(ctx context.Context, request CheckRequest) []Finding
}

// Attachments tells where security groups are attached. No method changes anything.
type Attachments interface {
	// ManagedByKarpenter reports whether Karpenter would replace the node if its groups changed, without a call.
	ManagedByKarpenter(node *corev1.Node) bool
	// InterfacesOf returns the interfaces of at most BatchSize instances.
	InterfacesOf(ctx context.Context, instanceIDs []string) ([]NetworkInterface, error)
	// InterfacesIn returns the interfaces that have any of the groups.
	InterfacesIn(ctx context.Context, groupIDs []string) ([]NetworkInterface, error)
}

// SecurityGroups are sets of rules that are attached to network interfaces.
type SecurityGroups interface {
	Firewalls
	Attachments

	// CreateGroup returns the id of a new group that has the given name, network and tags. The cloud may give it
	// egress rules. A repeat may create a second group.
	CreateGroup(ctx context.Context, group Group) (string, error)
	// DeleteGroup fails as Busy while anything uses the group.
	DeleteGroup(ctx context.Context, id string) error
	// AddRules adds ingress rules. It fails as Busy if the group has one of them.
	AddRules(ctx context.Context, group Group, rules []Rule) error
	// RemoveRules removes rules of one direction, as they were read with the group. It never removes another.
	RemoveRules(ctx context.Context, group Group, rules []Rule) error
	// DescribeRule changes the description of an ingress rule that was read with the group.
	DescribeRule(ctx context.Context, group Group, rule Rule) error
	// Attach adds a group to an interface. Some clouds write back the other groups that it was read with.
	Attach(ctx context.Context, to NetworkInterface, groupID string) error
	// Detach removes a group from an interface, with the same caveat.
	Detach(ctx context.Context, from NetworkInterface, groupID string) error

	// CheckRules tests AddRules, RemoveRules and DescribeRule on a group's ingress without changing anything.
	CheckRules(ctx context.Context, groupID string) []Finding
}

// GroupQuery selects security groups. An empty part matches nothing.
type GroupQuery struct {
	// ClusterID matches the groups whose tags name this cluster and a firewall.
	ClusterID string
	IDs       []string
}

// Matches reports whether the query selects a group.
func (q GroupQuery) Matches(group Group) bool {
	return slices.Contains(q.IDs, group.ID) || q.ClusterID != "" && group.FirewallIn(q.ClusterID) != ""
}

// Group is a security group. Treat it as immutable: views share its Tags and Rules.
type Group struct {
	ID, Name string
	// Network is the VPC, where a group belongs to one.
	Network string
	Tags    map[string]string
	Rules   []Rule
	// Version makes a change of rules conditional, where the cloud names rules by their position.
	Version string
	// VPCRule is only set in a cloud with VPCRules.
	VPCRule
}

// FirewallIn returns the firewall that the group's tags name, if they name this cluster.
func (g Group) FirewallIn(clusterID string) string {
	if g.Tags[v1alpha1.TagCluster] != clusterID {
		return ""
	}
	return g.Tags[v1alpha1.TagFirewall]
}

// Rule is one rule of a group.
type Rule struct {
	Traffic
	// ID is empty until the rule has been read.
	ID          string
	Description string
}

// NoPort stands for both ports of a protocol that has none.
const NoPort = -1

// Traffic is what a rule matches. A group has at most one rule for each.
type Traffic struct {
	Egress, Deny bool
	// Protocol is in upper case. Somebody else's rule may have one that the API does not list.
	Protocol         v1alpha1.Protocol
	FromPort, ToPort int32
	// Peer is a CIDR, or else the id of whatever the rule refers to.
	Peer string
}

func (t Traffic) String() string {
	text := string(t.Protocol)
	if t.Deny {
		text = "deny " + text
	}
	if t.FromPort != NoPort {
		text += fmt.Sprint(" ", t.FromPort)
	}
	if t.ToPort != t.FromPort {
		text += fmt.Sprint("-", t.ToPort)
	}
	if t.Egress {
		return text + " to " + t.Peer
	}
	return text + " from " + t.Peer
}

// NetworkInterface is what groups are attached to. Where that is the instance, ID is the instance's.
type NetworkInterface struct {
	ID string
	// InstanceID is empty if the interface is on no instance.
	InstanceID string
	// DeviceIndex is zero only for an instance's primary interface.
	DeviceIndex int32
	Network     string
	GroupIDs    []string
	// TagForSoleGroup is one that its only group lacks, and that others would need once it had a second. Only
	// InterfacesOf sets it.
	TagForSoleGroup string
}

// Has reports whether a group is attached.
func (n NetworkInterface) Has(groupID string) bool { return slices.Contains(n.GroupIDs, groupID) }

// With returns the interface with a group attached or not, and its other groups as they are.
func (n NetworkInterface) With(groupID string, attached bool) NetworkInterface {
	if n.Has(groupID) == attached {
		return n
	}
	n.GroupIDs = slices.DeleteFunc(slices.Clone(n.GroupIDs), func(id string) bool { return id == groupID })
	if attached {
		n.GroupIDs = append(n.GroupIDs, groupID)
	}
	return n
}
