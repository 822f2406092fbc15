package aws

import (
	"context"
	"errors"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"externalip.dev/operator/pkg/provider"
)

// AddressQuota leaves out the addresses from the account's own ranges, as the quota does.
func (c *cloud) AddressQuota(ctx context.Context) (usage provider.Usage, _ error) {
	account, accountErr := c.ec2.DescribeAccountAttributes(ctx, &ec2.DescribeAccountAttributesInput{})
	listing, listErr := c.ec2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{})
	err := errors.Join(classify("DescribeAccountAttributes", accountErr), classify("DescribeAddresses", listErr))
	if err != nil {
		return usage, err
	}
	for _, attribute := range account.AccountAttributes {
		if aws.ToString(attribute.AttributeName) == "vpc-max-elastic-ips" && len(attribute.AttributeValues) > 0 {
			usage.Limit, _ = strconv.Atoi(aws.ToString(attribute.AttributeValues[0].AttributeValue))
		}
	}
	for _, address := range listing.Addresses {
		if pool := aws.ToString(address.PublicIpv4Pool); usage.Limit > 0 && (pool == "amazon" || pool == "") {
			usage.Used++
		}
	}
	return usage, nil
}
