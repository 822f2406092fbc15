package gcp

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// instanceFields keeps the replies small: a GKE node's metadata alone has tens of kilobytes.
const instanceFields = "nextPageToken,items(name,networkInterfaces(name,network,networkIP,accessConfigs))"

func (c *cloud) Instances(ctx context.Context, ids []string) ([]provider.Instance, error) {
	wanted := func(o operation) bool { return slices.Contains(ids, o.instanceID) }
	if _, err := c.pollAddresses(ctx, wanted); err != nil {
		return nil, err
	}
	err := c.searchZones(ctx, func(zone string) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(id, "/"+zone+"/") })
	})
	if err != nil {
		return nil, err
	}
	running := c.operations.running()
	found, err := c.listInstances(ctx, ids)
	if err != nil {
		return nil, err
	}
	reserved, err := c.reservedAmong(ctx, found)
	if err != nil {
		return nil, err
	}
	var instances []provider.Instance
	for _, id := range ids {
		if found[id] == nil {
			continue
		}
		instance := toInstance(id, found[id], reserved)
		instance.Busy = slices.ContainsFunc(running, func(o operation) bool { return o.instanceID == id })
		instance.Failure = c.operations.progressOf(id).Err
		instances = append(instances, instance)
	}
	return instances, nil
}

// listInstances returns at least those of the instances that exist, by id.
func (c *cloud) listInstances(ctx context.Context, ids []string) (map[string]*compute.Instance, error) {
	byZone := map[string][]string{}
	for _, id := range ids {
		if zone, name := zoneAndName(id); c.reaches(id) {
			byZone[zone] = append(byZone[zone], name)
		}
	}
	listed, err := listAll(anyOf("name", byZone), func(q query) ([]*compute.Instance, error) {
		return c.listZone(ctx, q.place, q.filter)
	})
	found := make(map[string]*compute.Instance, len(listed))
	for _, instance := range listed {
		found[path.Join(c.project, instance.Zone, instance.Name)] = instance
	}
	return found, err
}

// listZone puts the zone's name into each instance.
func (c *cloud) listZone(ctx context.Context, zone, filter string) (found []*compute.Instance, _ error) {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	err := c.api.listInstances(ctx, zone, filter, func(page *compute.InstanceList) error {
		for _, instance := range page.Items {
			instance.Zone, found = zone, append(found, instance)
		}
		return nil
	})
	return found, classify("instances.list", err)
}

// reservedAmong returns the ids of the instances' static addresses by IP. Nothing else tells them from ephemeral IPs.
func (c *cloud) reservedAmong(ctx context.Context, instances map[string]*compute.Instance) (map[string]string, error) {
	var patterns []string
	for _, instance := range instances {
		for _, nic := range instance.NetworkInterfaces {
			if len(nic.AccessConfigs) > 0 && nic.AccessConfigs[0].NatIP != "" {
				patterns = append(patterns, strings.ReplaceAll(nic.AccessConfigs[0].NatIP, ".", "[.]"))
			}
		}
	}
	addresses, err := c.findAddresses(ctx, anyOf("address", map[string][]string{inRegion: patterns}))
	reserved := map[string]string{}
	for _, address := range addresses {
		reserved[address.Address] = addressID(address.Id)
	}
	return reserved, err
}

func toInstance(id string, from *compute.Instance, reserved map[string]string) provider.Instance {
	instance := provider.Instance{ID: id}
	for _, nic := range from.NetworkInterfaces {
		to := provider.Interface{
			ID: interfaceID(id, nic.Name), DeviceIndex: deviceIndex(nic.Name),
			PrivateIP: nic.NetworkIP, Network: networkOf(nic.Network),
		}
		for _, config := range nic.AccessConfigs {
			to.Public = provider.PublicIP{Name: config.Name, IP: config.NatIP, SecurityPolicy: config.SecurityPolicy}
			if address := reserved[config.NatIP]; address != "" {
				instance.AddressIDs = append(instance.AddressIDs, address)
				continue
			}
			to.Public.EphemeralTier = cmp.Or(config.NetworkTier, string(v1alpha1.GCPPremium))
			instance.OrdinaryIP = cmp.Or(instance.OrdinaryIP, config.NatIP)
		}
		instance.Interfaces = append(instance.Interfaces, to)
	}
	return instance
}

// interfaceID is PROJECT/ZONE/INSTANCE/NIC.
func interfaceID(instanceID, nic string) string { return instanceID + "/" + nic }

// deviceIndex is negative for a dynamic interface such as nic0.10, which no option can name.
func deviceIndex(nic string) int32 {
	index, err := strconv.ParseInt(strings.TrimPrefix(nic, "nic"), 10, 32)
	if err != nil {
		return -1
	}
	return int32(index)
}

// networkOf returns projects/PROJECT/global/networks/NAME, since the host in a URL varies.
func networkOf(url string) string { return url[max(strings.Index(url, "projects/"), 0):] }
