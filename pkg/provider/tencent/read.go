package tencent

import (
	"context"
	"maps"
	"slices"

	"externalip.dev/operator/pkg/provider"
)

const (
	pageSize     = 100
	ordinaryType = "WanIP"
)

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

// Instances reports every id as existing: only AssociateAddress will tell otherwise.
func (c *cloud) Instances(ctx context.Context, ids []string) ([]provider.Instance, error) {
	filters := []filter{{"instance-id", ids}, elasticTypes(ordinaryType)}
	bound, err := c.describe(ctx, describeAddresses{Filters: filters})
	if err != nil {
		return nil, err
	}
	instances := make([]provider.Instance, len(ids))
	for i, id := range ids {
		instances[i].ID = id
		for _, address := range bound {
			if address.InstanceID != id {
				continue
			}
			if address.Type == ordinaryType {
				instances[i].OrdinaryIP = address.IP
			} else {
				instances[i].AddressIDs = append(instances[i].AddressIDs, address.ID)
			}
		}
	}
	return instances, nil
}

func (c *cloud) addresses(ctx context.Context, query describeAddresses) ([]provider.Address, error) {
	found, err := c.describe(ctx, query)
	if err != nil {
		return nil, err
	}
	addresses := make([]provider.Address, len(found))
	for i, address := range found {
		addresses[i] = toAddress(address)
	}
	return addresses, nil
}

// describe reads every page. Offsets shift when addresses come and go, so it fails rather than miss one.
func (c *cloud) describe(ctx context.Context, query describeAddresses) ([]address, error) {
	found := map[string]address{}
	query.Limit = pageSize
	for total := 0; ; query.Offset += pageSize {
		page, err := call[addressPage](ctx, c.client, query)
		if err != nil {
			return nil, err
		}
		for _, address := range page.AddressSet {
			found[address.ID] = address
		}
		shrank := page.TotalCount < total
		total = page.TotalCount
		last := query.Offset+pageSize >= total
		if shrank || last && len(found) != total {
			return nil, &provider.Error{
				Kind: provider.Busy, Action: query.action().name, Message: "the list changed between pages",
			}
		}
		if last {
			return slices.Collect(maps.Values(found)), nil
		}
	}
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
