package firewall

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/prose"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// discoveryTags start the tags by which Karpenter and the load balancer controller pick groups of their own.
var discoveryTags = []string{"karpenter.sh/", "karpenter.k8s.aws/", "kubernetes.io/cluster/"}

// GroupIDs returns the group that a firewall names, if any. A listing must ask for it, since it may have no tags.
func GroupIDs(fw *v1alpha1.ExternalIPFirewall) []string {
	if id := cmp.Or(fw.Spec.ExistingGroup, fw.Status.GroupID); id != "" {
		return []string{id}
	}
	return nil
}

func (d *decider) ownsGroup() bool { return d.Firewall.Spec.ExistingGroup == "" }

// digest stands for the cluster and the firewall where there is no room for their names.
func (d *decider) digest() string {
	sum := sha256.Sum256([]byte(d.ClusterID + "/" + d.Firewall.Name))
	return hex.EncodeToString(sum[:6])
}

// groupName fits Tencent Cloud's 60 characters. On AWS it makes a repeated creation fail.
func (d *decider) groupName() string {
	return fmt.Sprintf("externalip-%.36s-%s", d.Firewall.Name, d.digest())
}

// tagged returns the groups whose tags name this firewall, by id.
func (d *decider) tagged() (groups []inventory.GroupObservation) {
	for _, id := range slices.Sorted(maps.Keys(d.Cloud.Groups)) {
		if group := d.Cloud.Groups[id]; group.Exists && group.FirewallIn(d.ClusterID) == d.Firewall.Name {
			groups = append(groups, group)
		}
	}
	return groups
}

// findGroup returns the firewall's group, which may not exist, and the others that late calls have created for it.
func (d *decider) findGroup() (group inventory.GroupObservation, duplicates []inventory.GroupObservation) {
	if !d.ownsGroup() {
		return d.Cloud.Groups[d.Firewall.Spec.ExistingGroup], nil
	}
	group, tagged := d.Cloud.Groups[d.Status.GroupID], d.tagged()
	named := slices.IndexFunc(tagged, func(g inventory.GroupObservation) bool { return g.Name == d.groupName() })
	if !group.Exists && named >= 0 {
		group = tagged[named]
	}
	if !group.Exists && d.Status.GroupID == "" && len(tagged) > 0 { // Somebody has renamed it.
		group = tagged[0]
	}
	// Any other group with another name is a copy that somebody made, tags included.
	return group, slices.DeleteFunc(tagged, func(other inventory.GroupObservation) bool {
		return other.ID == group.ID || other.Name != d.groupName()
	})
}

// whyNotEditable returns a problem if a group exists and is not this firewall's to change.
func (d *decider) whyNotEditable(group inventory.GroupObservation) problems.Problem {
	if !group.Exists {
		return problems.Problem{}
	}
	owner := group.Tags[v1alpha1.TagFirewall]
	switch {
	case d.ownsGroup() && group.FirewallIn(d.ClusterID) != d.Firewall.Name:
		return problems.Because(v1alpha1.ReasonUntagged,
			fmt.Sprintf("%s is left as it is, because its tags name the cluster %q and the firewall %q",
				group.ID, group.Tags[v1alpha1.TagCluster], owner)).
			WithRemedy(fmt.Sprintf("if no other cluster uses the group, delete it or tag it %s=%s and %s=%s",
				v1alpha1.TagCluster, d.ClusterID, v1alpha1.TagFirewall, d.Firewall.Name))
	case !d.ownsGroup() && owner != "" && !d.deleting:
		return problems.Because(v1alpha1.ReasonInvalidSpec,
			"existingGroup "+group.ID+" belongs to the firewall "+owner+", which would remove these rules").
			WithRemedy("add the rules to that firewall, or create this one again with another group")
	}
	return problems.Problem{}
}

