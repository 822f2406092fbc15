package ec2

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/utils/ptr"

	"externalip.dev/operator/internal/cloudmodel"
)

const (
	maxTags        = 50
	maxKeyLength   = 128
	maxValueLength = 256
)

func setTags(on map[string]string, tags map[string]*string) error {
	for key, value := range tags {
		on[key] = ptr.Deref(value, "")
		tooLong := utf8.RuneCountInString(key) > maxKeyLength || utf8.RuneCountInString(on[key]) > maxValueLength
		if key == "" || tooLong || strings.HasPrefix(key, "aws:") {
			return cloudmodel.Refuse("InvalidParameterValue", "Tag "+key+" is too long or reserved.")
		}
	}
	if len(on) > maxTags {
		return cloudmodel.Refuse("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")
	}
	return nil
}

// checkWantedIP refuses an IP that is neither free in the named pool nor, with no pool named, recoverable.
func (s *Simulator) checkWantedIP(tx *cloudmodel.Tx, wanted, pool string) error {
	ip, err := netip.ParseAddr(wanted)
	switch {
	case err != nil:
		return cloudmodel.Refuse("InvalidParameterValue", "Invalid value '"+wanted+"' for address.")
	case len(tx.Where(func(address *cloudmodel.Address) bool { return address.IP == wanted })) > 0:
		return cloudmodel.Refuse("InvalidParameterValue", "The address "+wanted+" is already allocated.")
	case pool != "" && !s.Pools[pool].Contains(ip), pool == "" && !tx.Recoverable(wanted):
		return cloudmodel.Refuse("InvalidAddress.NotFound", "Address "+wanted+" not found.")
	}
	return nil
}

func (s *Simulator) allocate(tx *cloudmodel.Tx, q query) (reply, error) {
	tags := map[string]string{}
	if err := setTags(tags, q.tags("TagSpecification.1.Tag")); err != nil {
		return reply{}, err
	}
	if len(tags) > 0 && q.Get("TagSpecification.1.ResourceType") != "elastic-ip" {
		return reply{}, cloudmodel.Refuse("InvalidParameterValue",
			"That is not a valid taggable resource type for this operation.")
	}
	pool := cmp.Or(q.Get("PublicIpv4Pool"), q.Get("IpamPoolId"))
	if q.Has("Address") {
		if err := s.checkWantedIP(tx, q.Get("Address"), pool); err != nil {
			return reply{}, err
		}
	}
	if !q.Has("PublicIpv4Pool") && tx.Count() >= tx.Quota {
		return reply{}, cloudmodel.ErrQuota
	}
	address := tx.NewAddress(tags)
	address.IP, address.Source = cmp.Or(q.Get("Address"), address.IP), pool
	address.BorderGroup = cmp.Or(q.Get("NetworkBorderGroup"), address.BorderGroup)
	tx.Put(address)
	answer := reply{AllocationID: address.ID, BorderGroup: address.BorderGroup}
	answer.PublicIP, answer.CarrierIP = ipsOf(address)
	return answer, nil
}

func find(tx *cloudmodel.Tx, id, code string) (cloudmodel.Address, error) {
	address, exists := tx.Get(id)
	if !exists {
		return address, cloudmodel.Refuse(code, "The allocation ID '"+id+"' does not exist")
	}
	return address, nil
}

func target(tx *cloudmodel.Tx, q query) (cloudmodel.Instance, cloudmodel.Interface, error) {
	if id := q.Get("InstanceId"); id != "" {
		instance, exists := tx.Instance(id)
		if !exists || len(instance.Interfaces) != 1 || q.Has("NetworkInterfaceId") {
			return instance, cloudmodel.Interface{}, cloudmodel.Refuse("InvalidInstanceID",
				"There are multiple interfaces attached to instance '"+id+"'.")
		}
		return instance, instance.Interfaces[0], nil
	}
	id := q.Get("NetworkInterfaceId")
	for _, instance := range tx.Instances() {
		for _, eni := range slices.Concat(instance.Interfaces, instance.Branches) {
			if eni.ID == id {
				return instance, eni, nil
			}
		}
	}
	return cloudmodel.Instance{}, cloudmodel.Interface{}, cloudmodel.Refuse("InvalidNetworkInterfaceID.NotFound",
		"The networkInterface ID '"+id+"' does not exist")
}

