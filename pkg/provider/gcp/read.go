package gcp

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/gcplabels"
	"externalip.dev/operator/pkg/provider"
)

// An address's id is made of its number, since its name can be used again for another IP.
const addressIDPrefix = "address-"

func addressID(number uint64) string { return addressIDPrefix + strconv.FormatUint(number, 10) }

// addressNumber returns 0 for what is not an address's id.
func addressNumber(id string) uint64 {
	digits, prefixed := strings.CutPrefix(id, addressIDPrefix)
	if number, err := strconv.ParseUint(digits, 10, 64); prefixed && err == nil {
		return number
	}
	return 0
}

func (c *cloud) List(ctx context.Context) ([]provider.Address, error) {
	addresses, err := c.addresses(ctx, unfiltered, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	c.names.Clear()
	for _, address := range addresses {
		c.names.Store(address.ID, address.Name)
	}
	return addresses, nil
}

func (c *cloud) Get(ctx context.Context, ids []string) ([]provider.Address, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return addressNumber(id) == 0 })
	if len(ids) == 0 {
		return nil, nil
	}
	return c.addresses(ctx, c.queriesFor(ids), sets.New(ids...).Has)
}

var unfiltered = []query{{place: inRegion}}

// queriesFor lists them all if the name of one of the addresses is not known.
func (c *cloud) queriesFor(ids []string) []query {
	names := sets.New[string]()
	for _, id := range ids {
		name, _ := c.names.Load(id)
		text, known := name.(string)
		if !known {
			return unfiltered
		}
		names.Insert(text)
	}
	return anyOf("name", map[string][]string{inRegion: names.UnsortedList()})
}

// addresses joins three things: an address says neither which interface has it, nor what is being done to it.
func (c *cloud) addresses(
	ctx context.Context, queries []query, wanted func(id string) bool,
) ([]provider.Address, error) {
	// An allocation that went unanswered has no address yet.
	running, err := c.pollAddresses(ctx, func(o operation) bool { return o.write == reserve || wanted(o.addressID) })
	if err != nil {
		return nil, err
	}
	found, err := c.findAddresses(ctx, queries)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(a *compute.Address) bool { return !wanted(addressID(a.Id)) })
	var holders []string
	for _, address := range found {
		holders = append(holders, holderOf(address))
	}
	instances, err := c.listInstances(ctx, holders)
	if err != nil {
		return nil, err
	}
	addresses := make([]provider.Address, len(found))
	for i, address := range found {
		addresses[i] = toAddress(address, instances[holderOf(address)])
	}
	for _, o := range running {
		if o.addressID != "" && wanted(o.addressID) {
			addresses = withOperation(addresses, o)
		}
	}
	return addresses, nil
}

func (c *cloud) findAddresses(ctx context.Context, queries []query) ([]*compute.Address, error) {
	return listAll(queries, func(q query) ([]*compute.Address, error) { return c.listAddresses(ctx, q.filter) })
}

// listAddresses leaves out the internal and the IPv6 ones, which share the collection.
func (c *cloud) listAddresses(ctx context.Context, filter string) (found []*compute.Address, _ error) {
	for token := ""; ; {
		pageCtx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
		page, err := c.api.listAddresses(pageCtx, filter, token)
		cancel()
		if err != nil {
			return nil, aboutSettings(classify("addresses.list", err))
		}
		for _, address := range page.Items {
			if address.AddressType != "INTERNAL" && address.IpVersion != "IPV6" {
				found = append(found, address)
			}
		}
		token = page.NextPageToken
		if token == "" {
			return found, nil
		}
	}
}

var instanceURLPattern = regexp.MustCompile(`/projects/([^/]+)/zones/([^/]+)/instances/([^/]+)$`)

// instanceOfURL returns "" for another kind of resource.
func instanceOfURL(url string) string {
	if match := instanceURLPattern.FindStringSubmatch(url); match != nil {
		return path.Join(match[1:]...)
	}
	return ""
}

func holderOf(address *compute.Address) string {
	if len(address.Users) == 0 {
		return ""
	}
	return instanceOfURL(address.Users[0])
}

func toAddress(from *compute.Address, holder *compute.Instance) provider.Address {
	address := provider.Address{
		ID: addressID(from.Id), Name: from.Name, IP: from.Address, Tier: from.NetworkTier,
		Tags: gcplabels.Tags(from.Labels, from.Description), Busy: from.Status == "RESERVING",
	}
	switch instanceID := holderOf(from); {
	case instanceID != "":
		address.Association = associationOf(from.Address, instanceID, holder)
		// The users of an address lag behind its instance, and nothing can be decided until the two agree.
		address.Busy = address.Busy || address.Association.InterfaceID == ""
	case len(from.Users) > 0:
		user := path.Base(path.Dir(from.Users[0])) + "/" + path.Base(from.Users[0])
		address.Association, address.Unusable = provider.Association{ID: user}, user+" uses it"
	case from.Status == "IN_USE":
		address.Busy = true // The cloud has yet to say by what.
	}
	if from.Purpose == "NAT_AUTO" {
		address.Unusable = "Cloud NAT manages it"
	}
	return address
}

// associationOf names no interface if the instance and the address disagree, as they may while one read lags.
func associationOf(ip, instanceID string, instance *compute.Instance) provider.Association {
	for _, nic := range cmp.Or(instance, &compute.Instance{}).NetworkInterfaces {
		for _, config := range nic.AccessConfigs {
			if config.NatIP == ip {
				return provider.Association{
					ID: config.Name, InstanceID: instanceID, InterfaceID: interfaceID(instanceID, nic.Name),
					PrivateIP: nic.NetworkIP, Network: networkOf(nic.Network),
					DeviceIndex: deviceIndex(nic.Name), ReplacedTier: replacedTier(config),
					AccessConfig: v1alpha1.AccessConfig{
						ReverseDNS: config.PublicPtrDomainName, SecurityPolicy: config.SecurityPolicy,
					},
				}
			}
		}
	}
	return provider.Association{InstanceID: instanceID}
}

// withOperation shows a running operation on its address. A change of labels gets in nobody's way.
func withOperation(addresses []provider.Address, o operation) []provider.Address {
	at := slices.IndexFunc(addresses, func(a provider.Address) bool { return a.ID == o.addressID })
	switch {
	case at < 0 && o.write == reserve:
		return append(addresses, provider.Address{ID: o.addressID, Name: o.addressName, Busy: true})
	case at < 0 || o.write == label:
		return addresses
	case o.write == bind && !addresses[at].Bound():
		addresses[at].Association.InstanceID = o.instanceID
	}
	addresses[at].Busy = true
	return addresses
}
