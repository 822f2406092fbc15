package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// memoryCloud is a provider whose addresses are a copy of the real ones. Each write takes effect on the copy at once,
// and goes into the journal.
type memoryCloud struct {
	provider.Reader
	parts   provider.Parts
	journal *journal

	mu        sync.Mutex
	addresses map[string]provider.Address
	// instances has an entry for each one that the real cloud was asked about, with no ID if it does not exist.
	instances map[string]provider.Instance
	// allocated are the ids of the addresses that only the copy has.
	allocated sets.Set[string]
	// readErr is the first failure to read the real cloud. A controller would take it for a passing fault.
	readErr  error
	security groupCopy
}

func copyCloud(ctx context.Context, source provider.Provider, instances []string) (*memoryCloud, error) {
	addresses, err := readAddresses(ctx, source)
	if err != nil {
		return nil, err
	}
	c := &memoryCloud{
		Reader: source, addresses: map[string]provider.Address{}, instances: map[string]provider.Instance{},
		allocated: sets.New[string](), security: newGroupCopy(),
	}
	c.mirror(source.Parts())
	for _, address := range addresses {
		// Nothing in the copy would end the work that the cloud has in hand.
		address.Busy, address.IP = false, cmp.Or(address.IP, "ip-of-"+address.ID)
		c.addresses[address.ID] = address
	}
	return c, c.copyInstances(ctx, instances)
}

// copyInstances reads those that have not been read yet.
func (c *memoryCloud) copyInstances(ctx context.Context, ids []string) error {
	unread := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, read := c.instances[id]
		return read
	})
	instances, err := readInstances(ctx, c.Reader, unread)
	if err != nil {
		return err
	}
	for _, id := range unread {
		c.instances[id] = provider.Instance{}
	}
	for _, instance := range instances {
		instance.Busy, instance.Failure = false, nil
		c.instances[instance.ID] = instance
	}
	return nil
}

// mirror gives the copy the parts that the real cloud has, since they change the operator's steps. It needs no
// Tracker, as each of its writes ends at once.
func (c *memoryCloud) mirror(source provider.Parts) {
	c.parts.Locations, c.parts.PodNetwork = source.Locations, source.PodNetwork
	c.security.firewalls, c.security.attachments = source.Firewalls(), source.SecurityGroups
	if source.EphemeralIPs != nil {
		c.parts.EphemeralIPs = c
	}
	if source.SecurityGroups != nil {
		c.parts.SecurityGroups = c
	}
	if source.VPCRules != nil {
		c.parts.VPCRules = c
	}
}

func (c *memoryCloud) Parts() provider.Parts { return c.parts }

// noLimits are out of reach, because the pacing of calls waits on the machine's clock.
var noLimits = provider.Limit{Burst: 1 << 30, PerSecond: 1 << 30}.Everywhere()

func (c *memoryCloud) Capabilities() provider.Capabilities {
	capabilities := c.Reader.Capabilities()
	capabilities.Limits = noLimits
	return capabilities
}

func (*memoryCloud) Check(context.Context, provider.CheckRequest) []provider.Finding {
	return nil
}

func (c *memoryCloud) List(context.Context) ([]provider.Address, error) { return c.all(), nil }

func (c *memoryCloud) all() []provider.Address {
	c.mu.Lock()
	defer c.mu.Unlock()
	addresses := make([]provider.Address, 0, len(c.addresses))
	for _, id := range slices.Sorted(maps.Keys(c.addresses)) {
		addresses = append(addresses, c.addresses[id])
	}
	return addresses
}

