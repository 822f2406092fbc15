package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

func (c *cloud) Allocate(ctx context.Context, request provider.Allocation) (provider.Address, error) {
	reply, err := c.ec2.AllocateAddress(ctx, c.allocateInput(request))
	wantedIP := string(optionsOf(request.Options).Address)
	if err != nil {
		return provider.Address{}, explainAllocation(wantedIP, classify("AllocateAddress", err))
	}
	return provider.Address{
		ID:       aws.ToString(reply.AllocationId),
		IP:       cmp.Or(aws.ToString(reply.PublicIp), aws.ToString(reply.CarrierIp), wantedIP),
		Location: aws.ToString(reply.NetworkBorderGroup),
		Tags:     request.Tags,
	}, nil
}

// explainAllocation names the IP that was asked for, if any. EC2 says "not found" of one that it cannot give, which
// here is no lag to be waited out.
func explainAllocation(wantedIP string, err error) error {
	refused, ok := errors.AsType[*provider.Error](err)
	if wantedIP == "" || !ok || refused.Kind != provider.NotFound && refused.Kind != provider.Rejected {
		return err
	}
	return &provider.Error{
		Kind:   provider.Rejected,
		Action: refused.Action,
		Code:   refused.Code,
		Message: fmt.Sprintf("aws.address %s must be free in a pool of this account, or released by it and "+
			"not allocated by anybody since: %s", wantedIP, refused.Message),
	}
}

func (c *cloud) allocateInput(request provider.Allocation) *ec2.AllocateAddressInput {
	options := optionsOf(request.Options)
	return &ec2.AllocateAddressInput{
		Domain:             types.DomainTypeVpc,
		Address:            optional(options.Address),
		PublicIpv4Pool:     optional(options.PublicIPv4Pool),
		IpamPoolId:         optional(options.IPAMPoolID),
		NetworkBorderGroup: optional(c.borderGroupFor(request.Options, request.Location)),
		TagSpecifications: []types.TagSpecification{
			{ResourceType: types.ResourceTypeElasticIp, Tags: toTags(request.Tags)},
		},
	}
}

func optionsOf(options v1alpha1.CloudOptions) v1alpha1.AWSOptions {
	return ptr.Deref(options.AWS, v1alpha1.AWSOptions{})
}

func (*cloud) TargetOn(instance provider.Instance, options v1alpha1.CloudOptions) (provider.Target, error) {
	index := options.DeviceIndex()
	target, exists := instance.TargetAt(index)
	if !exists {
		return target, &provider.Error{Kind: provider.Rejected, Action: "AssociateAddress",
			Message: fmt.Sprintf("instance %s has no network interface at deviceIndex %d", instance.ID, index)}
	}
	return target, nil
}

// Associate binds by interface: binding by instance fails once the VPC CNI has added a second one.
func (c *cloud) Associate(ctx context.Context, binding provider.Binding) (provider.Address, error) {
	address, to := binding.Address, binding.Target
	reply, err := c.ec2.AssociateAddress(ctx, &ec2.AssociateAddressInput{
		AllocationId:       &address.ID,
		NetworkInterfaceId: &to.InterfaceID,
		PrivateIpAddress:   optional(to.PrivateIP),
		// Left out, this defaults to taking the address from its holder.
		AllowReassociation: &binding.Move,
	})
	if err != nil {
		return address, classify("AssociateAddress", err)
	}
	address.Association = provider.Association{
		ID:         aws.ToString(reply.AssociationId),
		InstanceID: to.InstanceID, InterfaceID: to.InterfaceID, PrivateIP: to.PrivateIP,
	}
	return address, nil
}

func (c *cloud) Disassociate(ctx context.Context, address provider.Address) (provider.Address, error) {
	_, err := c.ec2.DisassociateAddress(ctx, &ec2.DisassociateAddressInput{AssociationId: &address.Association.ID})
	if err != nil {
		return address, classify("DisassociateAddress", err)
	}
	address.Association = provider.Association{}
	return address, nil
}

func (c *cloud) Release(ctx context.Context, address provider.Address) error {
	_, err := c.ec2.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{
		AllocationId: &address.ID, NetworkBorderGroup: optional(address.Location),
	})
	return classify("ReleaseAddress", err)
}

// Tag removes first, to make room under the limit. An adoption sets first, since the policy allows no removal before.
func (c *cloud) Tag(ctx context.Context, address provider.Address, change provider.TagChange) error {
	var calls []func(context.Context, provider.Address, provider.TagChange) error
	if len(change.Remove) > 0 { // With no tags named, the call would wipe them all.
		calls = append(calls, c.deleteTags)
	}
	if len(change.Set) > 0 {
		calls = append(calls, c.createTags)
	}
	if cluster, sets := change.Set[v1alpha1.TagCluster]; sets && cluster != address.Tags[v1alpha1.TagCluster] {
		slices.Reverse(calls)
	}
	for i, call := range calls {
		if err := call(ctx, address, change); err != nil && i > 0 {
			return provider.HalfDone(err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *cloud) deleteTags(ctx context.Context, address provider.Address, change provider.TagChange) error {
	input := &ec2.DeleteTagsInput{Resources: []string{address.ID}}
	for _, key := range change.Remove {
		// With the value named, a tag that somebody has just rewritten stays.
		input.Tags = append(input.Tags, types.Tag{Key: &key, Value: optional(address.Tags[key])})
	}
	_, err := c.ec2.DeleteTags(ctx, input)
	return classify("DeleteTags", err)
}

func (c *cloud) createTags(ctx context.Context, address provider.Address, change provider.TagChange) error {
	_, err := c.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{address.ID}, Tags: toTags(change.Set)})
	return classify("CreateTags", err)
}

func toTags(from map[string]string) []types.Tag {
	tags := make([]types.Tag, 0, len(from))
	for _, key := range slices.Sorted(maps.Keys(from)) {
		tags = append(tags, types.Tag{Key: &key, Value: new(from[key])})
	}
	return tags
}
