package gce

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/internal/cloudmodel"
)

// ephemeralIP is in the range for shared address space, so that it is nobody's and looks like no address.
func ephemeralIP(n int) string { return fmt.Sprintf("100.%d.%d.%d", 64+n>>16%64, n>>8%256, n%256) }

func (s *Simulator) newEphemeral(name, tier string) cloudmodel.AccessConfig {
	s.serial++
	return cloudmodel.AccessConfig{Name: name, IP: ephemeralIP(2*s.serial + 1), Tier: tier}
}

// Private launches an instance with no external IP.
func Private(instance *cloudmodel.Instance) {
	instance.Interfaces[0].Ephemeral = cloudmodel.AccessConfig{}
}

// Recreate does what a repair does: the instance keeps its name, and starts afresh with other IPs.
func (s *Simulator) Recreate(id string) {
	s.Account.ByHand(func(tx *cloudmodel.Tx) {
		instance, exists := tx.Instance(id)
		if !exists {
			return
		}
		instance.Interfaces = slices.Clone(instance.Interfaces)
		instance.Interfaces[0].PrivateIP = fmt.Sprintf("10.200.%d.%d", s.serial>>8%256, s.serial%256)
		tx.PutInstance(instance)
		freeAddresses(tx, id)
		tx.SetEphemeral(id, instance.Interfaces[0].ID, s.newEphemeral("external-nat", "PREMIUM"))
	})
}

// ReconcileGroup is the instance group checking a running instance against its template.
func (s *Simulator) ReconcileGroup(id string) {
	s.Account.ByHand(func(tx *cloudmodel.Tx) {
		instance, exists := tx.Instance(id)
		if !exists || !s.GroupsResetAccessConfigs || instance.Interfaces[0].Ephemeral.Name != "" {
			return
		}
		freeAddresses(tx, id)
		tx.SetEphemeral(id, instance.Interfaces[0].ID, s.newEphemeral("external-nat", "PREMIUM"))
	})
}

func (s *Simulator) freeAfterDeletion(tx *cloudmodel.Tx, address cloudmodel.Address) {
	if !s.DeletionFreesAddressLate {
		tx.Unbind(address)
		return
	}
	tx.Defer(func(tx *cloudmodel.Tx) { freeAddresses(tx, address.Instance) })
}

// Stop stops an instance, whose ephemeral access config then shows no IP.
func (s *Simulator) Stop(id string) {
	s.Account.ByHand(func(tx *cloudmodel.Tx) {
		instance, _ := tx.Instance(id)
		for _, nic := range instance.Interfaces {
			nic.Ephemeral.IP = ""
			tx.SetEphemeral(id, nic.ID, nic.Ephemeral)
		}
		if s.StopFreesAddress {
			freeAddresses(tx, id)
		}
	})
}

func freeAddresses(tx *cloudmodel.Tx, instance string) {
	for _, address := range tx.Where(func(a *cloudmodel.Address) bool { return a.Instance == instance }) {
		tx.Unbind(address)
	}
}

// networkOf gives each interface a network of its own, as the cloud does.
func networkOf(deviceIndex int) string {
	return fmt.Sprintf("projects/%s/global/networks/vpc-%d", Project, deviceIndex)
}

// staticConfigs returns the access configs that have an address, by interface.
func staticConfigs(tx *cloudmodel.Tx) map[string]cloudmodel.AccessConfig {
	configs := map[string]cloudmodel.AccessConfig{}
	for _, address := range tx.Where(func(a *cloudmodel.Address) bool { return a.Instance != "" }) {
		configs[address.Interface] = cloudmodel.AccessConfig{
			Name: address.AssociationID, IP: address.IP, Tier: address.Kind,
			ReverseDNS: address.ReverseDNS, SecurityPolicy: address.SecurityPolicy,
		}
	}
	return configs
}

func inUse(tx *cloudmodel.Tx) int {
	count := len(staticConfigs(tx))
	for _, instance := range tx.Instances() {
		for _, nic := range instance.Interfaces {
			if nic.Ephemeral.IP != "" {
				count++
			}
		}
	}
	return count
}

// listInstances never lags: an instance shows an operation from its end on.
func (*Simulator) listInstances(tx *cloudmodel.Tx, r request) (any, error) {
	var all []*compute.Instance
	static := staticConfigs(tx)
	for _, from := range tx.Instances() {
		if path.Dir(from.ID) != r.PathValue("project")+"/"+r.PathValue("zone") {
			continue
		}
		to := &compute.Instance{Name: path.Base(from.ID)}
		for i, nic := range from.Interfaces {
			shown := &compute.NetworkInterface{
				Name: path.Base(nic.ID), NetworkIP: nic.PrivateIP,
				Network: "https://www.googleapis.com/compute/v1/" + networkOf(i),
			}
			if config := cmp.Or(static[nic.ID], nic.Ephemeral); config.Name != "" {
				shown.AccessConfigs = []*compute.AccessConfig{{
					Name: config.Name, NatIP: config.IP, NetworkTier: config.Tier, Type: "ONE_TO_ONE_NAT",
					SetPublicPtr: config.ReverseDNS != "", PublicPtrDomainName: config.ReverseDNS,
					SecurityPolicy: config.SecurityPolicy,
				}}
			}
			to.NetworkInterfaces = append(to.NetworkInterfaces, shown)
		}
		all = append(all, to)
	}
	return page(r, all, func(i *compute.Instance) fields { return fields{"name": i.Name} })
}

func instancePath(r request) string {
	return "zones/" + r.PathValue("zone") + "/instances/" + r.PathValue("name")
}

