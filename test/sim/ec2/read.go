package ec2

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"externalip.dev/operator/internal/cloudmodel"
)

const maxFilterValues = 200

type addressXML struct {
	AllocationID  string   `xml:"allocationId"`
	PublicIP      string   `xml:"publicIp,omitempty"`
	CarrierIP     string   `xml:"carrierIp,omitempty"`
	Domain        string   `xml:"domain"`
	BorderGroup   string   `xml:"networkBorderGroup"`
	AssociationID string   `xml:"associationId,omitempty"`
	InstanceID    string   `xml:"instanceId,omitempty"`
	InterfaceID   string   `xml:"networkInterfaceId,omitempty"`
	PrivateIP     string   `xml:"privateIpAddress,omitempty"`
	Tags          []tagXML `xml:"tagSet>item"`
}

type tagXML struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type eniXML struct {
	ID          string          `xml:"networkInterfaceId"`
	PrivateIP   string          `xml:"privateIpAddress"`
	Attachment  *attachmentXML  `xml:"attachment"`
	Association *associationXML `xml:"association"`
	VPC         string          `xml:"vpcId"`
	Subnet      string          `xml:"subnetId"`
	Type        string          `xml:"interfaceType,omitempty"`
	Tags        []tagXML        `xml:"tagSet>item"`
	privateIPsXML
	Groups []groupXML `xml:"groupSet>item"`
}

type privateIPsXML struct {
	PrivateIPs []privateIPXML `xml:"privateIpAddressesSet>item"`
	Prefixes   []prefixXML    `xml:"ipv4PrefixSet>item"`
}

type prefixXML struct {
	Prefix string `xml:"ipv4Prefix"`
}

type privateIPXML struct {
	IP          string          `xml:"privateIpAddress"`
	Primary     bool            `xml:"primary"`
	Association *associationXML `xml:"association"`
}

type attachmentXML struct {
	InstanceID  string `xml:"instanceId"`
	DeviceIndex int    `xml:"deviceIndex"`
}

type associationXML struct {
	PublicIP     string `xml:"publicIp,omitempty"`
	CarrierIP    string `xml:"carrierIp,omitempty"`
	AllocationID string `xml:"allocationId,omitempty"`
}

type limitXML struct {
	Name  string `xml:"attributeName"`
	Value int    `xml:"attributeValueSet>item>attributeValue"`
}

// ipsOf returns an address's IP under the name that EC2 gives it.
func ipsOf(address cloudmodel.Address) (publicIP, carrierIP string) {
	if isWavelength(address.BorderGroup) {
		return "", address.IP
	}
	return address.IP, ""
}

// filter returns a test for the one filter that an action supports here. Values may hold wildcards.
func (q query) filter(supported string) (func(string) bool, error) {
	if !q.Has("Filter.1.Name") {
		return func(string) bool { return true }, nil
	}
	if name := q.Get("Filter.1.Name"); name != supported || q.Has("Filter.2.Name") {
		return nil, cloudmodel.Refuse("InvalidParameterValue", "The filter '"+name+"' is invalid")
	}
	values := q.list("Filter.1.Value")
	if len(values) > maxFilterValues {
		return nil, cloudmodel.Refuse("FilterLimitExceeded",
			"The maximum number of filter values specified on a single call is 200")
	}
	wildcards := strings.NewReplacer(`\\\\`, `\\`, `\\\*`, `\*`, `\\\?`, `\?`, `\*`, `.*`, `\?`, `.?`)
	for i, value := range values {
		values[i] = wildcards.Replace(regexp.QuoteMeta(value))
	}
	pattern, err := regexp.Compile(fmt.Sprintf("^(?:%s)$", strings.Join(values, "|")))
	if err != nil {
		return nil, cloudmodel.Refuse("InvalidParameterValue", err.Error())
	}
	return pattern.MatchString, nil
}

func (s *Simulator) describeAddresses(tx *cloudmodel.Tx, q query) (answer reply, err error) {
	matches, err := q.filter("allocation-id")
	if err != nil {
		return answer, err
	}
	visible, ids := tx.Visible(), q.list("AllocationId")
	for _, id := range ids {
		if !slices.ContainsFunc(visible, func(address cloudmodel.Address) bool { return address.ID == id }) {
			return answer, cloudmodel.Refuse("InvalidAllocationID.NotFound",
				"The allocation ID '"+id+"' does not exist")
		}
	}
	for _, a := range visible {
		if !matches(a.ID) || len(ids) > 0 && !slices.Contains(ids, a.ID) {
			continue
		}
		item := addressXML{
			AllocationID:  a.ID,
			Domain:        "vpc",
			BorderGroup:   a.BorderGroup,
			AssociationID: a.AssociationID,
			InstanceID:    a.Instance,
			InterfaceID:   a.Interface,
			PrivateIP:     a.PrivateIP,
		}
		if isBranch(a.Interface) && !s.NamesInstanceOfBranch {
			item.InstanceID = ""
		}
		item.PublicIP, item.CarrierIP = ipsOf(a)
		for key, value := range a.Tags {
			item.Tags = append(item.Tags, tagXML{key, value})
		}
		answer.Addresses = append(answer.Addresses, item)
	}
	return answer, nil
}