func (c *memoryCloud) Get(_ context.Context, ids []string) (addresses []provider.Address, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		if address, exists := c.addresses[id]; exists {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

func (c *memoryCloud) Instances(ctx context.Context, ids []string) (instances []provider.Instance, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.copyInstances(ctx, ids); err != nil {
		c.readErr = cmp.Or(c.readErr, err)
		return nil, err
	}
	for _, id := range ids {
		if instance := c.instances[id]; instance.ID != "" {
			instances = append(instances, instance)
		}
	}
	return instances, nil
}

func (c *memoryCloud) Allocate(_ context.Context, request provider.Allocation) (provider.Address, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := fmt.Sprint(newAddressPrefix, c.allocated.Len()+1)
	address := provider.Address{ID: "id-of-" + name, IP: name, Tags: request.Tags}
	if locations := c.parts.Locations; locations != nil {
		requested := locations.RequestedLocation(request.Options)
		address.Location = cmp.Or(requested, request.Location, c.Capabilities().Region)
	}
	if requested := request.Options.RequestedIP(); requested != "" {
		address.IP = requested
		if c.hasIP(address.IP) {
			return provider.Address{}, refusal(provider.Rejected, "the account already has "+address.IP)
		}
	}
	c.addresses[address.ID] = address
	c.allocated.Insert(address.ID)
	c.journal.add(Allocate, address).ownRange = request.Options.FromOwnRange()
	return address, nil
}

func (c *memoryCloud) hasIP(ip string) bool {
	for _, address := range c.addresses {
		if address.IP == ip {
			return true
		}
	}
	return false
}

func refusal(kind provider.Kind, message string) error {
	return &provider.Error{Kind: kind, Action: "planning", Message: message}
}

// edit changes an address of the copy, unless change fails.
func (c *memoryCloud) edit(id string, change func(*provider.Address) error) (provider.Address, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	address, exists := c.addresses[id]
	if !exists {
		return address, refusal(provider.NotFound, "there is no address "+id)
	}
	if err := change(&address); err != nil {
		return address, err
	}
	c.addresses[id] = address
	return address, nil
}

func (c *memoryCloud) Associate(_ context.Context, binding provider.Binding) (provider.Address, error) {
	return c.edit(binding.Address.ID, func(address *provider.Address) error {
		if address.Bound() && !binding.Move {
			return refusal(provider.Busy, address.IP+" is bound")
		}
		if address.Bound() {
			c.unbind(address)
		}
		id := binding.Target.InstanceID
		instance := c.instances[id]
		_, toPod := instance.TargetOf(binding.Target.PrivateIP)
		if !toPod {
			instance.AddressIDs, instance.OrdinaryIP = append(slices.Clone(instance.AddressIDs), address.ID), ""
			c.instances[id] = instance
		}

		var nic provider.Interface
		for _, candidate := range instance.Interfaces {
			if candidate.ID == binding.Target.InterfaceID {
				nic = candidate
			}
		}
		address.Association = provider.Association{
			ID: address.ID + "/" + id, InstanceID: id, InterfaceID: nic.ID, PrivateIP: binding.Target.PrivateIP,
			Network: nic.Network, DeviceIndex: nic.DeviceIndex, ReplacedTier: binding.ReplacedTier,
		}
		c.setPublicIP(id, nic.DeviceIndex, provider.PublicIP{IP: address.IP})
		c.journal.bound(*address, nic.DeviceIndex == 0 && !toPod)
		return nil
	})
}

func (c *memoryCloud) Disassociate(ctx context.Context, seen provider.Address) (provider.Address, error) {
	if c.parts.EphemeralIPs != nil { // The instance is read next, and a first read then would show the address.
		if _, err := c.Instances(ctx, []string{seen.Association.InstanceID}); err != nil {
			return seen, err
		}
	}
	return c.edit(seen.ID, func(address *provider.Address) error {
		if address.ReleasedOnUnbind {
			return refusal(provider.Rejected, "unbinding "+address.IP+" would release it")
		}
		c.unbind(address)
		return nil
	})
}

func (c *memoryCloud) unbind(address *provider.Address) {
	at := address.Association
	c.journal.unbound(*address)
	if instance, read := c.instances[at.InstanceID]; read {
		isThis := func(id string) bool { return id == address.ID }
		instance.AddressIDs = slices.DeleteFunc(slices.Clone(instance.AddressIDs), isThis)
		instance.PodAddressIDs = maps.Clone(instance.PodAddressIDs)
		delete(instance.PodAddressIDs, at.PrivateIP)
		c.instances[at.InstanceID] = instance
		c.setPublicIP(at.InstanceID, at.DeviceIndex, provider.PublicIP{})
	}
	if action := c.journal.unbinds[address.ID]; at.ReplacedTier != "" {
		action.Detail = action.Node + " gets " + newEphemeralIP
	}
	address.Association = provider.Association{}
}

// newEphemeralIP stands for an IP that the cloud would choose.
const newEphemeralIP = "a new ephemeral IP"

// RemoveEphemeralIP is no action of its own: the binding that follows says what it replaces.
func (c *memoryCloud) RemoveEphemeralIP(_ context.Context, instanceID string, from provider.Interface) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setPublicIP(instanceID, from.DeviceIndex, provider.PublicIP{})
	return nil
}

func (c *memoryCloud) AddEphemeralIP(
	_ context.Context, instanceID string, to provider.Interface, like provider.PublicIP,
) error {
	tier := like.EphemeralTier
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setPublicIP(instanceID, to.DeviceIndex, provider.PublicIP{IP: newEphemeralIP, EphemeralTier: tier})
	return nil
}

func (c *memoryCloud) setPublicIP(instanceID string, deviceIndex int32, public provider.PublicIP) {
	instance := c.instances[instanceID]
	instance.Interfaces = slices.Clone(instance.Interfaces)
	for i := range instance.Interfaces {
		if instance.Interfaces[i].DeviceIndex == deviceIndex {
			instance.Interfaces[i].Public = public
		}
	}
	c.instances[instanceID] = instance
}

func (c *memoryCloud) Release(_ context.Context, address provider.Address) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.addresses, address.ID)
	c.journal.add(Release, address)
	return nil
}

func (c *memoryCloud) Tag(_ context.Context, seen provider.Address, change provider.TagChange) error {
	_, err := c.edit(seen.ID, func(address *provider.Address) error {
		c.journal.tagged(*address, change)
		address.Tags = change.Apply(address.Tags)
		return nil
	})
	return err
}

func (c *memoryCloud) Configure(
	_ context.Context, seen provider.Address, options v1alpha1.CloudOptions,
) (provider.Address, error) {
	return c.edit(seen.ID, func(address *provider.Address) error {
		address.BandwidthMbps = cmp.Or(options.BandwidthMbps(), address.BandwidthMbps)
		c.journal.add(Configure, *address).Detail = fmt.Sprintf("%d Mbps", address.BandwidthMbps)
		return nil
	})
}
