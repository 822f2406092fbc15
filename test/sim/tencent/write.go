package tencent

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"externalip.dev/operator/internal/cloudmodel"
)

const (
	anycast        = "AnycastEIP"
	firstTaskID    = 7000
	maxTokenLength = 64
	// The bandwidth limits, in Mbps, of an address that is billed alone and of one in a bandwidth package.
	maxOwnBandwidth     = 100
	maxPackageBandwidth = 2000
)

func task(tx *cloudmodel.Tx) reply { return reply{TaskID: strconv.Itoa(firstTaskID + tx.Serial())} }

var namePattern = regexp.MustCompile(`^[-\w\p{Han}]{0,128}$`)

type allocateRequest struct {
	AddressName                                               string
	ClientToken, AddressType, AnycastZone, InternetChargeType string
	BandwidthPackageID                                        string `json:"BandwidthPackageId"`
	InternetMaxBandwidthOut                                   int32
	Tags                                                      []tag
}

func (s *Simulator) checkAllocation(request allocateRequest) error {
	chargeType, isAnycast := request.InternetChargeType, request.AddressType == anycast
	maxBandwidth := int32(maxOwnBandwidth)
	if chargeType == "BANDWIDTH_PACKAGE" || isAnycast && chargeType == "" {
		maxBandwidth = maxPackageBandwidth
	}
	switch {
	case len(request.ClientToken) > maxTokenLength,
		!slices.Contains([]string{"", "EIP", anycast, "HighQualityEIP"}, request.AddressType):
		return cloudmodel.Refuse("InvalidParameterValue", "ClientToken or AddressType is invalid.")
	case !namePattern.MatchString(request.AddressName):
		return cloudmodel.Refuse("InvalidParameterValue", "AddressName is invalid.")
	case request.AnycastZone != "" && request.AddressType != anycast,
		request.BandwidthPackageID != "" && request.InternetChargeType != "BANDWIDTH_PACKAGE",
		s.Legacy && !isAnycast && (chargeType != "" || request.InternetMaxBandwidthOut != 0):
		return cloudmodel.Refuse("InvalidParameterValue.Combination", "The parameters cannot be combined.")
	case request.InternetMaxBandwidthOut < 0 || request.InternetMaxBandwidthOut > maxBandwidth:
		return cloudmodel.Refuse("InvalidParameterValue.BandwidthOutOfRange", "The bandwidth is out of range.")
	}
	for _, pair := range request.Tags {
		if err := s.checkPair(pair); err != nil {
			return err
		}
		if s.TagsMustExist && !s.hasPair(pair) {
			return cloudmodel.Refuse("InvalidParameterValue.TagNotExisted", "The tag does not exist.")
		}
	}
	return nil
}

// undelivered stands for the address of a token whose delivery failed.
const undelivered = "-"

func (s *Simulator) allocate(tx *cloudmodel.Tx, request allocateRequest) (reply, error) {
	id := s.tokens[request.ClientToken]
	if id == undelivered {
		return reply{}, cloudmodel.Refuse("UnsupportedOperation.DeliveryFailed",
			"Delivery failed. Retry with a new ClientToken.")
	}
	if _, exists := tx.Get(id); !exists && (id == "" || !s.TokensOutliveAddresses) {
		if err := s.checkAllocation(request); err != nil {
			return reply{}, err
		}
		if tx.Count() >= tx.Quota {
			return reply{}, cloudmodel.ErrQuota
		}
		if s.allocations >= s.dailyQuota(tx) {
			return reply{}, cloudmodel.Refuse("AddressQuotaLimitExceeded.DailyAllocate",
				"The daily limit of requests is reached.")
		}
		id = s.create(tx, request)
	}
	answer := task(tx)
	var err error
	answer.AddressSet, err = json.Marshal([]string{id})
	return answer, err
}

func (s *Simulator) create(tx *cloudmodel.Tx, request allocateRequest) string {
	address := tx.NewAddress(map[string]string{"qcs:tag:createdBy": "simulated"})
	for _, pair := range request.Tags {
		address.Tags[pair.Key] = pair.Value
		s.addPair(pair)
	}
	address.Name = request.AddressName
	address.Phase = cloudmodel.Creating
	address.Kind, address.Source = cmp.Or(request.AddressType, "EIP"), request.AnycastZone
	if !s.Legacy || address.Kind == anycast {
		address.BandwidthMbps = cmp.Or(request.InternetMaxBandwidthOut, 1)
	}
	tx.Put(address)
	s.allocations++
	remember := func(id string) {
		if request.ClientToken != "" {
			s.tokens[request.ClientToken] = id
		}
	}
	remember(address.ID)
	tx.Later(address.ID, cloudmodel.Creating, func(tx *cloudmodel.Tx, address cloudmodel.Address) {
		if tx.Doomed {
			remember(undelivered)
			tx.Delete(address.ID)
			return
		}
		tx.Put(address)
	})
	return address.ID
}

// settled returns an address if it is at rest, and bound or not as the action needs.
func settled(tx *cloudmodel.Tx, id string, bound bool, wrongState string) (cloudmodel.Address, error) {
	address, exists := tx.Get(id)
	switch {
	case id == "":
		return address, cloudmodel.Refuse("MissingParameter", "An address id is required.")
	case !exists:
		return address, cloudmodel.Refuse("InvalidAddressId.NotFound", "The EIP "+id+" does not exist.")
	case address.Phase != cloudmodel.Settled || address.Bound() != bound:
		return address, cloudmodel.Refuse(wrongState, "The EIP's status does not permit this operation.")
	}
	return address, nil
}

