// Package fake is an in-memory provider for tests. Like EC2, it displaces an instance's address in silence, and
// releases one that is still bound.
package fake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/vpccni"
)

// Style is how the fake spells ids.
var Style = cloudmodel.Style{AddressID: "addr-%04d", InstanceID: "vm-%04d", ProviderID: "fake://%s", Region: "fake-1"}

type cloud struct {
	account *cloudmodel.Account
	caller  string
}

// New returns a provider whose calls the account logs under the name caller.
func New(account *cloudmodel.Account, caller string) provider.Provider {
	return &cloud{account, caller}
}

func (*cloud) InstanceID(node *corev1.Node) (string, error) {
	id, ours := strings.CutPrefix(node.Spec.ProviderID, "fake://")
	if !ours && id != "" {
		return "", fmt.Errorf("providerID %q is not a fake instance", id)
	}
	return id, nil
}

func (*cloud) Validate(spec v1alpha1.AddressSpec) error {
	return provider.OnlyOptionsFor("fake", spec.CloudOptions)
}

func (*cloud) TargetOn(instance provider.Instance, _ v1alpha1.CloudOptions) (provider.Target, error) {
	return provider.Target{InstanceID: instance.ID}, nil
}

func (*cloud) Outdated(provider.Address, v1alpha1.CloudOptions) bool { return false }

var limits = provider.Limit{Burst: 1000, PerSecond: 1000}.Everywhere()

func (*cloud) Capabilities() provider.Capabilities {
	return provider.Capabilities{Limits: limits, MovesInOneCall: true}
}

func (*cloud) Parts() provider.Parts { return provider.Parts{PodNetwork: vpccni.Plugin{}} }

var kinds = map[error]provider.Kind{
	cloudmodel.ErrThrottled: provider.Throttled,
	cloudmodel.ErrDenied:    provider.Denied,
	cloudmodel.ErrQuota:     provider.Quota,
	cloudmodel.ErrInternal:  provider.OutcomeUnknown,
	cloudmodel.ErrNoReply:   provider.OutcomeUnknown,
}

func refusal(kind provider.Kind, message string) error {
	return cloudmodel.Refuse(string(kind), message)
}

// call returns a value only on success, since a call that lands late sets it after we have gone.
func call[T any](c *cloud, operation cloudmodel.Operation, do func(*cloudmodel.Tx) (T, error)) (T, error) {
	var result, none T
	action := string(operation)
	logged := cloudmodel.Call{Caller: c.caller, Action: action, Operation: operation}
	err := c.account.Serve(logged, cloudmodel.Bucket{}, func(tx *cloudmodel.Tx) (err error) {
		result, err = do(tx)
		return err
	})
	if refused, ok := errors.AsType[*cloudmodel.Refusal](err); ok {
		return none, &provider.Error{Kind: provider.Kind(refused.Code), Action: action, Message: refused.Message}
	}
	if err != nil {
		return none, &provider.Error{Kind: kinds[err], Action: action, Message: err.Error()}
	}
	return result, nil
}

func (c *cloud) edit(
	operation cloudmodel.Operation, id string, do func(*cloudmodel.Tx, cloudmodel.Address) error,
) (provider.Address, error) {
	return call(c, operation, func(tx *cloudmodel.Tx) (provider.Address, error) {
		address, exists := tx.Get(id)
		if !exists {
			return provider.Address{}, refusal(provider.NotFound, "no address "+id)
		}
		err := do(tx, address)
		address, _ = tx.Get(id)
		return convert(address), err
	})
}

func convert(from cloudmodel.Address) provider.Address {
	return provider.Address{
		ID:               from.ID,
		IP:               from.IP,
		Tags:             from.Tags,
		ReleasedOnUnbind: from.CascadeRelease,
		Association: provider.Association{
			ID: from.AssociationID, InstanceID: from.Instance, InterfaceID: from.Interface, PrivateIP: from.PrivateIP,
		},
	}
}

func (c *cloud) List(context.Context) ([]provider.Address, error) {
	return call(c, cloudmodel.OpRead, func(tx *cloudmodel.Tx) (addresses []provider.Address, _ error) {
		for _, address := range tx.Visible() {
			addresses = append(addresses, convert(address))
		}
		return addresses, nil
	})
}

func (c *cloud) AddressQuota(context.Context) (provider.Usage, error) {
	return call(c, cloudmodel.OpRead, func(tx *cloudmodel.Tx) (provider.Usage, error) {
		return provider.Usage{Used: tx.Count(), Limit: tx.Quota}, nil
	})
}

func (c *cloud) Get(ctx context.Context, ids []string) ([]provider.Address, error) {
	all, err := c.List(ctx)
	unwanted := func(address provider.Address) bool { return !slices.Contains(ids, address.ID) }
	return slices.DeleteFunc(all, unwanted), err
}

func (c *cloud) Instances(_ context.Context, ids []string) ([]provider.Instance, error) {
	return call(c, cloudmodel.OpInstances, func(tx *cloudmodel.Tx) (instances []provider.Instance, _ error) {
		bound := map[string][]cloudmodel.Address{}
		for _, address := range tx.Visible() {
			bound[address.Instance] = append(bound[address.Instance], address)
		}
		for _, id := range ids {
			if instance, exists := tx.Instance(id); exists {
				instances = append(instances, convertInstance(instance, bound[id]))
			}
		}
		return instances, nil
	})
}

