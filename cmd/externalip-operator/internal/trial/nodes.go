package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Node is one whose public IP the trial may change.
type Node struct {
	Name, InstanceID string
	// Location is where its address must be allocated, if the cloud has such a thing.
	Location string
}

// Rules say which nodes a trial may use.
type Rules struct {
	Cloud provider.Provider
	// OwnNode is the one that the trial runs on, unless it reaches the cloud whatever happens to that node.
	OwnNode   string
	Firewalls bool
}

// Accept fails for a node that the trial could harm.
func (r Rules) Accept(node *corev1.Node) (Node, error) {
	parts := r.Cloud.Parts()
	isPublic := slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool {
		return a.Type == corev1.NodeExternalIP
	})
	instance, err := r.Cloud.InstanceID(node)
	switch {
	case err != nil:
		err = fmt.Errorf("cannot hold an address: %w", err)
	case instance == "":
		err = errors.New("has no providerID yet")
	case node.Labels[v1alpha1.LabelAddress] != "":
		err = fmt.Errorf("already has the address %s; choose a node that has none", node.Labels[v1alpha1.LabelAddress])
	case !node.Spec.Unschedulable:
		err = fmt.Errorf("is not cordoned, and the trial cuts its connections; run kubectl cordon %s", node.Name)
	case node.Name == r.OwnNode && (isPublic || parts.EphemeralIPs != nil):
		err = errors.New("runs this command, which would cut itself off; " +
			"run it elsewhere, or add --cloud-api-private if the node reaches the cloud's API with no public IP")
	case r.Firewalls && parts.SecurityGroups != nil && parts.SecurityGroups.ManagedByKarpenter(node):
		err = errors.New("would be replaced by Karpenter if its groups changed; choose another, or drop --firewalls")
	}
	if err != nil {
		return Node{}, fmt.Errorf("node %s %w", node.Name, err)
	}
	accepted := Node{Name: node.Name, InstanceID: instance}
	if parts.Locations != nil {
		accepted.Location = parts.Locations.NodeLocation(node)
	}
	return accepted, nil
}

// readNodes returns both instances, if each can take an address and has none but these.
func (r *run) readNodes(ctx context.Context, except []provider.Address) (instances []provider.Instance, _ error) {
	if r.From.Location != r.To.Location || r.From.InstanceID == r.To.InstanceID {
		return nil, fmt.Errorf("no address can move between %s and %s; choose two machines in one part of the region",
			r.From.Name, r.To.Name)
	}
	for _, node := range []Node{r.From, r.To} {
		instance, err := r.readVacant(ctx, node, except...)
		if err != nil {
			return nil, err
		}
		instances = append(instances, instance)
	}
	if r.SecondaryIP == "" {
		return instances, nil
	}
	_, err := r.secondaryTarget(instances[0])
	return instances, err
}

func (r *run) secondaryTarget(instance provider.Instance) (provider.Target, error) {
	target, found := instance.TargetOf(r.SecondaryIP)
	switch {
	case r.Cloud.Parts().PodNetwork == nil:
		return target, errors.New("--secondary-ip: this cloud binds no address to a pod's own IP")
	case !found:
		return target, fmt.Errorf("--secondary-ip: no interface of node %s has %s beside its primary IP",
			r.From.Name, r.SecondaryIP)
	}
	return target, nil
}

// readVacant comes before each binding too, since some clouds would displace an address in silence.
func (r *run) readVacant(ctx context.Context, node Node, except ...provider.Address) (provider.Instance, error) {
	var instance provider.Instance
	err := r.Cloud.Until(ctx, func(ctx context.Context) (done bool, err error) {
		instance, err = r.Cloud.Instance(ctx, node.InstanceID)
		return !instance.Busy, err
	})
	if err == nil {
		_, err = r.Cloud.TargetOn(instance, r.Options)
	}
	if err != nil {
		return instance, fmt.Errorf("node %s: %w", node.Name, err)
	}
	for _, id := range instance.AddressIDs {
		if !slices.ContainsFunc(except, func(address provider.Address) bool { return address.ID == id }) {
			return instance, fmt.Errorf("node %s already has the address %s; choose a node that has none", node.Name,
				id)
		}
	}
	return instance, nil
}
