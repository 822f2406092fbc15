package gce

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/gcplabels"
)

const (
	maxLabels      = 64
	maxDescription = 2048
	// usersLag is the most that the quirk UsersLag adds to the lag of other reads.
	usersLag = 100 * time.Millisecond
)

var (
	namePattern  = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	keyPattern   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][-_\p{Ll}\p{Lo}\p{N}]{0,62}$`)
	valuePattern = regexp.MustCompile(`^[-_\p{Ll}\p{Lo}\p{N}]{0,63}$`)
)

func checkLabels(labels map[string]string) error {
	for key, value := range labels {
		if !keyPattern.MatchString(key) || !valuePattern.MatchString(value) {
			return invalid("labels", key+"="+value, "The label violates format constraints.")
		}
	}
	if len(labels) > maxLabels {
		return invalid("labels", "", "A resource takes at most 64 labels.")
	}
	return nil
}

func numberOf(address cloudmodel.Address) uint64 {
	number, _ := strconv.ParseUint(strings.TrimPrefix(address.ID, "address-"), 10, 64)
	return number
}

// NameOf returns the name of an address, also of one that was made by hand without any.
func NameOf(address cloudmodel.Address) string {
	return cmp.Or(address.Name, "by-hand-"+strings.ReplaceAll(address.IP, ".", "-"))
}

func addressPath(name string) string { return "regions/" + Region + "/addresses/" + name }

// labelsOf returns the labels that the last call wrote, or else those that somebody would write for the tags.
func labelsOf(address cloudmodel.Address) map[string]string {
	if maps.Equal(gcplabels.Tags(address.Labels, address.Description), address.Tags) {
		return address.Labels
	}
	return gcplabels.Labels(address.Tags, address.Description)
}

func fingerprint(labels map[string]string) string {
	sum := sha256.Sum256(fmt.Append(nil, labels))
	return base64.StdEncoding.EncodeToString(sum[:8])
}

func (s *Simulator) toAddress(tx *cloudmodel.Tx, from cloudmodel.Address) *compute.Address {
	labels := labelsOf(from)
	to := &compute.Address{
		Id: numberOf(from), Name: NameOf(from), Address: from.IP, AddressType: "EXTERNAL", NetworkTier: from.Kind,
		Description: from.Description, Labels: labels, LabelFingerprint: fingerprint(labels), Status: "RESERVED",
	}
	if from.Bound() {
		to.Status = "IN_USE"
	} else if from.Phase == cloudmodel.Creating {
		to.Status = "RESERVING"
		if s.NoIPWhileReserving {
			to.Address = ""
		}
	}
	prefix := "https://compute.googleapis.com/compute/v1/projects/"
	if s.UsersLag {
		prefix, from = selfLink, tx.Earlier(from.ID, tx.Lag+min(tx.Settle, usersLag))
	}
	switch {
	case from.Instance != "":
		parts := strings.Split(from.Instance, "/")
		to.Users = []string{prefix + parts[0] + "/zones/" + parts[1] + "/instances/" + parts[2]}
	case from.Bound() && s.ForwardingRuleUses:
		to.Users = []string{prefix + Project + "/regions/" + Region + "/forwardingRules/balancer"}
	case from.Bound():
		to.Users = []string{prefix + Project + "/regions/" + Region + "/routers/nat"}
	}
	return to
}

func (s *Simulator) listAddresses(tx *cloudmodel.Tx, r request) (any, error) {
	// The collection is shared with addresses that are no concern of the operator.
	all := []*compute.Address{
		{Id: 1, Name: "internal", Address: "10.255.0.2", AddressType: "INTERNAL", Status: "RESERVED"},
		{Id: 2, Name: "ipv6", Address: "2001:db8::", AddressType: "EXTERNAL", IpVersion: "IPV6", Status: "RESERVED"},
	}
	for _, address := range tx.Visible() {
		all = append(all, s.toAddress(tx, address))
	}
	return page(r, all, func(a *compute.Address) fields { return fields{"name": a.Name, "address": a.Address} })
}

func (s *Simulator) getAddress(tx *cloudmodel.Tx, r request) (any, error) {
	for _, address := range tx.Visible() {
		if NameOf(address) == r.PathValue("name") {
			return s.toAddress(tx, address), nil
		}
	}
	return nil, notFound(addressPath(r.PathValue("name")))
}

func named(tx *cloudmodel.Tx, name string) (cloudmodel.Address, error) {
	found := tx.Where(func(address *cloudmodel.Address) bool { return NameOf(*address) == name })
	if len(found) == 0 {
		return cloudmodel.Address{}, notFound(addressPath(name))
	}
	return found[0], nil
}

func (s *Simulator) checkNewAddress(tx *cloudmodel.Tx, body *compute.Address) error {
	_, missing := named(tx, body.Name)
	switch {
	case !namePattern.MatchString(body.Name):
		return invalid("resource.name", body.Name, "Must be a match of regex.")
	case s.LimitsDescriptions && len(body.Description) > maxDescription:
		return invalid("resource.description", "", "It is too long.")
	case missing == nil, s.KeepsNamesTaken && s.names[body.Name]:
		return alreadyExists(addressPath(body.Name))
	case body.IpCollection != "" && !strings.Contains(body.IpCollection, "/publicDelegatedPrefixes/"):
		return invalid("resource.ipCollection", body.IpCollection, "The URL is malformed.")
	case body.IpCollection == "" && tx.Count() >= tx.Quota:
		return cloudmodel.ErrQuota
	}
	return checkLabels(body.Labels)
}

func (s *Simulator) insertAddress(tx *cloudmodel.Tx, r request) (any, error) {
	var body compute.Address
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	refused := s.checkNewAddress(tx, &body)
	if s.DropsLabelsAtInsert {
		body.Labels = nil
	}
	address := tx.NewAddress(gcplabels.Tags(body.Labels, body.Description))
	address.Name, address.Labels, address.Description = body.Name, body.Labels, body.Description
	address.Kind, address.Source = cmp.Or(body.NetworkTier, address.Kind), body.IpCollection
	address.Phase = cloudmodel.Creating
	return s.start(tx, r, write{
		target: addressPath(body.Name), targetID: numberOf(address),
		plan: func(tx *cloudmodel.Tx) (func(), error) {
			return func() {
				if created, exists := tx.Get(address.ID); exists {
					created.Phase = cloudmodel.Settled
					tx.Put(created)
				}
			}, refused
		},
		begin: func(tx *cloudmodel.Tx) {
			s.names[body.Name] = true
			tx.Put(address)
		},
		undo: func(tx *cloudmodel.Tx) {
			if _, exists := tx.Get(address.ID); exists {
				tx.Delete(address.ID)
			}
		},
	})
}

// editAddress starts an operation on the address that has the request's name now.
func (s *Simulator) editAddress(
	tx *cloudmodel.Tx, r request, plan func(*cloudmodel.Tx, cloudmodel.Address) (func(), error),
) (any, error) {
	target, err := named(tx, r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	path := addressPath(NameOf(target))
	planNow := func(tx *cloudmodel.Tx) (func(), error) {
		address, exists := tx.Get(target.ID)
		if !exists {
			return nil, notFound(path)
		}
		return plan(tx, address)
	}
	return s.start(tx, r, write{target: path, targetID: numberOf(target), plan: planNow})
}

// deleteAddress succeeds while an instance has the address.
func (s *Simulator) deleteAddress(tx *cloudmodel.Tx, r request) (any, error) {
	return s.editAddress(tx, r, func(tx *cloudmodel.Tx, address cloudmodel.Address) (func(), error) {
		switch {
		case address.OnGateway() && !s.ForwardingRuleUses:
			return nil, cloudmodel.Refuse("resourceInUseByAnotherResource",
				"The address is already being used by 'nat'")
		case address.Locked, address.PTRSet:
			return nil, cloudmodel.Refuse("conditionNotMet", "A custom constraint denies the operation.")
		}
		return func() { tx.Delete(address.ID) }, nil
	})
}

func (s *Simulator) setLabels(tx *cloudmodel.Tx, r request) (any, error) {
	var body compute.RegionSetLabelsRequest
	if err := cmp.Or(r.decode(&body), checkLabels(body.Labels)); err != nil {
		return nil, err
	}
	return s.editAddress(tx, r, func(tx *cloudmodel.Tx, address cloudmodel.Address) (func(), error) {
		if body.LabelFingerprint != fingerprint(labelsOf(address)) {
			return nil, cloudmodel.Refuse("conditionNotMet",
				"Labels fingerprint either invalid or resource labels have changed")
		}
		labels := map[string]string{}
		if s.KeepsOmittedLabels {
			maps.Copy(labels, labelsOf(address))
		}
		maps.Copy(labels, body.Labels)
		address.Labels, address.Tags = labels, gcplabels.Tags(labels, address.Description)
		return func() { tx.Put(address) }, nil
	})
}

func (s *Simulator) getRegion(tx *cloudmodel.Tx, r request) (any, error) {
	zones := selfLink + r.PathValue("project") + "/zones/"
	return &compute.Region{Name: Region, Zones: []string{zones + Zone, zones + OtherZone}, Quotas: []*compute.Quota{
		{Metric: "STATIC_ADDRESSES", Limit: float64(tx.Quota), Usage: float64(tx.Count())},
		{Metric: "IN_USE_ADDRESSES", Limit: float64(cmp.Or(s.InUseQuota, 10000)), Usage: float64(inUse(tx))},
	}}, nil
}
