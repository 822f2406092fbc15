package tencent

import "externalip.dev/operator/api/v1alpha1"

// The requests and replies of the few actions that we call. Field names are the API's own.

type addressTag struct{ Key, Value string }

type filter struct {
	Name   string
	Values []string
}

type address struct {
	ID             string `json:"AddressId"`
	IP             string `json:"AddressIp"`
	Name           string `json:"AddressName"`
	Status         string `json:"AddressStatus"`
	Type           string `json:"AddressType"`
	InstanceID     string `json:"InstanceId"`
	InterfaceID    string `json:"NetworkInterfaceId"`
	PrivateIP      string `json:"PrivateAddressIp"`
	IsArrears      bool
	IsBlocked      bool
	CascadeRelease bool
	Bandwidth      int32
	TagSet         []addressTag
}

type describeAddresses struct {
	AddressIDs []string `json:"AddressIds,omitempty"`
	Filters    []filter `json:",omitempty"`
	Offset     int
	Limit      int
}

type addressPage struct {
	TotalCount int
	AddressSet []address
}

type allocateAddresses struct {
	ClientToken             string
	AddressName             string `json:",omitempty"`
	AddressType             v1alpha1.TencentAddressType
	AnycastZone             v1alpha1.TencentAnycastZone `json:",omitempty"`
	InternetChargeType      v1alpha1.TencentChargeType  `json:",omitempty"`
	InternetMaxBandwidthOut int32                       `json:",omitempty"`
	BandwidthPackageID      v1alpha1.ResourceID         `json:"BandwidthPackageId,omitempty"`
	Tags                    []addressTag                `json:",omitempty"`
}

type allocated struct{ AddressSet []string }

type associateAddress struct {
	AddressID  string `json:"AddressId"`
	InstanceID string `json:"InstanceId"`
}

type disassociateAddress struct {
	AddressID string `json:"AddressId"`
}

type releaseAddresses struct {
	AddressIDs []string `json:"AddressIds"`
}

type modifyAddressesBandwidth struct {
	AddressIDs              []string `json:"AddressIds"`
	InternetMaxBandwidthOut int32
}

type returnNormalAddresses struct {
	AddressIPs []string `json:"AddressIps"`
}

type describeNetworkAccountType struct{}

type accountType struct{ NetworkAccountType string }

type describeAddressQuota struct{}

type quotas struct {
	QuotaSet []struct {
		ID           string `json:"QuotaId"`
		QuotaCurrent int
		QuotaLimit   int
	}
}

type describeInstances struct {
	InstanceIDs []string `json:"InstanceIds,omitempty"`
	Limit       int
}

type instancePage struct {
	InstanceSet []struct {
		ID    string `json:"InstanceId"`
		State string `json:"InstanceState"`
	}
}

type getCallerIdentity struct{}

type callerIdentity struct {
	AccountID string `json:"AccountId"`
}

type createTag struct{ TagKey, TagValue string }

type tagResources struct {
	ResourceList []string
	Tags         []createTag
}

type unTagResources struct {
	ResourceList []string
	TagKeys      []string
}

type tagOutcome struct {
	FailedResources []struct{ Code, Message string }
}

func (describeAddresses) action() action          { return vpcAction("DescribeAddresses") }
func (allocateAddresses) action() action          { return vpcAction("AllocateAddresses") }
func (associateAddress) action() action           { return vpcAction("AssociateAddress") }
func (disassociateAddress) action() action        { return vpcAction("DisassociateAddress") }
func (releaseAddresses) action() action           { return vpcAction("ReleaseAddresses") }
func (modifyAddressesBandwidth) action() action   { return vpcAction("ModifyAddressesBandwidth") }
func (returnNormalAddresses) action() action      { return vpcAction("ReturnNormalAddresses") }
func (describeNetworkAccountType) action() action { return vpcAction("DescribeNetworkAccountType") }
func (describeAddressQuota) action() action       { return vpcAction("DescribeAddressQuota") }
func (createTag) action() action                  { return tagAction("CreateTag") }
func (tagResources) action() action               { return tagAction("TagResources") }
func (unTagResources) action() action             { return tagAction("UnTagResources") }
func (describeInstances) action() action          { return cvmAction("DescribeInstances") }
func (getCallerIdentity) action() action          { return stsAction("GetCallerIdentity") }