func (d *decider) create() {
	if !d.ownsGroup() {
		d.note(problems.Because(v1alpha1.ReasonGroupNotFound,
			"this account and region have no security group "+d.Firewall.Spec.ExistingGroup).
			WithRemedy("delete the firewall, and create it again with the right existingGroup"))
		return
	}
	if !d.absenceIsCertain() {
		d.awaitCertainty()
		return
	}
	if len(d.tagged()) == 0 { // Otherwise the old id keeps somebody's copy from passing for a renamed group.
		d.Status.GroupID = ""
	}
	network, known := d.network()
	if !known {
		d.findNetwork()
		return
	}
	tags := map[string]string{}
	maps.Copy(tags, d.DefaultTags)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		return slices.ContainsFunc(discoveryTags, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	tags[v1alpha1.TagCluster], tags[v1alpha1.TagFirewall] = d.ClusterID, d.Firewall.Name
	d.want(groupStep(v1alpha1.FirewallCreateGroup, provider.Group{Name: d.groupName(), Network: network, Tags: tags}))
}

// sampleInstances returns those that can tell the nodes' network: the targets, and then any node's.
func (d *decider) sampleInstances() (instances []string) {
	for _, target := range d.Targets {
		if d.Nodes[target.InstanceID].Name != "" {
			instances = append(instances, target.InstanceID)
		}
	}
	return append(instances, d.SomeInstances...)
}

func (d *decider) network() (network string, known bool) {
	for _, instance := range d.sampleInstances() {
		if interfaces := d.Cloud.Interfaces[instance]; len(interfaces) > 0 {
			return interfaces[0].Network, true
		}
	}
	return "", false
}

func (d *decider) findNetwork() {
	for _, instance := range d.sampleInstances() {
		if !d.Cloud.Read.Has(instance) {
			d.Reads.Instances = append(d.Reads.Instances, instance)
		}
	}
	if len(d.Reads.Instances) > 0 {
		d.pending("finding the nodes' network")
	} else {
		d.note(problems.Because(v1alpha1.ReasonNodeNotFound,
			"the operator does not know where to create the group, because the cloud shows no node's instance").
			WithRemedy("add a node, or create the firewall again with an existingGroup"))
	}
}

func groupStep(action v1alpha1.FirewallAction, group provider.Group, rules ...provider.Rule) Step {
	return Step{Action: action, Group: group, Rules: rules}
}

// remove undoes what the firewall did, and then lets the object go.
func (d *decider) remove(group inventory.GroupObservation, duplicates []inventory.GroupObservation) {
	switch {
	case !group.Exists:
		d.closeAll()
	case d.ownsGroup():
		d.Status.GroupID = group.ID
		d.syncNodes(group, false)
		if len(d.problems) == 0 {
			d.deleteGroups(append(duplicates, group))
		}
	default:
		d.closeAll()
		d.syncRules(group, d.diff(group.Group, nil))
	}
	d.finishDeletion()
}

// deleteGroups makes no call for a group that is known to be in use.
func (d *decider) deleteGroups(groups []inventory.GroupObservation) {
	for _, group := range groups {
		users := d.interfacesIn(group.ID)
		switch {
		case group.Settling:
			d.awaitRead(group.ID)
		case len(users) > 0:
			names := make([]string, len(users))
			for i, nic := range users {
				names[i] = nic.ID
				if node := d.Nodes[nic.InstanceID].Name; node != "" {
					names[i] += " of node " + node
				}
			}
			d.note(inUse(group.ID + " cannot be deleted while it is on " + prose.List(names, 1)))
		default:
			d.want(groupStep(v1alpha1.FirewallDeleteGroup, group.Group))
		}
	}
}

func inUse(cause string) problems.Problem {
	return problems.Because(v1alpha1.ReasonGroupInUse, cause).
		WithRemedy("remove the group from any EC2NodeClass, launch template, interface or rule that names it; " +
			"the VPC CNI takes up to a minute to remove its own copies")
}

// awaitRead asks for a read of a group whose last write has yet to show.
func (d *decider) awaitRead(groupID string) {
	d.Reads.Groups = append(d.Reads.Groups, groupID)
	d.pending("waiting for the cloud to show the change to " + groupID)
}