type associateRequest struct {
	AddressID  string `json:"AddressId"`
	InstanceID string `json:"InstanceId"`
}

func (s *Simulator) associate(tx *cloudmodel.Tx, request associateRequest) (reply, error) {
	address, err := settled(tx, request.AddressID, false, "UnsupportedOperation.AddressStatusNotPermit")
	instance, exists := tx.Instance(request.InstanceID)
	onPrimary := func(other *cloudmodel.Address) bool { return other.Interface == instance.Interfaces[0].ID }
	switch {
	case err != nil:
		return reply{}, err
	case !exists:
		return reply{}, cloudmodel.Refuse("InvalidInstanceId.NotFound", "The instance does not exist.")
	case instance.RefusesBinding:
		return reply{}, cloudmodel.Refuse("InvalidInstance.NotSupported", "The instance does not support an EIP.")
	case instance.Pending || instance.Terminating:
		return reply{}, cloudmodel.Refuse("InvalidParameterValue.InvalidInstanceState",
			"The instance's state does not permit this operation.")
	case len(tx.Where(onPrimary)) > 0:
		return reply{}, cloudmodel.Refuse("InvalidInstanceId.AlreadyBindEip",
			"The instance is already bound to an EIP.")
	case instance.OrdinaryIP != "" && s.OrdinaryIPBlocks:
		return reply{}, cloudmodel.Refuse("InvalidParameterValue.InstanceHasWanIP",
			"The instance already has a public IP.")
	}
	instance.OrdinaryIP = ""
	tx.PutInstance(instance)
	address.Phase = cloudmodel.Binding
	tx.Bind(address, instance.ID, instance.Interfaces[0])
	tx.Later(address.ID, cloudmodel.Binding, func(tx *cloudmodel.Tx, address cloudmodel.Address) {
		if tx.Doomed {
			address.Holder = cloudmodel.Holder{}
		}
		tx.Put(address)
	})
	return task(tx), nil
}

type disassociateRequest struct {
	AddressID string `json:"AddressId"`
}

func (*Simulator) disassociate(tx *cloudmodel.Tx, request disassociateRequest) (reply, error) {
	address, err := settled(tx, request.AddressID, true, "InvalidAddressIdStatus.NotPermit")
	if err != nil {
		return reply{}, err
	}
	if address.OnGateway() {
		return reply{}, cloudmodel.Refuse("UnsupportedOperation", "An EIP cannot be unbound from a NAT gateway here.")
	}
	return begin(tx, address, cloudmodel.Unbinding, (*cloudmodel.Tx).Unbind), nil
}

type releaseRequest struct {
	AddressIDs []string `json:"AddressIds"`
}

func (*Simulator) release(tx *cloudmodel.Tx, request releaseRequest) (reply, error) {
	address, err := settled(tx, only(request.AddressIDs), false, "InvalidAddressState")
	if err != nil {
		return reply{}, err
	}
	if address.Locked {
		return reply{}, cloudmodel.Refuse("OperationDenied.AddressDeletionProtectionEnabled",
			"Deletion protection is enabled.")
	}
	finish := func(tx *cloudmodel.Tx, address cloudmodel.Address) { tx.Delete(address.ID) }
	return begin(tx, address, cloudmodel.Releasing, finish), nil
}

// begin starts a task that rolls back if it fails.
func begin(
	tx *cloudmodel.Tx, address cloudmodel.Address, phase cloudmodel.Phase,
	finish func(*cloudmodel.Tx, cloudmodel.Address),
) reply {
	address.Phase = phase
	tx.Put(address)
	if tx.Doomed {
		finish = (*cloudmodel.Tx).Put
	}
	tx.Later(address.ID, phase, finish)
	return task(tx)
}

// only returns "" unless there is exactly one value, since batches are undocumented.
func only(values []string) string {
	if len(values) != 1 {
		return ""
	}
	return values[0]
}

type bandwidthRequest struct {
	AddressIDs              []string `json:"AddressIds"`
	InternetMaxBandwidthOut int32
}

func (*Simulator) modifyBandwidth(tx *cloudmodel.Tx, request bandwidthRequest) (reply, error) {
	id := only(request.AddressIDs)
	current, _ := tx.Get(id)
	address, err := settled(tx, id, current.Bound(), "UnsupportedOperation.AddressStatusNotPermit")
	if err != nil {
		return reply{}, err
	}
	address.BandwidthMbps = request.InternetMaxBandwidthOut
	if address.BandwidthMbps < 1 || address.BandwidthMbps > maxPackageBandwidth {
		return reply{}, cloudmodel.Refuse("InvalidParameterValue.BandwidthOutOfRange", "The bandwidth is out of range.")
	}
	tx.Put(address)
	return task(tx), nil
}

type returnRequest struct {
	AddressIPs []string `json:"AddressIps"`
}

func (*Simulator) returnOrdinary(tx *cloudmodel.Tx, request returnRequest) (reply, error) {
	for _, instance := range tx.Instances() {
		if instance.OrdinaryIP != "" && instance.OrdinaryIP == only(request.AddressIPs) {
			instance.OrdinaryIP = ""
			tx.PutInstance(instance)
			return reply{}, nil
		}
	}
	return reply{}, cloudmodel.Refuse("InvalidParameterValue.AddressNotFound", "The address does not exist.")
}