func (s *Simulator) associate(tx *cloudmodel.Tx, q query) (reply, error) {
	address, err := find(tx, q.Get("AllocationId"), "InvalidAllocationID.NotFound")
	if err != nil {
		return reply{}, err
	}
	instance, eni, err := target(tx, q)
	privateIP := cmp.Or(q.Get("PrivateIpAddress"), eni.PrivateIP)
	holder, _ := instance.InterfaceWith(privateIP)
	taken := tx.Where(func(other *cloudmodel.Address) bool {
		return other.Secondary && other.Interface == eni.ID && other.PrivateIP == privateIP && other.ID != address.ID
	})
	switch {
	case err != nil:
		return reply{}, err
	case holder.ID != eni.ID:
		return reply{}, cloudmodel.Refuse("InvalidParameterValue", "The interface has no private IP "+privateIP)
	case len(taken) > 0 && s.RefusesTakenPrivateIP:
		return reply{}, cloudmodel.Refuse("Resource.AlreadyAssociated", privateIP+" is already associated")
	case address.OnGateway():
		return reply{}, cloudmodel.Refuse("AuthFailure", "You do not have permission to access the specified resource.")
	case instance.Pending:
		return reply{}, cloudmodel.Refuse("IncorrectInstanceState",
			"The pending instance is not in a valid state for this operation")
	case instance.RefusesBinding:
		return reply{}, cloudmodel.Refuse("Gateway.NotAttached", "The network is not attached to any internet gateway")
	case address.BorderGroup != cmp.Or(instance.BorderGroup, Style.Region):
		return reply{}, cloudmodel.Refuse("OperationNotPermitted",
			"Cannot associate addresses across network border groups")
	case address.Bound() && q.Get("AllowReassociation") == "false" &&
		(address.Interface != eni.ID || address.PrivateIP != privateIP || s.RepeatFails):
		return reply{}, cloudmodel.Refuse("Resource.AlreadyAssociated", "resource "+address.ID+" is already associated")
	}
	return reply{Return: true, AssociationID: tx.BindTo(address, instance.ID, eni, privateIP).AssociationID}, nil
}

func (s *Simulator) disassociate(tx *cloudmodel.Tx, q query) (reply, error) {
	id := q.Get("AssociationId")
	found := tx.Where(func(address *cloudmodel.Address) bool { return address.Bound() && address.AssociationID == id })
	switch {
	case len(found) == 0 && s.ScopedPolicy:
		return reply{}, cloudmodel.ErrDenied
	case len(found) == 0:
		return reply{}, cloudmodel.Refuse("InvalidAssociationID.NotFound", "The association ID '"+id+"' does not exist")
	case found[0].OnGateway():
		return reply{}, cloudmodel.Refuse("AuthFailure", "You do not have permission to access the specified resource.")
	}
	tx.Unbind(found[0])
	return reply{Return: true}, nil
}

func (s *Simulator) release(tx *cloudmodel.Tx, q query) (reply, error) {
	address, err := find(tx, q.Get("AllocationId"), "InvalidAllocationID.NotFound")
	switch {
	case err != nil:
		return reply{}, err
	case cmp.Or(q.Get("NetworkBorderGroup"), Style.Region) != address.BorderGroup:
		return reply{}, cloudmodel.Refuse("InvalidAddress.NotFound", "Address "+address.IP+" not found.")
	case address.Locked:
		return reply{}, cloudmodel.Refuse("InvalidAddress.Locked", "The address is locked to your account.")
	case address.PTRSet:
		return reply{}, cloudmodel.Refuse("InvalidAddress.PtrSet", "The address has a PTR record associated with it.")
	case address.Bound() && !s.DefaultVPC:
		return reply{}, cloudmodel.Refuse("InvalidIPAddress.InUse", "Address "+address.IP+" is in use.")
	}
	tx.Delete(address.ID)
	return reply{Return: true}, nil
}

func (*Simulator) createTags(tx *cloudmodel.Tx, q query) (reply, error) {
	address, err := find(tx, q.Get("ResourceId.1"), "InvalidElasticIpID.NotFound")
	if err == nil {
		err = setTags(address.Tags, q.tags("Tag"))
	}
	if err == nil {
		tx.Put(address)
	}
	return reply{Return: true}, err
}

func (*Simulator) deleteTags(tx *cloudmodel.Tx, q query) (reply, error) {
	address, err := find(tx, q.Get("ResourceId.1"), "InvalidElasticIpID.NotFound")
	if err != nil {
		return reply{}, err
	}
	named := q.tags("Tag")
	if len(named) == 0 {
		clear(address.Tags)
	}
	for key, value := range named {
		if value == nil || *value == address.Tags[key] {
			delete(address.Tags, key)
		}
	}
	tx.Put(address)
	return reply{Return: true}, nil
}
