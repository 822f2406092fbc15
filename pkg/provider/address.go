package provider

import (
	"maps"
	"net/netip"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
)

// Address is a public address as the cloud reports it. Treat it as immutable: views share its Tags.
type Address struct {
	ID string
	// Name is another way to refer to it, where the cloud has one. Another address may have it later.
	Name string
	// IP is empty until the cloud has delivered the address.
	IP   string
	Tags map[string]string
	// Association is zero while the address is free.
	Association Association
	// Busy means that the cloud is still working on an earlier write.
	Busy bool
	// Unusable says why the address cannot go to a node, such as belonging to a NAT gateway.
	Unusable string
	// ReleasedOnUnbind means that the cloud would release the address if it were disassociated.
	ReleasedOnUnbind bool
	// Location is where in the region the address lives, if the cloud needs to be told again.
	Location string
	// BandwidthMbps is zero where the cloud has no such setting.
	BandwidthMbps int32
	// Tier is the network tier, if the cloud needs to be told again.
	Tier string
}

// Association is what an address is bound to. InstanceID is empty if that is not an instance.
type Association struct {
	ID          string
	InstanceID  string
	InterfaceID string
	PrivateIP   string
	// Network is the interface's, in a cloud with VPCRules.
	Network string
	// ReplacedTier is set if the interface at DeviceIndex needs an ephemeral IP once the address leaves.
	ReplacedTier string
	DeviceIndex  int32
	// AccessConfig is only set in a cloud with EphemeralIPs.
	AccessConfig v1alpha1.AccessConfig
}

// Target is a place for one address. One with only an InstanceID stands for the instance's own address.
type Target struct {
	InstanceID, InterfaceID, PrivateIP string
}

// Bound reports whether the address is associated with anything.
func (a Address) Bound() bool { return a.Association != Association{} }

// Is reports whether ref is the address's id, IP or name.
func (a Address) Is(ref v1alpha1.AddressRef) bool {
	return string(ref) == a.ID || string(ref) == a.IP || a.Name != "" && string(ref) == a.Name
}

// Refs returns those of its id, IP and name that it has.
func (a Address) Refs() []string {
	return slices.DeleteFunc([]string{a.ID, a.IP, a.Name}, func(ref string) bool { return ref == "" })
}

// Instance is a machine that an address may be bound to.
type Instance struct {
	ID string
	// Interfaces is empty where the cloud binds by instance.
	Interfaces []Interface
	// AddressIDs are the elastic addresses that it has, but for those in PodAddressIDs.
	AddressIDs []string
	// PodAddressIDs are those on secondary private IPs, by that IP, in a cloud with a PodNetwork.
	PodAddressIDs map[string]string
	// OrdinaryIP is a public IP that binding would destroy for good.
	OrdinaryIP string
	// Unverified means that the cloud could not be asked whether the instance exists.
	Unverified bool
	// Busy means that its ephemeral IP is being changed, and Failure is why the last such change failed.
	Busy    bool
	Failure error
}

// InterfaceAt returns the interface that has a device index, or zero.
func (i Instance) InterfaceAt(deviceIndex int32) Interface {
	for _, candidate := range i.Interfaces {
		if candidate.DeviceIndex == deviceIndex {
			return candidate
		}
	}
	return Interface{}
}

// TargetAt returns the primary private IP of the interface that has a device index, if there is one.
func (i Instance) TargetAt(deviceIndex int32) (Target, bool) {
	nic := i.InterfaceAt(deviceIndex)
	return Target{InstanceID: i.ID, InterfaceID: nic.ID, PrivateIP: nic.PrivateIP}, nic.ID != ""
}

// TargetOf returns a secondary private IP of one of the interfaces, if the instance has it.
func (i Instance) TargetOf(privateIP string) (Target, bool) {
	ip, err := netip.ParseAddr(privateIP)
	for _, nic := range i.Interfaces {
		if err == nil && slices.ContainsFunc(nic.Secondary, func(p netip.Prefix) bool { return p.Contains(ip) }) {
			return Target{InstanceID: i.ID, InterfaceID: nic.ID, PrivateIP: privateIP}, true
		}
	}
	return Target{}, false
}

// Interface is a network interface of an instance.
type Interface struct {
	ID          string
	DeviceIndex int32
	PrivateIP   string
	// Secondary are its other private IPs and its prefixes, in a cloud with a PodNetwork.
	Secondary []netip.Prefix
	// Network is only set in a cloud with VPCRules.
	Network string
	// Public is only set in a cloud with EphemeralIPs, for an interface that has an external IP.
	Public PublicIP
}

// PublicIP is the one external IP of an interface.
type PublicIP struct {
	// Name is what the cloud removes it by. IP is empty while the instance is stopped.
	Name, IP string
	// EphemeralTier is empty if the IP is that of an Address.
	EphemeralTier string
	// SecurityPolicy filters its traffic, and goes with it.
	SecurityPolicy string
}

// TagChange edits the tags of an address.
type TagChange struct {
	Set    map[string]string
	Remove []string
}

// Empty reports whether there is nothing to do.
func (c TagChange) Empty() bool { return len(c.Set)+len(c.Remove) == 0 }

// Apply returns tags with the change made.
func (c TagChange) Apply(tags map[string]string) map[string]string {
	changed := make(map[string]string, len(tags)+len(c.Set))
	maps.Copy(changed, tags)
	maps.Copy(changed, c.Set)
	for _, key := range c.Remove {
		delete(changed, key)
	}
	return changed
}
