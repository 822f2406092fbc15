package aws

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"externalip.dev/operator/pkg/provider"
)

// interfacesPerPage is the most that EC2 allows.
const interfacesPerPage = 1000

// noDeviceIndex is for an interface that no options can name.
const noDeviceIndex = -1

func (c *cloud) List(ctx context.Context) ([]provider.Address, error) {
	return c.describeAddresses(ctx)
}

// Get asks by filter, because one unknown id in an id list fails the whole call.
func (c *cloud) Get(ctx context.Context, ids []string) ([]provider.Address, error) {
	return c.describeAddresses(ctx, exactly("allocation-id", ids))
}

func (c *cloud) describeAddresses(ctx context.Context, filters ...types.Filter) ([]provider.Address, error) {
	reply, err := c.ec2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: filters})
	if err != nil {
		return nil, classify("DescribeAddresses", err)
	}
	addresses := make([]provider.Address, 0, len(reply.Addresses))
	for _, address := range reply.Addresses {
		if address.AllocationId != nil { // An old account may list addresses of EC2-Classic, which have none.
			addresses = append(addresses, toAddress(address))
		}
	}
	if err := c.locateBranches(ctx, addresses); err != nil {
		return nil, err
	}
	return addresses, nil
}

func toAddress(from types.Address) provider.Address {
	address := provider.Address{
		ID:       aws.ToString(from.AllocationId),
		IP:       cmp.Or(aws.ToString(from.PublicIp), aws.ToString(from.CarrierIp)),
		Location: aws.ToString(from.NetworkBorderGroup),
		Tags:     make(map[string]string, len(from.Tags)),
	}
	for _, tag := range from.Tags {
		address.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	if id := aws.ToString(from.AssociationId); id != "" {
		address.Association = provider.Association{
			ID:          id,
			InstanceID:  aws.ToString(from.InstanceId),
			InterfaceID: aws.ToString(from.NetworkInterfaceId),
			PrivateIP:   aws.ToString(from.PrivateIpAddress),
		}
	}
	if from.ServiceManaged != "" {
		address.Unusable = "it is managed by the AWS service " + string(from.ServiceManaged)
	}
	return address
}

// Instances reads network interfaces, which show both where to bind and what is bound already.
func (c *cloud) Instances(ctx context.Context, ids []string) ([]provider.Instance, error) {
	enis, err := c.describeENIs(ctx, "attachment.instance-id", ids)
	if err != nil {
		return nil, err
	}
	instances := map[string]provider.Instance{}
	for _, eni := range enis {
		if eni.Attachment != nil {
			id := aws.ToString(eni.Attachment.InstanceId)
			instances[id] = withInterface(instances[id], eni)
		}
	}
	if err := c.addBranches(ctx, instances, enis); err != nil {
		return nil, err
	}
	return slices.Collect(maps.Values(instances)), nil
}

func withInterface(instance provider.Instance, eni types.NetworkInterface) provider.Instance {
	instance.ID = aws.ToString(eni.Attachment.InstanceId)
	nic := provider.Interface{
		ID:          aws.ToString(eni.NetworkInterfaceId),
		DeviceIndex: aws.ToInt32(eni.Attachment.DeviceIndex),
		PrivateIP:   aws.ToString(eni.PrivateIpAddress),
	}
	own := allocationOf(eni.Association)
	for _, private := range eni.PrivateIpAddresses {
		id, ip := allocationOf(private.Association), aws.ToString(private.PrivateIpAddress)
		if ip == nic.PrivateIP {
			own = cmp.Or(own, id)
			continue
		}
		if prefix, err := netip.ParsePrefix(ip + "/32"); err == nil {
			nic.Secondary = append(nic.Secondary, prefix)
		}
		instance = withPodAddress(instance, ip, id)
	}
	for _, delegated := range eni.Ipv4Prefixes {
		if prefix, err := netip.ParsePrefix(aws.ToString(delegated.Ipv4Prefix)); err == nil {
			nic.Secondary = append(nic.Secondary, prefix)
		}
	}
	if own != "" {
		instance.AddressIDs = append(instance.AddressIDs, own)
	}
	if aws.ToInt32(eni.Attachment.NetworkCardIndex) != 0 {
		nic.DeviceIndex = noDeviceIndex // Each card counts from zero, and options only name those of the first.
	}
	instance.Interfaces = append(instance.Interfaces, nic)
	return instance
}

// withPodAddress takes "" for no address.
func withPodAddress(instance provider.Instance, podIP, id string) provider.Instance {
	if id == "" {
		return instance
	}
	if instance.PodAddressIDs == nil {
		instance.PodAddressIDs = map[string]string{}
	}
	instance.PodAddressIDs[podIP] = id
	return instance
}

// allocationOf returns "" for an automatic public IP, which has an association too.
func allocationOf(association *types.NetworkInterfaceAssociation) string {
	if association == nil {
		return ""
	}
	return aws.ToString(association.AllocationId)
}

var wildcardEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// exactly builds a filter in which no value acts as a wildcard.
func exactly(name string, values []string) types.Filter {
	filter := types.Filter{Name: &name}
	for _, value := range values {
		filter.Values = append(filter.Values, wildcardEscaper.Replace(value))
	}
	return filter
}
