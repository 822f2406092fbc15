package aws

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// A pod with a security group of its own has a branch interface. That is attached to no instance. Only a tag names the
// trunk interface of the node that it belongs to. The provider shows it as one more interface of that instance.

const (
	tagTrunk = "vpcresources.k8s.aws/trunk-eni-id"
	// rememberedBranches is more than an account has addresses.
	rememberedBranches = 1 << 14
)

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
			c.branchInstances.Add(aws.ToString(branch.NetworkInterfaceId), instance.ID)
			instances[instance.ID] = withPodAddress(instance, podIP, allocationOf(branch.Association))
		}
	}
	return err
}

// locateBranches names the instance of each address of ours that is on a branch. It asks about an interface only once,
// so that no later lag or failure of that read makes a working binding look left behind.
func (c *cloud) locateBranches(ctx context.Context, addresses []provider.Address) error {
	unknown := map[string][]*provider.Association{}
	for i, address := range addresses {
		at := &addresses[i].Association
		if at.InterfaceID == "" || at.InstanceID != "" || address.Tags[v1alpha1.TagCluster] == "" {
			continue
		}
		if instance, known := c.branchInstances.Get(at.InterfaceID); known {
			at.InstanceID, _ = instance.(string)
		} else {
			unknown[at.InterfaceID] = append(unknown[at.InterfaceID], at)
		}
	}
	enis, err := c.describeENIs(ctx, "network-interface-id", slices.Collect(maps.Keys(unknown)))
	if err != nil {
		return err
	}
	trunkIDs := sets.New[string]()
	for _, eni := range enis {
		trunkIDs.Insert(trunkOf(eni))
	}
	trunks, err := c.describeENIs(ctx, "network-interface-id", trunkIDs.Delete("").UnsortedList())
	if err != nil {
		return err
	}
	byTrunk := instancesByTrunk(trunks)
	for _, eni := range enis {
		id, instance := aws.ToString(eni.NetworkInterfaceId), byTrunk[trunkOf(eni)]
		c.branchInstances.Add(id, instance)
		for _, at := range unknown[id] {
			at.InstanceID = instance
		}
	}
	return nil
}
