package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// memoryCloud is a provider whose addresses are a copy of the real ones. Each write takes effect on the copy at once,
// and goes into the journal.
type memoryCloud struct {
	CloudReader
	journal *journal

	mu        sync.Mutex
	addresses map[string]provider.Address
	// instances has an entry for each one that the real cloud was asked about, with no ID if it does not exist.
	instances map[string]provider.Instance
	// allocated are the ids of the addresses that only the copy has.
	allocated sets.Set[string]
	// readErr is the first failure to read the real cloud. A controller would take it for a passing fault.
	readErr  error
	region   func() string
	security groupCopy
}

// movingCloud is the copy of a cloud that moves an address in one call.
type movingCloud struct{ *memoryCloud }

var (
	_ provider.Locator    = (*memoryCloud)(nil)
	_ provider.Identifier = (*memoryCloud)(nil)
	_ provider.Mover      = movingCloud{}
)

func copyCloud(ctx context.Context, source CloudReader, instances []string) (*memoryCloud, error) {
	addresses, err := readAddresses(ctx, source)
	if err != nil {
		return nil, err
	}
	c := &memoryCloud{
		CloudReader: source, addresses: map[string]provider.Address{}, instances: map[string]provider.Instance{},
		allocated: sets.New[string](), security: newGroupCopy(),
	}
	c.region = sync.OnceValue(func() string {
		identity, _ := c.Identity(ctx) // The region comes even with an error.
		return identity.Region
	})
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
	instances, err := readInstances(ctx, c.CloudReader, unread)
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

// asProvider returns the copy with only those optional methods that the real cloud has, since they change the
// operator's steps.
func (c *memoryCloud) asProvider() provider.Provider {
	if _, replaces := c.CloudReader.(provider.Replacer); replaces {
		return replacingCloud{c}
	}
	if _, moves := c.CloudReader.(provider.Mover); moves {
		return movingCloud{c}
	}
	return c
}

func (c *memoryCloud) NodeLocation(node *corev1.Node) string {
	if locator, ok := c.CloudReader.(provider.Locator); ok {
		return locator.NodeLocation(node)
	}
	return ""
}

func (c *memoryCloud) RequestedLocation(options v1alpha1.CloudOptions) string {
	if locator, ok := c.CloudReader.(provider.Locator); ok {
		return locator.RequestedLocation(options)
	}
	return ""
}

func (c *memoryCloud) Identity(ctx context.Context) (provider.Identity, error) {
	if identifier, ok := c.CloudReader.(provider.Identifier); ok {
		return identifier.Identity(ctx)
	}
	return provider.Identity{}, nil
}

func (c *memoryCloud) RecoveryField() string { return provider.RecoveryFieldOf(c.CloudReader) }

// Limits are out of reach, because the pacing of calls waits on the machine's clock.
func (*memoryCloud) Limits() map[provider.Operation]provider.Limit {
	const unlimited = 1 << 30
	limits := map[provider.Operation]provider.Limit{}
	for _, operation := range provider.Operations() {
		limits[operation] = provider.Limit{Burst: unlimited, PerSecond: unlimited}
	}
	return limits
}

func (*memoryCloud) Check(context.Context, string) []provider.Finding { return nil }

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
	name := fmt.Sprintf("new-%d", c.allocated.Len()+1)
	address := provider.Address{
		ID: "id-of-" + name, IP: name, Tags: request.Tags,
		Location: cmp.Or(c.RequestedLocation(request.Options), request.Location),
	}
	if _, located := c.CloudReader.(provider.Locator); located && address.Location == "" {
		address.Location = c.region()
	}
	if aws := request.Options.AWS; aws != nil && aws.Address != "" {
		address.IP = string(aws.Address)
		if c.hasIP(address.IP) {
			return provider.Address{}, refusal(provider.Rejected, "the account already has "+address.IP)
		}
	}
	c.addresses[address.ID] = address
	c.allocated.Insert(address.ID)
	c.journal.add(Allocate, address)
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

func (c *memoryCloud) Associate(
	_ context.Context, seen provider.Address, instance provider.Instance, options v1alpha1.CloudOptions,
) (provider.Address, error) {
	return c.edit(seen.ID, func(address *provider.Address) error {
		if address.Bound() {
			return refusal(provider.Busy, address.IP+" is bound")
		}
		return c.bind(address, instance.ID, options)
	})
}

func (c movingCloud) Move(
	_ context.Context, seen provider.Address, instance provider.Instance, options v1alpha1.CloudOptions,
) (provider.Address, error) {
	return c.edit(seen.ID, func(address *provider.Address) error { return c.bind(address, instance.ID, options) })
}

func (c *memoryCloud) bind(address *provider.Address, instanceID string, options v1alpha1.CloudOptions) error {
	if err := c.CanBind(c.instances[instanceID], options); err != nil {
		return err
	}
	if address.Bound() {
		c.unbind(address)
	}
	instance := c.instances[instanceID]
	instance.AddressIDs, instance.OrdinaryIP = append(slices.Clone(instance.AddressIDs), address.ID), ""
	c.instances[instanceID] = instance

	deviceIndex := options.DeviceIndex()
	address.Association = provider.Association{ID: address.ID + "/" + instanceID, InstanceID: instanceID}
	for _, candidate := range instance.Interfaces {
		if candidate.DeviceIndex == deviceIndex {
			address.Association.InterfaceID, address.Association.PrivateIP = candidate.ID, candidate.PrivateIP
			address.Association.Network = candidate.Network
		}
	}
	c.journal.bound(*address, deviceIndex == 0)
	return nil
}

func (c *memoryCloud) Disassociate(_ context.Context, seen provider.Address) (provider.Address, error) {
	return c.edit(seen.ID, func(address *provider.Address) error {
		if address.ReleasedOnUnbind {
			return refusal(provider.Rejected, "unbinding "+address.IP+" would release it")
		}
		c.unbind(address)
		return nil
	})
}

func (c *memoryCloud) unbind(address *provider.Address) {
	c.journal.unbound(*address)
	if instance, read := c.instances[address.Association.InstanceID]; read {
		isThis := func(id string) bool { return id == address.ID }
		instance.AddressIDs = slices.DeleteFunc(slices.Clone(instance.AddressIDs), isThis)
		c.instances[address.Association.InstanceID] = instance
	}
	address.Association = provider.Association{}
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
		if options.Tencent != nil {
			address.BandwidthMbps = options.Tencent.BandwidthMbps
		}
		c.journal.add(Configure, *address).Detail = fmt.Sprintf("%d Mbps", address.BandwidthMbps)
		return nil
	})
}
