package tencent

import (
	"context"
	"slices"

	"externalip.dev/operator/pkg/provider"
)

const ordinaryType = "WanIP"

// Without this filter a listing may hide everything but plain EIPs.
func elasticTypes(more ...string) filter {
	return filter{"address-type", append(more, "EIP", "AnycastEIP", "HighQualityEIP", "AntiDDoSEIP", "ResidentialEIP")}
}

func (c *cloud) List(ctx context.Context) ([]provider.Address, error) {
	return c.addresses(ctx, describeAddresses{Filters: []filter{elasticTypes()}})
}

func (c *cloud) Get(ctx context.Context, ids []string) ([]provider.Address, error) {
	// An id of the wrong form would fail the call for all the others.
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !addressIDPattern.MatchString(id) })
	if len(ids) == 0 {
		return nil, nil
	}
	return c.addresses(ctx, describeAddresses{AddressIDs: ids, Filters: []filter{elasticTypes()}})
}

func (c *cloud) addresses(ctx context.Context, query describeAddresses) ([]provider.Address, error) {
	found, err := c.describe(ctx, query)
	if err != nil {
		return nil, err
	}
	addresses := make([]provider.Address, len(found))
	for i, address := range found {
		addresses[i] = toAddress(address)
		c.presentAttempt(addresses[i], address.Name)
	}
	return addresses, nil
}

func toAddress(from address) provider.Address {
	address := provider.Address{
		ID:               from.ID,
		IP:               from.IP,
		Tags:             make(map[string]string, len(from.TagSet)),
		ReleasedOnUnbind: from.CascadeRelease,
		BandwidthMbps:    from.Bandwidth,
	}
	for _, tag := range from.TagSet {
		address.Tags[tag.Key] = tag.Value
	}
	address.Busy = !slices.Contains([]string{"UNBIND", "BIND", "BIND_ENI"}, from.Status)
	if from.Status == "CREATING" {
		address.IP = ""
	}
	if !slices.Contains([]string{"UNBIND", "CREATING", "OFFLINING"}, from.Status) {
		// The cloud has no association ids. The address's own marks it as bound, whatever it is bound to.
		address.Association = provider.Association{
			ID: from.ID, InterfaceID: from.InterfaceID, PrivateIP: from.PrivateIP,
		}
		if instanceIDPattern.MatchString(from.InstanceID) {
			address.Association.InstanceID = from.InstanceID
		}
	}
	switch {
	case from.IsBlocked:
		address.Unusable = "Tencent Cloud has blocked it"
	case from.IsArrears:
		address.Unusable = "it is in arrears"
	}
	return address
}