// interfaceOf returns the one that a request names.
func interfaceOf(tx *cloudmodel.Tx, r request) (cloudmodel.Instance, cloudmodel.Interface, error) {
	instance, exists := tx.Instance(path.Join(r.PathValue("project"), r.PathValue("zone"), r.PathValue("name")))
	name := r.query("networkInterface")
	at := slices.IndexFunc(instance.Interfaces,
		func(nic cloudmodel.Interface) bool { return path.Base(nic.ID) == name })
	switch {
	case !exists:
		return instance, cloudmodel.Interface{}, notFound(instancePath(r))
	case at < 0:
		return instance, cloudmodel.Interface{},
			invalid("networkInterface", name, "The instance has no such interface.")
	case instance.Pending:
		return instance, instance.Interfaces[at],
			cloudmodel.Refuse("resourceNotReady", "The resource '"+instancePath(r)+"' is not ready")
	}
	return instance, instance.Interfaces[at], nil
}

// concernsEphemeralIP reports whether a call adds or removes one. Tests see those as cloudmodel.OpConfigure.
func (s *Simulator) concernsEphemeralIP(operation cloudmodel.Operation, r request) (ephemeral bool) {
	if operation == cloudmodel.OpAssociate {
		var body compute.AccessConfig
		return r.decode(&body) == nil && body.NatIP == ""
	}
	if operation == cloudmodel.OpDisassociate {
		s.Account.ByHand(func(tx *cloudmodel.Tx) {
			_, nic, _ := interfaceOf(tx, r)
			ephemeral = nic.Ephemeral.Name == r.query("accessConfig")
		})
	}
	return ephemeral
}

func (s *Simulator) addAccessConfig(tx *cloudmodel.Tx, r request) (any, error) {
	var body compute.AccessConfig
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	tier := cmp.Or(body.NetworkTier, "PREMIUM")
	return s.start(tx, r, write{target: instancePath(r), plan: func(tx *cloudmodel.Tx) (func(), error) {
		instance, nic, err := interfaceOf(tx, r)
		switch {
		case err != nil:
			return nil, err
		case cmp.Or(staticConfigs(tx)[nic.ID], nic.Ephemeral).Name != "":
			return nil, cloudmodel.Refuse("badRequest", "At most one access config currently supported.")
		case s.InUseQuota > 0 && inUse(tx) >= s.InUseQuota:
			return nil, cloudmodel.Refuse("quotaExceeded", "Quota 'IN_USE_ADDRESSES' exceeded in region "+Region+".")
		case body.PublicPtrDomainName != "" && (!body.SetPublicPtr || s.RefusesReverseDNS):
			return nil, invalid("resource.publicPtrDomainName", body.PublicPtrDomainName, "Verify its ownership.")
		case body.NatIP == "":
			return func() {
				config := s.newEphemeral(body.Name, tier)
				config.SecurityPolicy = body.SecurityPolicy
				tx.SetEphemeral(instance.ID, nic.ID, config)
			}, nil
		}
		address, err := bindable(tx, body.NatIP, tier, instance)
		address.Holder = cloudmodel.Holder{
			AssociationID: body.Name, Instance: instance.ID, Interface: nic.ID, PrivateIP: nic.PrivateIP,
			ReverseDNS: body.PublicPtrDomainName, SecurityPolicy: body.SecurityPolicy,
		}
		return func() { tx.Put(address) }, err
	}})
}

func bindable(tx *cloudmodel.Tx, ip, tier string, to cloudmodel.Instance) (address cloudmodel.Address, _ error) {
	const field = "resource.natIP"
	found := tx.Where(func(a *cloudmodel.Address) bool { return a.IP == ip && a.Phase == cloudmodel.Settled })
	switch {
	case len(found) == 0:
		return address, invalid(field, ip, "The specified external IP address was not found in region '"+Region+"'.")
	case found[0].Bound():
		return address, invalid(field, ip, "The specified external IP address is already in-use.")
	case found[0].Kind != tier:
		return address, invalid("resource.networkTier", tier, "It must match the tier of the address.")
	case to.RefusesBinding:
		return address, cloudmodel.Refuse("conditionNotMet", "A custom constraint denies static addresses here.")
	}
	return found[0], nil
}

// deleteAccessConfig removes whichever IP has that name at the end of the operation.
func (s *Simulator) deleteAccessConfig(tx *cloudmodel.Tx, r request) (any, error) {
	name := r.query("accessConfig")
	return s.start(tx, r, write{target: instancePath(r), plan: func(tx *cloudmodel.Tx) (func(), error) {
		instance, nic, err := interfaceOf(tx, r)
		held := tx.Where(func(a *cloudmodel.Address) bool { return a.Interface == nic.ID && a.AssociationID == name })
		switch {
		case err != nil:
			return nil, err
		case nic.Ephemeral.Name == name:
			return func() {
				s.hadEphemeral[nic.ID] = true
				tx.SetEphemeral(instance.ID, nic.ID, cloudmodel.AccessConfig{})
			}, nil
		case len(held) > 0:
			return func() {
				tx.Unbind(held[0])
				if s.GivesEphemeralIPBack && s.hadEphemeral[nic.ID] {
					tx.SetEphemeral(instance.ID, nic.ID, s.newEphemeral("External NAT", "PREMIUM"))
				}
			}, nil
		case s.WrongConfigNameSucceeds:
			return func() {}, nil
		}
		return nil, invalid("accessConfig", name, "The interface has no such access config.")
	}})
}
