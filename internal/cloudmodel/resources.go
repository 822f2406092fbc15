package cloudmodel

import "net/netip"

// Phase is what the cloud is doing to an address.
type Phase string

// The phases.
const (
	Settled   Phase = ""
	Creating  Phase = "creating"
	Binding   Phase = "binding"
	Unbinding Phase = "unbinding"
	Releasing Phase = "releasing"
)

// Address is an elastic address.
type Address struct {
	ID, IP string
	Tags   map[string]string
	Phase  Phase
	Holder
	// Kind is the Tencent address type, and Source the AWS pool or the Tencent anycast zone.
	Kind, Source, BorderGroup string
	BandwidthMbps             int32
	Locked, CascadeRelease    bool
	// Name is Tencent's AddressName, or the name on Google Cloud.
	Name string
	// Labels and Description are how Google Cloud stores Tags. The labels only count until Tags are edited by hand.
	Labels      map[string]string
	Description string
	// PTRSet means that the address has a reverse DNS record, so that EC2 and the fake refuse to release it.
	PTRSet bool
}

// Holder is what an address is bound to. Instance is empty for a NAT gateway and for a bare interface.
type Holder struct {
	AssociationID, Instance, Interface, PrivateIP string
	// BareInterface means that the interface has outlived its instance.
	BareInterface bool
	// ReverseDNS and SecurityPolicy are those of the access config on Google Cloud.
	ReverseDNS, SecurityPolicy string
	// Secondary means that PrivateIP is not the interface's primary one.
	Secondary bool
}

// OnGateway reports whether a NAT gateway has the address.
func (a Address) OnGateway() bool { return a.Bound() && a.Instance == "" && !a.BareInterface }

// Bound reports whether the address has a holder.
func (a Address) Bound() bool { return a.Holder != Holder{} }

// Instance is a machine. Its first interface is the primary one.
type Instance struct {
	ID         string
	Interfaces []Interface
	// Branches are the interfaces of pods with a security group of their own. Each has its IP as a secondary one here.
	Branches   []Interface
	OrdinaryIP string
	Pending    bool
	// BorderGroup is the EC2 network border group. Empty means the region.
	BorderGroup string
	// PrivateSubnet means that its subnet on EC2 has no route to an internet gateway.
	PrivateSubnet bool
	// RefusesBinding fails every binding for good, and no read shows why.
	RefusesBinding bool
	// Terminating means that Tencent still lists the instance, which is being ended.
	Terminating bool
}

// Interface is a network interface.
type Interface struct {
	ID, PrivateIP string
	// Secondary are the private IPs and the prefixes that the VPC CNI has assigned to it.
	Secondary []netip.Prefix
	// Ephemeral is Google Cloud's external IP that is no address. It is zero if there is none.
	Ephemeral AccessConfig
}

// AccessConfig is an external IP of an interface on Google Cloud.
type AccessConfig struct{ Name, IP, Tier, ReverseDNS, SecurityPolicy string }