// interfaceFilters return the values of an interface that each filter looks at.
var interfaceFilters = map[string]func(eniXML) []string{
	"network-interface-id": func(eni eniXML) []string { return []string{eni.ID} },
	"attachment.instance-id": func(eni eniXML) []string {
		return []string{ptr.Deref(eni.Attachment, attachmentXML{}).InstanceID}
	},
	"group-id": func(eni eniXML) (ids []string) {
		for _, group := range eni.Groups {
			ids = append(ids, group.ID)
		}
		return ids
	},
	"tag:" + tagTrunk: func(eni eniXML) (values []string) {
		for _, tag := range eni.Tags {
			values = append(values, tag.Value)
		}
		return values
	},
}

func (s *Simulator) describeInterfaces(tx *cloudmodel.Tx, q query) (answer reply, err error) {
	filter, readTime := q.Get("Filter.1.Name"), tx.ReadTime()
	if interfaceFilters[filter] == nil {
		filter = "attachment.instance-id"
	}
	matches, err := q.filter(filter)
	if err != nil {
		return answer, err
	}
	associations, secondary := map[string]*associationXML{}, map[string][]privateIPXML{}
	for _, address := range tx.Visible() {
		association := &associationXML{AllocationID: address.ID}
		association.PublicIP, association.CarrierIP = ipsOf(address)
		if address.Secondary {
			secondary[address.Interface] = append(secondary[address.Interface],
				privateIPXML{IP: address.PrivateIP, Association: association})
		} else {
			associations[address.Interface] = association
		}
	}
	var all []eniXML
	for _, instance := range append(tx.Instances(), cloudmodel.Instance{Interfaces: tx.DetachedInterfaces()}) {
		for device, eni := range instance.Interfaces {
			item := eniXML{
				ID: eni.ID, PrivateIP: eni.PrivateIP, Association: associations[eni.ID], VPC: VPC,
				Subnet:        subnetOf(instance),
				privateIPsXML: s.privateIPsOf(eni, associations[eni.ID], secondary[eni.ID]),
			}
			if instance.ID != "" {
				item.Attachment = &attachmentXML{instance.ID, device}
			}
			for _, id := range tx.GroupsOn(eni.ID, readTime) {
				item.Groups = append(item.Groups, groupXML{ID: id})
			}
			if item.Association == nil && device == 0 && instance.OrdinaryIP != "" {
				item.Association = &associationXML{PublicIP: instance.OrdinaryIP}
			}
			all = append(all, item)
		}
		all = append(all, trunkAndBranchesOf(instance, secondary)...)
	}
	all = slices.DeleteFunc(all, func(eni eniXML) bool {
		return !slices.ContainsFunc(interfaceFilters[filter](eni), matches)
	})
	// EC2 promises no order, so the primary interface comes last.
	slices.SortFunc(all, func(a, b eniXML) int { return cmp.Compare(b.ID, a.ID) })

	offset, _ := strconv.Atoi(q.Get("NextToken"))
	answer.Interfaces = all[min(offset, len(all)):]
	if size, _ := strconv.Atoi(q.Get("MaxResults")); size > 0 && len(answer.Interfaces) > size {
		answer.Interfaces, answer.NextToken = answer.Interfaces[:size], strconv.Itoa(offset+size)
	}
	return answer, nil
}

// privateIPsOf gets the secondary IPs of the interface that have an address.
func (s *Simulator) privateIPsOf(eni cloudmodel.Interface, own *associationXML, bound []privateIPXML) privateIPsXML {
	all := privateIPsXML{PrivateIPs: []privateIPXML{{eni.PrivateIP, true, own}}}
	for _, assigned := range eni.Secondary {
		shown := slices.DeleteFunc(slices.Clone(bound), func(item privateIPXML) bool {
			return !assigned.Contains(netip.MustParseAddr(item.IP))
		})
		switch {
		case !assigned.IsSingleIP():
			all.Prefixes = append(all.Prefixes, prefixXML{assigned.String()})
			if s.HidesAddressesInPrefixes {
				continue
			}
		case len(shown) == 0:
			shown = []privateIPXML{{IP: assigned.Addr().String()}}
		}
		all.PrivateIPs = append(all.PrivateIPs, shown...)
	}
	return all
}

func (*Simulator) describeAttributes(tx *cloudmodel.Tx, _ query) (reply, error) {
	return reply{Attributes: []limitXML{{"vpc-max-elastic-ips", tx.Quota}}}, nil
}
