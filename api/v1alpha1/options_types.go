package v1alpha1

// CloudOptions holds one block for each cloud.
type CloudOptions struct {
	// Options for --provider=aws.
	// +optional
	AWS *AWSOptions `json:"aws,omitempty"`

	// Options for --provider=tencent.
	// +optional
	Tencent *TencentOptions `json:"tencent,omitempty"`

	// Options for --provider=gcp.
	// +optional
	GCP *GCPOptions `json:"gcp,omitempty"`
}

// Clouds names the blocks that are set.
func (o CloudOptions) Clouds() []string {
	var clouds []string
	if o.AWS != nil {
		clouds = append(clouds, "aws")
	}
	if o.Tencent != nil {
		clouds = append(clouds, "tencent")
	}
	if o.GCP != nil {
		clouds = append(clouds, "gcp")
	}
	return clouds
}

// RequestedIP returns the only IP that may be allocated, or "" if any will do.
func (o CloudOptions) RequestedIP() string { return string(valueOf(o.AWS).Address) }

// FromOwnRange reports whether the IP comes from a range that the account has brought to the cloud.
func (o CloudOptions) FromOwnRange() bool {
	return valueOf(o.AWS).PublicIPv4Pool != "" || valueOf(o.AWS).IPAMPoolID != ""
}

// BandwidthMbps returns zero if none is set.
func (o CloudOptions) BandwidthMbps() int32 { return valueOf(o.Tencent).BandwidthMbps }

// WithMutable returns o with those fields of from that may change after allocation.
func (o CloudOptions) WithMutable(from CloudOptions) CloudOptions {
	aws, fromAWS := valueOf(o.AWS), valueOf(from.AWS)
	aws.DeviceIndex = fromAWS.DeviceIndex
	tencent, fromTencent := valueOf(o.Tencent), valueOf(from.Tencent)
	tencent.BandwidthMbps, tencent.ReplacePublicIP = fromTencent.BandwidthMbps, fromTencent.ReplacePublicIP
	tencent.InitialBandwidthMbps = fromTencent.InitialBandwidthMbps
	gcp := valueOf(o.GCP)
	gcp.NetworkInterface = valueOf(from.GCP).NetworkInterface
	return CloudOptions{AWS: nilIfZero(aws), Tencent: nilIfZero(tencent), GCP: nilIfZero(gcp)}
}

func valueOf[T comparable](block *T) (value T) {
	if block != nil {
		value = *block
	}
	return value
}

func nilIfZero[T comparable](block T) *T {
	var zero T
	if block == zero {
		return nil
	}
	return &block
}

// IPv4Address is an IPv4 address in dotted form.
//
// +kubebuilder:validation:MaxLength=15
// +kubebuilder:validation:XValidation:rule=`self.matches('^((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])$')`,message="must be an IPv4 address such as 203.0.113.7, without spaces"
type IPv4Address string

// AWSOptions configure an Elastic IP.
//
// +kubebuilder:validation:XValidation:rule=`!(has(self.publicIPv4Pool) && has(self.ipamPoolID))`,message="publicIPv4Pool and ipamPoolID exclude each other"
type AWSOptions struct {
	// Allocate exactly this IP and never another: one of a BYOIP or IPAM pool, or a released one that AWS can still
	// recover. It is not allowed in a pool's template or beside existing. Immutable.
	// +optional
	Address IPv4Address `json:"address,omitempty"`

	// Allocate from this pool of your own addresses (BYOIP). Immutable.
	// +optional
	PublicIPv4Pool ResourceID `json:"publicIPv4Pool,omitempty"`

	// Allocate from this IPAM pool. Immutable.
	// +optional
	IPAMPoolID ResourceID `json:"ipamPoolID,omitempty"`

	// Allocate in this border group, for a Local Zone. Defaults to the region. Immutable.
	// +optional
	NetworkBorderGroup ResourceID `json:"networkBorderGroup,omitempty"`

	// The network interface to bind to. Defaults to 0. A change applies to the next binding.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=63
	// +optional
	DeviceIndex int32 `json:"deviceIndex,omitempty"`
}

// TencentAddressType is a kind of Tencent Cloud address.
//
// +kubebuilder:validation:Enum=AnycastEIP;EIP;HighQualityEIP
type TencentAddressType string

// The Tencent Cloud address types.
const (
	TencentAnycastEIP     TencentAddressType = "AnycastEIP"
	TencentEIP            TencentAddressType = "EIP"
	TencentHighQualityEIP TencentAddressType = "HighQualityEIP"
)

// TencentAnycastZone is where an anycast address is announced.
//
// +kubebuilder:validation:Enum=ANYCAST_ZONE_OVERSEAS;ANYCAST_ZONE_GLOBAL
type TencentAnycastZone string

// TencentChargeType is how an address's traffic is billed.
//
// +kubebuilder:validation:Enum=TRAFFIC_POSTPAID_BY_HOUR;BANDWIDTH_POSTPAID_BY_HOUR;BANDWIDTH_PACKAGE
type TencentChargeType string

// TencentOptions configure a Tencent Cloud address.
//
// +kubebuilder:validation:XValidation:rule=`!has(self.anycastZone) || self.?addressType.orValue('AnycastEIP') == 'AnycastEIP'`,message="anycastZone needs addressType AnycastEIP"
// +kubebuilder:validation:XValidation:rule=`!has(self.bandwidthPackageID) || has(self.chargeType) && self.chargeType == 'BANDWIDTH_PACKAGE'`,message="bandwidthPackageID needs chargeType BANDWIDTH_PACKAGE"
// +kubebuilder:validation:XValidation:rule=`self.?bandwidthMbps.orValue(0) <= 100 || (has(self.chargeType) ? self.chargeType == 'BANDWIDTH_PACKAGE' : self.?addressType.orValue('AnycastEIP') == 'AnycastEIP')`,message="bandwidthMbps above 100 needs chargeType BANDWIDTH_PACKAGE, or AnycastEIP with no chargeType"
// +kubebuilder:validation:XValidation:rule=`self.?initialBandwidthMbps.orValue(0) <= 100 || (has(self.chargeType) ? self.chargeType == 'BANDWIDTH_PACKAGE' : self.?addressType.orValue('AnycastEIP') == 'AnycastEIP')`,message="initialBandwidthMbps above 100 needs chargeType BANDWIDTH_PACKAGE, or AnycastEIP with no chargeType"
type TencentOptions struct {
	// Defaults to AnycastEIP. Immutable.
	// +optional
	AddressType TencentAddressType `json:"addressType,omitempty"`

	// Defaults to the cloud's choice, ANYCAST_ZONE_OVERSEAS. Immutable.
	// +optional
	AnycastZone TencentAnycastZone `json:"anycastZone,omitempty"`

	// The outbound limit. If unset, a new address gets initialBandwidthMbps and an existing one keeps its own.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2000
	// +optional
	BandwidthMbps int32 `json:"bandwidthMbps,omitempty"`

	// The outbound limit of a newly allocated address, if bandwidthMbps is unset. It never changes an existing
	// address. Defaults to 100.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2000
	// +optional
	InitialBandwidthMbps int32 `json:"initialBandwidthMbps,omitempty"`

	// Defaults to the cloud's choice. Immutable.
	// +optional
	ChargeType TencentChargeType `json:"chargeType,omitempty"`

	// The bandwidth package to join. Immutable.
	// +optional
	BandwidthPackageID ResourceID `json:"bandwidthPackageID,omitempty"`

	// Bind even to a node that has an ordinary public IP, which is then lost for good.
	// +optional
	ReplacePublicIP bool `json:"replacePublicIP,omitempty"`
}
