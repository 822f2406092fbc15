package gce

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/internal/cloudmodel"
)

// defaultRuleQuota is the most VPC rules in a project, unless the account's GroupLimits say otherwise.
const defaultRuleQuota = 200

// rulesVersion has all VPC rules from some moment on, by name. It is never changed.
type rulesVersion struct {
	at    time.Time
	rules map[string]*compute.Firewall
}

func (s *Simulator) rulesAsOf(at time.Time) map[string]*compute.Firewall {
	for _, version := range slices.Backward(s.rules) {
		if !version.at.After(at) {
			return version.rules
		}
	}
	return map[string]*compute.Firewall{}
}

// storeRule deletes the rule if it is nil.
func (s *Simulator) storeRule(name string, rule *compute.Firewall) {
	rules := maps.Clone(s.rulesAsOf(time.Now()))
	rules[name] = rule
	if rule == nil {
		delete(rules, name)
	}
	s.rules = append(s.rules, rulesVersion{time.Now(), rules})
}

// Rules returns the VPC rules, by name.
func (s *Simulator) Rules() (rules []compute.Firewall) {
	s.Account.ByHand(func(*cloudmodel.Tx) {
		byName := s.rulesAsOf(time.Now())
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			rules = append(rules, *byName[name])
		}
	})
	return rules
}

// PutRule creates or replaces a VPC rule by hand.
func (s *Simulator) PutRule(rule compute.Firewall) {
	s.Account.ByHand(func(*cloudmodel.Tx) { s.storeRule(rule.Name, &rule) })
}

// DeleteRule deletes a VPC rule by hand.
func (s *Simulator) DeleteRule(name string) {
	s.Account.ByHand(func(*cloudmodel.Tx) { s.storeRule(name, nil) })
}

// OpenPorts returns what the VPC rules let in to an interface of an instance, such as "udp 10000-20000".
func (s *Simulator) OpenPorts(instanceID string, deviceIndex int) (open []string) {
	ip, err := netip.ParseAddr(s.destinationOf(instanceID, deviceIndex))
	if err != nil {
		return nil
	}
	for _, rule := range s.Rules() {
		named := slices.ContainsFunc(rule.DestinationRanges, func(cidr string) bool {
			return netip.MustParsePrefix(cidr).Contains(ip)
		})
		applies := !rule.Disabled && len(rule.TargetTags) == 0 &&
			strings.HasSuffix(rule.Network, networkOf(deviceIndex))
		if applies && (named || len(rule.DestinationRanges) == 0) {
			for _, allowed := range rule.Allowed {
				open = append(open, strings.TrimSpace(allowed.IPProtocol+" "+strings.Join(allowed.Ports, ",")))
			}
		}
	}
	slices.Sort(open)
	return slices.Compact(open)
}

// destinationOf returns the IP that VPC rules see in a packet from the internet, or "" if none can arrive.
func (s *Simulator) destinationOf(instanceID string, deviceIndex int) (ip string) {
	s.Account.ByHand(func(tx *cloudmodel.Tx) {
		instance, exists := tx.Instance(instanceID)
		if !exists {
			return
		}
		nic := instance.Interfaces[deviceIndex]
		ip = nic.PrivateIP
		if s.MatchesRulesBeforeNAT {
			ip = cmp.Or(staticConfigs(tx)[nic.ID], nic.Ephemeral).IP
		}
	})
	return ip
}

func (s *Simulator) listRules(tx *cloudmodel.Tx, r request) (any, error) {
	all := slices.Collect(maps.Values(s.rulesAsOf(tx.ReadTime())))
	return page(r, all, func(rule *compute.Firewall) fields { return fields{"name": rule.Name} })
}

func rulePath(name string) string { return "global/firewalls/" + name }

func checkRule(rule *compute.Firewall) error {
	for _, cidr := range slices.Concat(rule.SourceRanges, rule.DestinationRanges) {
		if _, err := netip.ParsePrefix(cidr); err != nil {
			return invalid("resource.destinationRanges", cidr, "Must be a CIDR address range.")
		}
	}
	if !namePattern.MatchString(rule.Name) {
		return invalid("resource.name", rule.Name, "Must be a match of regex.")
	}
	return nil
}

func (s *Simulator) insertRule(tx *cloudmodel.Tx, r request) (any, error) {
	rule := &compute.Firewall{Priority: 1000}
	if err := r.decode(rule); err != nil {
		return nil, err
	}
	rule.Network = "https://www.googleapis.com/compute/v1/" + rule.Network
	return s.start(tx, r, write{target: rulePath(rule.Name), plan: func(tx *cloudmodel.Tx) (func(), error) {
		switch rules := s.rulesAsOf(time.Now()); {
		case rules[rule.Name] != nil:
			return nil, alreadyExists(rulePath(rule.Name))
		case len(rules) >= tx.GroupLimits.Or(cloudmodel.GroupLimits{Groups: defaultRuleQuota}).Groups:
			return nil, cloudmodel.Refuse("quotaExceeded", "Quota 'FIREWALLS' exceeded globally.")
		}
		return func() { s.storeRule(rule.Name, rule) }, checkRule(rule)
	}})
}

// patchRule replaces the fields that the request has, and keeps the others.
func (s *Simulator) patchRule(tx *cloudmodel.Tx, r request) (any, error) {
	name := r.PathValue("name")
	return s.start(tx, r, write{target: rulePath(name), plan: func(*cloudmodel.Tx) (func(), error) {
		old := s.rulesAsOf(time.Now())[name]
		if old == nil {
			return nil, notFound(rulePath(name))
		}
		var merged map[string]json.RawMessage
		text, _ := json.Marshal(old) //nolint:errchkjson // It came from JSON.
		if err := errors.Join(json.Unmarshal(text, &merged), r.decode(&merged)); err != nil {
			return nil, invalid("resource", name, err.Error())
		}
		patched := new(compute.Firewall)
		text, _ = json.Marshal(merged) //nolint:errchkjson // So did this.
		if err := json.Unmarshal(text, patched); err != nil {
			return nil, invalid("resource", name, err.Error())
		}
		patched.Network = old.Network
		return func() { s.storeRule(name, patched) }, checkRule(patched)
	}})
}

func (s *Simulator) deleteRule(tx *cloudmodel.Tx, r request) (any, error) {
	name := r.PathValue("name")
	return s.start(tx, r, write{target: rulePath(name), plan: func(*cloudmodel.Tx) (func(), error) {
		if s.rulesAsOf(time.Now())[name] == nil {
			return nil, notFound(rulePath(name))
		}
		return func() { s.storeRule(name, nil) }, nil
	}})
}
