package aws

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// A pod with a security group of its own has a branch interface. That is attached to no instance. Only a tag names the
// trunk interface of the node that it belongs to. The provider shows it as one more interface of that instance.

const tagTrunk = "vpcresources.k8s.aws/trunk-eni-id"

func trunkOf(eni types.NetworkInterface) string {
	for _, tag := range eni.TagSet {
		if aws.ToString(tag.Key) == tagTrunk && eni.InterfaceType == types.NetworkInterfaceTypeBranch {
			return aws.ToString(tag.Value)
		}
	}
	return ""
}

// instancesByTrunk returns the instance of each trunk among some interfaces.
func instancesByTrunk(enis []types.NetworkInterface) map[string]string {
	instances := map[string]string{}
	for _, eni := range enis {
		if eni.InterfaceType == types.NetworkInterfaceTypeTrunk && eni.Attachment != nil {
			instances[aws.ToString(eni.NetworkInterfaceId)] = aws.ToString(eni.Attachment.InstanceId)
		}
	}
	return instances
}

// addBranches takes the interfaces of the instances. It makes no call unless one is a trunk.
func (c *cloud) addBranches(
	ctx context.Context, instances map[string]provider.Instance, enis []types.NetworkInterface,
) error {
	byTrunk := instancesByTrunk(enis)
	branches, err := c.describeENIs(ctx, "tag:"+tagTrunk, slices.Collect(maps.Keys(byTrunk)))
	for _, branch := range branches {
		podIP := aws.ToString(branch.PrivateIpAddress)
		prefix, err := netip.ParsePrefix(podIP + "/32")
		if instance, known := instances[byTrunk[trunkOf(branch)]]; known && err == nil {
			instance.Interfaces = append(instance.Interfaces, provider.Interface{
				ID: aws.ToString(branch.NetworkInterfaceId), DeviceIndex: noDeviceIndex,
				Secondary: []netip.Prefix{prefix},
			})
			instances[instance.ID] = withPodAddress(instance, podIP, allocationOf(branch.Association))
		}
	}
	return err
}

// locateBranches names the instance of each address of ours that is on a branch. It makes no call unless one is on an
// interface that has no instance.
func (c *cloud) locateBranches(ctx context.Context, addresses []provider.Address) error {
	unplaced := map[string][]*provider.Association{}
	for i, address := range addresses {
		at := &addresses[i].Association
		if at.InterfaceID != "" && at.InstanceID == "" && address.Tags[v1alpha1.TagCluster] != "" {
			unplaced[at.InterfaceID] = append(unplaced[at.InterfaceID], at)
		}
	}
	enis, err := c.describeENIs(ctx, "network-interface-id", slices.Collect(maps.Keys(unplaced)))
	if err != nil {
		return err
	}
	byTrunk := map[string][]*provider.Association{}
	for _, eni := range enis {
		if trunk := trunkOf(eni); trunk != "" {
			byTrunk[trunk] = append(byTrunk[trunk], unplaced[aws.ToString(eni.NetworkInterfaceId)]...)
		}
	}
	trunks, err := c.describeENIs(ctx, "network-interface-id", slices.Collect(maps.Keys(byTrunk)))
	for trunk, instance := range instancesByTrunk(trunks) {
		for _, at := range byTrunk[trunk] {
			at.InstanceID = instance
		}
	}
	return err
}
