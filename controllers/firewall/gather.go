package firewall

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/firewall"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// decide reads the ExternalIPs from ips, which is the cache or the API server.
func (p *pass) decide(ctx context.Context, ips client.Reader) (firewall.Decision, error) {
	obstacle, err := p.obstacle(ctx)
	if err != nil {
		return firewall.Decision{}, err
	}
	in := firewall.Input{
		Firewall: p.fw, ClusterID: p.ClusterID, DefaultTags: p.DefaultTags, Timing: p.Timing, Now: p.Timing.Now(),
		Cloud: p.Inventory.Groups.View(), Delays: p.delays, Answered: p.answered, Obstacle: obstacle,
	}
	in.ReadErr = cmp.Or(p.readErr, in.Cloud.Err)
	in.VPCRules, in.WidensZeroRanges = p.Cloud.Parts().VPCRules != nil, p.Cloud.Capabilities().WidensZeroRanges
	if p.fw.DeletionTimestamp != nil {
		in.Uninstalling, err = kube.Uninstalling(ctx, p.Live, "externalipfirewalls")
	} else {
		err = p.gatherTargets(ctx, ips, &in)
	}
	if err := errors.Join(err, p.gatherNodes(ctx, &in)); err != nil {
		return firewall.Decision{}, err
	}
	return firewall.Decide(in), nil
}

func (p *pass) obstacle(ctx context.Context) (problems.Problem, error) {
	if p.Cloud.Parts().Firewalls() == nil {
		return problems.Because(v1alpha1.ReasonInvalidSpec, "the operator's provider manages no security groups").
			WithRemedy("delete this firewall"), nil
	}
	if listing := p.Inventory.Listing(); listing.At.IsZero() || errors.Is(listing.Err, inventory.ErrCloudMismatch) {
		return lifecycle.Explain(listing.Err), nil
	}
	if p.ClusterIDChange == nil {
		return problems.Problem{}, nil
	}
	changed, err := p.ClusterIDChange(ctx)
	if changed.Reason != "" {
		changed = changed.WithCause("this firewall is left as it is, and " + changed.Cause())
	}
	return changed, err
}

func (p *pass) gatherTargets(ctx context.Context, reader client.Reader, in *firewall.Input) error {
	selects, invalid := firewall.Selector(p.fw)
	if invalid != nil {
		in.Obstacle = problems.Because(v1alpha1.ReasonInvalidSpec, "spec.externalIPSelector: "+invalid.Error()).
			WithRemedy("correct the selector")
	}
	var onlyName string
	if invalid == nil && !in.VPCRules {
		onlyName = p.fw.Spec.ExternalIPSelector.MatchLabels[v1alpha1.SelectorKeyName]
	}
	ips, err := readIPs(ctx, reader, onlyName)
	if err != nil {
		return err
	}
	if in.VPCRules {
		in.AwaitingObject = p.awaitingObject(ips)
	}
	for i := range ips {
		ip := &ips[i]
		if !p.Scope.Has(ip) || !selects(ip) {
			continue
		}
		in.Selected++
		if firewall.SelectsByName(p.fw, ip.Name) {
			in.Named = append(in.Named, ip)
		}
		if !firewall.Reassigned(p.fw, ip) {
			seen := p.Inventory.Find(ip.Status.AddressID).Association
			in.Targets = append(in.Targets, firewall.TargetsOf(ip, seen)...)
		}
	}
	// The cache has no order, and a message must not change with it.
	slices.SortFunc(in.Targets, func(a, b firewall.Target) int { return strings.Compare(a.InstanceID, b.InstanceID) })
	slices.SortFunc(in.Named, func(a, b *v1alpha1.ExternalIP) int { return strings.Compare(a.Name, b.Name) })

	firewalls, err := p.Firewalls(ctx)
	for i := range firewalls {
		if other := &firewalls[i]; p.Scope.Has(other) && other.Name != p.fw.Name {
			in.Others = append(in.Others, other)
		}
	}
	return err
}

// readIPs returns the ExternalIP with a name, or all if that is empty.
func readIPs(ctx context.Context, reader client.Reader, name string) ([]v1alpha1.ExternalIP, error) {
	if name == "" {
		var list v1alpha1.ExternalIPList
		err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy)
		return list.Items, err
	}
	ip, err := kube.Find[v1alpha1.ExternalIP](ctx, reader, name)
	if ip == nil {
		return nil, err
	}
	return []v1alpha1.ExternalIP{*ip}, nil
}

// awaitingObject returns the private IPs that hold an address of this cluster which no ExternalIP shows there.
func (p *pass) awaitingObject(ips []v1alpha1.ExternalIP) (privateIPs []string) {
	shown := make(map[string]bool, len(ips))
	for i := range ips {
		shown[ips[i].Status.InstanceID] = true
	}
	for _, address := range p.Inventory.Addresses() {
		at := address.Association
		if address.Tags[v1alpha1.TagCluster] == p.ClusterID && at.PrivateIP != "" && !shown[at.InstanceID] {
			privateIPs = append(privateIPs, at.PrivateIP)
		}
	}
	return privateIPs
}

func (p *pass) gatherNodes(ctx context.Context, in *firewall.Input) error {
	in.Nodes = map[string]firewall.Node{}
	for instance := range in.Instances() {
		var facts firewall.Node
		nodes, err := kube.ByInstance.Nodes(ctx, p.Client, instance)
		if err != nil {
			return err
		}
		for i := range nodes { // An instance may have registered under two names.
			facts = firewall.Node{
				Name: max(facts.Name, nodes[i].Name), Karpenter: facts.Karpenter || p.managedByKarpenter(&nodes[i]),
			}
		}
		if facts.AwaitsObject, err = p.awaitsObject(ctx, instance); err != nil {
			return err
		}
		in.Nodes[instance] = facts
	}
	if in.VPCRules || in.Cloud.Groups[p.fw.Status.GroupID].Exists {
		return nil
	}
	var nodes corev1.NodeList
	err := p.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	for i := range nodes.Items {
		if instance, _ := p.Cloud.InstanceID(&nodes.Items[i]); instance != "" {
			in.SomeInstances = append(in.SomeInstances, instance)
		}
	}
	slices.Sort(in.SomeInstances)
	in.SomeInstances = in.SomeInstances[:min(len(in.SomeInstances), provider.BatchSize)]
	return err
}

func (p *pass) awaitsObject(ctx context.Context, instance string) (bool, error) {
	address := p.Inventory.AddressOn(instance)
	if address.Tags[v1alpha1.TagCluster] != p.ClusterID {
		return false, nil
	}
	ips, err := kube.ByInstance.IPs(ctx, p.Client, instance)
	return !slices.ContainsFunc(ips, func(ip v1alpha1.ExternalIP) bool { return ip.Status.InstanceID == instance }), err
}

func (r *Reconciler) managedByKarpenter(node *corev1.Node) bool {
	groups := r.Cloud.Parts().SecurityGroups
	return groups != nil && groups.ManagedByKarpenter(node)
}