func convertInstance(from cloudmodel.Instance, bound []cloudmodel.Address) provider.Instance {
	instance := provider.Instance{ID: from.ID, PodAddressIDs: map[string]string{}}
	for _, eni := range from.Interfaces {
		instance.Interfaces = append(instance.Interfaces, provider.Interface{
			ID: eni.ID, DeviceIndex: int32(len(instance.Interfaces)), //nolint:gosec // There are few.
			PrivateIP: eni.PrivateIP, Secondary: eni.Secondary,
		})
	}
	for _, address := range bound {
		if address.Secondary {
			instance.PodAddressIDs[address.PrivateIP] = address.ID
		} else {
			instance.AddressIDs = append(instance.AddressIDs, address.ID)
		}
	}
	return instance
}

func (c *cloud) Allocate(_ context.Context, request provider.Allocation) (provider.Address, error) {
	return call(c, cloudmodel.OpAllocate, func(tx *cloudmodel.Tx) (provider.Address, error) {
		if tx.Count() >= tx.Quota {
			return provider.Address{}, cloudmodel.ErrQuota
		}
		address := tx.NewAddress(request.Tags)
		tx.Put(address)
		return convert(address), nil
	})
}

func (c *cloud) Associate(_ context.Context, binding provider.Binding) (provider.Address, error) {
	id := binding.Address.ID
	return c.edit(cloudmodel.OpAssociate, id, func(tx *cloudmodel.Tx, address cloudmodel.Address) error {
		target, err := bindable(tx, binding.Target.InstanceID)
		switch {
		case err != nil:
			return err
		case address.Bound() && !binding.Move:
			return refusal(provider.Busy, "the address is bound")
		case address.OnGateway():
			return refusal(provider.Denied, "the address belongs to a NAT gateway")
		}
		eni, assigned := target.InterfaceWith(cmp.Or(binding.Target.PrivateIP, target.Interfaces[0].PrivateIP))
		if !assigned {
			return refusal(provider.Rejected, "the instance has no private IP "+binding.Target.PrivateIP)
		}
		tx.BindTo(address, target.ID, eni, cmp.Or(binding.Target.PrivateIP, eni.PrivateIP))
		return nil
	})
}

// bindable returns an instance if it can take an address.
func bindable(tx *cloudmodel.Tx, id string) (cloudmodel.Instance, error) {
	instance, exists := tx.Instance(id)
	switch {
	case !exists:
		return instance, refusal(provider.InstanceNotFound, "no instance "+id)
	case instance.Pending:
		return instance, refusal(provider.Busy, "the instance is starting")
	case instance.RefusesBinding:
		return instance, refusal(provider.Rejected, "instance "+id+" takes no address")
	}
	return instance, nil
}

func (c *cloud) Identity(context.Context) (provider.Identity, error) {
	account, err := call(c, cloudmodel.OpRead, func(tx *cloudmodel.Tx) (string, error) { return tx.Identity(), nil })
	return provider.Identity{Account: account, Region: c.account.Style.Region}, err
}

func (c *cloud) Disassociate(_ context.Context, seen provider.Address) (provider.Address, error) {
	return c.edit(cloudmodel.OpDisassociate, seen.ID, func(tx *cloudmodel.Tx, address cloudmodel.Address) error {
		if !address.Bound() || address.AssociationID != seen.Association.ID {
			return refusal(provider.NotFound, "no such association")
		}
		tx.Unbind(address)
		return nil
	})
}

func (c *cloud) Release(_ context.Context, address provider.Address) error {
	_, err := c.edit(cloudmodel.OpRelease, address.ID, func(tx *cloudmodel.Tx, address cloudmodel.Address) error {
		if address.Locked {
			return refusal(provider.Rejected, "the address is locked")
		}
		if address.PTRSet {
			return refusal(provider.Rejected, "the address has a reverse DNS record")
		}
		tx.Delete(address.ID)
		return nil
	})
	return err
}

func (c *cloud) Tag(_ context.Context, address provider.Address, change provider.TagChange) error {
	_, err := c.edit(cloudmodel.OpTag, address.ID, func(tx *cloudmodel.Tx, address cloudmodel.Address) error {
		address.Tags = change.Apply(address.Tags)
		tx.Put(address)
		return nil
	})
	return err
}

func (*cloud) Configure(
	_ context.Context, address provider.Address, _ v1alpha1.CloudOptions,
) (provider.Address, error) {
	return address, nil
}

func (c *cloud) Check(ctx context.Context, _ provider.CheckRequest) []provider.Finding {
	if _, err := c.List(ctx); err != nil {
		return []provider.Finding{{Subject: "listing", Verdict: provider.Failed, Detail: err.Error()}}
	}
	return []provider.Finding{{Subject: "listing", Verdict: provider.Passed}, provider.AccountFinding(c.Identity(ctx))}
}
