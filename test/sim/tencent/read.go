package tencent

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"externalip.dev/operator/internal/cloudmodel"
)

const (
	maxPage     = 100
	defaultPage = 20
	ordinary    = "WanIP"
)

var idPattern = regexp.MustCompile(`^eip-[0-9a-z]{8}$`)

type describeRequest struct {
	AddressIDs []string `json:"AddressIds"`
	Filters    []struct {
		Name   string
		Values []string
	}
	Offset, Limit int
}

// addressJSON has null for what is unset, as the API does.
type addressJSON struct {
	ID             string  `json:"AddressId"`
	IP             *string `json:"AddressIp"`
	Name           string  `json:"AddressName"`
	Status         string  `json:"AddressStatus"`
	Type           string  `json:"AddressType"`
	InstanceID     *string `json:"InstanceId"`
	InterfaceID    *string `json:"NetworkInterfaceId"`
	PrivateIP      *string `json:"PrivateAddressIp"`
	CascadeRelease bool
	Bandwidth      *int32
	TagSet         []tag
}

func nullable[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

var statuses = map[cloudmodel.Phase]string{
	cloudmodel.Settled:   "UNBIND",
	cloudmodel.Creating:  "CREATING",
	cloudmodel.Binding:   "BINDING",
	cloudmodel.Unbinding: "UNBINDING",
	cloudmodel.Releasing: "OFFLINING",
}

func toJSON(from cloudmodel.Address) addressJSON {
	status := statuses[from.Phase]
	switch {
	case from.Phase == cloudmodel.Creating:
		from.IP = ""
	case from.Phase == cloudmodel.Settled && from.BareInterface:
		status = "BIND_ENI"
	case from.Phase == cloudmodel.Settled && from.Bound():
		status, from.Instance = "BIND", cmp.Or(from.Instance, "nat-00000001")
	}
	address := addressJSON{
		ID:             from.ID,
		IP:             nullable(from.IP),
		Name:           cmp.Or(from.Name, "未命名"),
		Status:         status,
		Type:           from.Kind,
		InstanceID:     nullable(from.Instance),
		InterfaceID:    nullable(from.Interface),
		PrivateIP:      nullable(from.PrivateIP),
		CascadeRelease: from.CascadeRelease,
		Bandwidth:      nullable(from.BandwidthMbps),
		TagSet:         []tag{},
	}
	for key, value := range from.Tags {
		address.TagSet = append(address.TagSet, tag{key, value})
	}
	return address
}

func (s *Simulator) describe(tx *cloudmodel.Tx, request describeRequest) (answer reply, err error) {
	filters := map[string][]string{}
	for _, filter := range request.Filters {
		if filter.Name != "address-type" && filter.Name != "instance-id" || len(filter.Values) > maxPage {
			return answer, cloudmodel.Refuse("InvalidParameter.InvalidFilter", "The filter "+filter.Name+" is invalid.")
		}
		filters[filter.Name] = filter.Values
	}
	if slices.ContainsFunc(request.AddressIDs, func(id string) bool { return !idPattern.MatchString(id) }) {
		return answer, cloudmodel.Refuse("InvalidParameterValue.AddressIdMalformed", "An address id is malformed.")
	}
	if request.Limit > maxPage || len(request.AddressIDs) > maxPage {
		return answer, cloudmodel.Refuse("InvalidParameterValue.Range", "Limit is out of range.")
	}
	if filters["address-type"] == nil {
		filters["address-type"] = []string{"EIP"}
		if !s.HidesAnycast || len(request.AddressIDs) > 0 {
			filters["address-type"] = []string{"EIP", anycast, "HighQualityEIP"}
		}
	}

	allows := func(values []string, value string) bool { return values == nil || slices.Contains(values, value) }
	found := slices.DeleteFunc(append(tx.Visible(), ordinaryAddresses(tx)...), func(a cloudmodel.Address) bool {
		return !allows(request.AddressIDs, a.ID) ||
			!allows(filters["address-type"], a.Kind) ||
			!allows(filters["instance-id"], a.Instance)
	})
	if s.NewestFirst {
		slices.Reverse(found)
	}
	page := []addressJSON{}
	start := min(request.Offset, len(found))
	end := min(start+cmp.Or(request.Limit, defaultPage), len(found))
	for _, address := range found[start:end] {
		page = append(page, toJSON(address))
	}
	answer.TotalCount = new(len(found))
	answer.AddressSet, err = json.Marshal(page)
	return answer, err
}

func ordinaryAddresses(tx *cloudmodel.Tx) (addresses []cloudmodel.Address) {
	for _, instance := range tx.Instances() {
		if instance.OrdinaryIP != "" {
			addresses = append(addresses, cloudmodel.Address{
				ID:     strings.Replace(instance.ID, "ins-0", "eip-w", 1),
				IP:     instance.OrdinaryIP,
				Kind:   ordinary,
				Holder: cloudmodel.Holder{Instance: instance.ID},
			})
		}
	}
	slices.SortFunc(addresses, func(a, b cloudmodel.Address) int { return cmp.Compare(a.ID, b.ID) })
	return addresses
}

type quota struct {
	ID                       string `json:"QuotaId"`
	QuotaCurrent, QuotaLimit int
}

func (s *Simulator) dailyQuota(tx *cloudmodel.Tx) int { return cmp.Or(s.DailyQuota, 2*tx.Quota) }

func (s *Simulator) describeQuota(tx *cloudmodel.Tx, _ struct{}) (reply, error) {
	return reply{QuotaSet: []quota{
		{"TOTAL_EIP_QUOTA", tx.Count(), tx.Quota},
		{"DAILY_EIP_APPLY", s.allocations, s.dailyQuota(tx)},
	}}, nil
}

func (s *Simulator) describeAccount(*cloudmodel.Tx, struct{}) (reply, error) {
	if s.Legacy {
		return reply{NetworkAccountType: "LEGACY"}, nil
	}
	return reply{NetworkAccountType: "STANDARD"}, nil
}

func (*Simulator) callerIdentity(tx *cloudmodel.Tx, _ struct{}) (reply, error) {
	return reply{AccountID: tx.Identity()}, nil
}
