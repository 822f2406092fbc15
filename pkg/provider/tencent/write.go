package tencent

import (
	"cmp"
	"context"
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

const defaultBandwidthMbps = 100

func (c *cloud) Allocate(ctx context.Context, request provider.Allocation) (provider.Address, error) {
	options := optionsOf(request.Options)
	body := allocateAddresses{
		ClientToken:             request.Token,
		AddressName:             nameFor(request.Tags),
		AddressType:             cmp.Or(options.AddressType, v1alpha1.TencentAnycastEIP),
		AnycastZone:             options.AnycastZone,
		InternetChargeType:      options.ChargeType,
		InternetMaxBandwidthOut: cmp.Or(options.BandwidthMbps, options.InitialBandwidthMbps, defaultBandwidthMbps),
		BandwidthPackageID:      options.BandwidthPackageID,
	}
	if body.AddressType != v1alpha1.TencentAnycastEIP && c.isLegacyAccount(ctx) {
		body.InternetChargeType, body.InternetMaxBandwidthOut = "", 0
	}
	for _, key := range keysToWrite(request.Tags) {
		body.Tags = append(body.Tags, addressTag{key, request.Tags[key]})
	}

	reply, err := call[allocated](ctx, c.client, body)
	if provider.CodeOf(err) == "InvalidParameterValue.TagNotExisted" {
		err = c.createPairs(ctx, body.Tags)
		if err == nil {
			reply, err = call[allocated](ctx, c.client, body)
		}
	}
	if err != nil {
		return provider.Address{}, err
	}
	if len(reply.AddressSet) == 0 {
		return provider.Address{}, &provider.Error{
			Kind: provider.OutcomeUnknown, Action: body.action().name, Message: "the reply names no address",
		}
	}
	return provider.Address{ID: reply.AddressSet[0], Tags: request.Tags, Busy: true}, nil
}

// isLegacyAccount reports whether bandwidth is bought with instances. If the cloud will not say, it is not.
func (c *cloud) isLegacyAccount(ctx context.Context) bool {
	if known := c.legacyAccount.Load(); known != nil {
		return *known
	}
	reply, err := call[accountType](ctx, c.client, describeNetworkAccountType{})
	legacy := reply.NetworkAccountType == "LEGACY"
	if err == nil {
		c.legacyAccount.Store(&legacy)
	}
	return legacy
}

func (*cloud) TargetOn(instance provider.Instance, options v1alpha1.CloudOptions) (provider.Target, error) {
	if instance.OrdinaryIP == "" || optionsOf(options).ReplacePublicIP {
		return provider.Target{InstanceID: instance.ID}, nil
	}
	return provider.Target{}, &provider.Error{Kind: provider.HasPublicIP, Action: associateAddress{}.action().name,
		Message: fmt.Sprintf("instance %s has the ordinary public IP %s, which would be lost for good",
			instance.ID, instance.OrdinaryIP)}
}

func (c *cloud) Associate(ctx context.Context, binding provider.Binding) (provider.Address, error) {
	address, instanceID := binding.Address, binding.Target.InstanceID
	body := associateAddress{AddressID: address.ID, InstanceID: instanceID}
	// The vendor's docs disagree on whether binding frees an ordinary IP or is refused. Trying first means
	// that the IP is only given up when it is the one thing in the way.
	err := send(ctx, c.client, body)
	if binding.OrdinaryIP != "" && provider.KindOf(err) == provider.HasPublicIP {
		err = send(ctx, c.client, returnNormalAddresses{[]string{binding.OrdinaryIP}})
		if err == nil {
			err = &provider.Error{Kind: provider.Busy, Action: body.action().name,
				Message: fmt.Sprintf("the ordinary public IP %s is being returned first", binding.OrdinaryIP)}
		}
	}
	if err != nil {
		return address, err
	}
	address.Association, address.Busy = provider.Association{ID: address.ID, InstanceID: instanceID}, true
	return address, nil
}

func (c *cloud) Disassociate(ctx context.Context, address provider.Address) (provider.Address, error) {
	body := disassociateAddress{AddressID: address.ID}
	if address.ReleasedOnUnbind {
		return address, &provider.Error{Kind: provider.Rejected, Action: body.action().name,
			Message: "the address has CascadeRelease set, so unbinding would release it"}
	}
	if err := send(ctx, c.client, body); err != nil {
		return address, err
	}
	address.Busy = true
	return address, nil
}

func (c *cloud) Release(ctx context.Context, address provider.Address) error {
	return send(ctx, c.client, releaseAddresses{[]string{address.ID}})
}

func (c *cloud) Configure(
	ctx context.Context, address provider.Address, options v1alpha1.CloudOptions,
) (provider.Address, error) {
	bandwidth := optionsOf(options).BandwidthMbps
	if err := send(ctx, c.client, modifyAddressesBandwidth{[]string{address.ID}, bandwidth}); err != nil {
		return address, err
	}
	address.BandwidthMbps = bandwidth
	return address, nil
}
