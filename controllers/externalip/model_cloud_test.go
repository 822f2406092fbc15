package externalip

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/fake"
)

// cloudKind is a way of binding addresses.
type cloudKind string

const (
	// oneCall moves an address as AWS does, and twoCalls unbinds it first, as Tencent Cloud does.
	oneCall  cloudKind = "one-call moves"
	twoCalls cloudKind = "two-call moves"
	// twoSteps also has to remove a node's ephemeral IP before it binds, as Google Cloud does.
	twoSteps cloudKind = "two-step bindings"
)

var everyKind = []cloudKind{oneCall, twoCalls, twoSteps}

// newCloud returns an account, and what gives each life of the operator its provider.
func newCloud(kind cloudKind) (*cloudmodel.Account, func(caller string) provider.Provider) {
	style, tiers := fake.Style, &replacedTiers{byAddress: map[string]string{}}
	if kind == twoSteps {
		style.Launched = func(n int, instance *cloudmodel.Instance) {
			instance.Interfaces[0].Ephemeral = ephemeralIP(n)
		}
	}
	account := cloudmodel.New(style, cloudmodel.Settings{Quota: 1000})
	return account, func(caller string) provider.Provider {
		switch kind {
		case twoCalls:
			return withoutMoves{fake.New(account, caller)}
		case twoSteps:
			return withEphemeralIPs{withoutMoves{fake.New(account, caller)}, account, caller, tiers}
		default:
			return fake.New(account, caller)
		}
	}
}

func ephemeralIP(n int) cloudmodel.AccessConfig {
	return cloudmodel.AccessConfig{Name: fmt.Sprint("nat-", n), IP: fmt.Sprint("192.0.2.", n%256), Tier: "PREMIUM"}
}

type withoutMoves struct{ provider.Provider }

func (c withoutMoves) Capabilities() provider.Capabilities {
	capabilities := c.Provider.Capabilities()
	capabilities.MovesInOneCall = false
	return capabilities
}

// withEphemeralIPs gives an interface one external IP: an address, or an ephemeral one.
type withEphemeralIPs struct {
	provider.Provider
	account *cloudmodel.Account
	caller  string
	tiers   *replacedTiers
}

// replacedTiers is what the cloud keeps with each binding.
type replacedTiers struct {
	sync.Mutex
	byAddress map[string]string
}

func (c withEphemeralIPs) Parts() provider.Parts { return provider.Parts{EphemeralIPs: c} }

func (withEphemeralIPs) TargetOn(instance provider.Instance, _ v1alpha1.CloudOptions) (provider.Target, error) {
	target, _ := instance.TargetAt(0)
	return target, nil
}

func (c withEphemeralIPs) withTiers(addresses []provider.Address, err error) ([]provider.Address, error) {
	c.tiers.Lock()
	defer c.tiers.Unlock()
	for i, address := range addresses {
		if address.Bound() {
			addresses[i].Association.ReplacedTier = c.tiers.byAddress[address.ID]
		}
	}
	return addresses, err
}

func (c withEphemeralIPs) List(ctx context.Context) ([]provider.Address, error) {
	return c.withTiers(c.Provider.List(ctx))
}

func (c withEphemeralIPs) Get(ctx context.Context, ids []string) ([]provider.Address, error) {
	return c.withTiers(c.Provider.Get(ctx, ids))
}

func (c withEphemeralIPs) Instances(ctx context.Context, ids []string) ([]provider.Instance, error) {
	instances, err := c.Provider.Instances(ctx, ids)
	for i, instance := range instances {
		c.account.ByHand(func(tx *cloudmodel.Tx) {
			instances[i].Interfaces = []provider.Interface{primaryInterface(tx, instance.ID)}
		})
	}
	return instances, err
}

func primaryInterface(tx *cloudmodel.Tx, id string) provider.Interface {
	instance, exists := tx.Instance(id)
	if !exists {
		return provider.Interface{}
	}
	nic := instance.Interfaces[0]
	public := provider.PublicIP{Name: nic.Ephemeral.Name, IP: nic.Ephemeral.IP, EphemeralTier: nic.Ephemeral.Tier}
	for _, address := range tx.Where(func(address *cloudmodel.Address) bool { return address.Interface == nic.ID }) {
		public = provider.PublicIP{Name: address.ID, IP: address.IP}
	}
	return provider.Interface{ID: nic.ID, PrivateIP: nic.PrivateIP, Public: public}
}

var errHasExternalIP = &provider.Error{Kind: provider.Rejected, Message: "the interface has an external IP"}

func (c withEphemeralIPs) Associate(ctx context.Context, binding provider.Binding) (provider.Address, error) {
	var nic provider.Interface
	c.account.ByHand(func(tx *cloudmodel.Tx) { nic = primaryInterface(tx, binding.Target.InstanceID) })
	if nic.Public.IP != "" {
		return binding.Address, errHasExternalIP
	}
	c.tiers.Lock()
	c.tiers.byAddress[binding.Address.ID] = binding.ReplacedTier
	c.tiers.Unlock()
	bound, err := c.Provider.Associate(ctx, binding)
	bound.Association.ReplacedTier = binding.ReplacedTier
	return bound, err
}

func (c withEphemeralIPs) RemoveEphemeralIP(_ context.Context, instance string, from provider.Interface) error {
	return c.call("remove an ephemeral IP", func(tx *cloudmodel.Tx) error {
		if primaryInterface(tx, instance).Public == from.Public {
			tx.SetEphemeral(instance, from.ID, cloudmodel.AccessConfig{})
		}
		return nil
	})
}

func (c withEphemeralIPs) AddEphemeralIP(
	_ context.Context, instance string, to provider.Interface, _ provider.PublicIP,
) error {
	return c.call("add an ephemeral IP", func(tx *cloudmodel.Tx) error {
		if primaryInterface(tx, instance).Public.IP != "" {
			return errHasExternalIP
		}
		tx.SetEphemeral(instance, to.ID, ephemeralIP(tx.Serial()))
		return nil
	})
}

func (c withEphemeralIPs) call(action string, do func(*cloudmodel.Tx) error) error {
	call := cloudmodel.Call{Caller: c.caller, Action: action, Operation: cloudmodel.OpConfigure}
	err := c.account.Serve(call, cloudmodel.Bucket{}, do)
	if err == nil || errors.Is(err, errHasExternalIP) {
		return err
	}
	return &provider.Error{Kind: provider.OutcomeUnknown, Action: action, Message: err.Error()}
}
