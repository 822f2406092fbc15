package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/internal/prose"
	"externalip.dev/operator/pkg/provider"
)

// checkRoutes only warns, since many clusters have private nodes that are never meant to get an address.
func (c *cloud) checkRoutes(ctx context.Context, instanceIDs []string) provider.Finding {
	finding := provider.Finding{Subject: "routes to the internet", Verdict: provider.Untested}
	if len(instanceIDs) == 0 {
		finding.Detail = "there is no node to test"
		return finding
	}
	private, err := c.inPrivateSubnets(ctx, instanceIDs)
	switch {
	case err != nil:
		finding.Detail = err.Error()
	case len(private) > 0:
		const shown = 3
		finding.Verdict = provider.Warning
		finding.Detail = "no traffic would reach an address on " + prose.List(private, shown) +
			", because such a subnet has no route to an internet gateway"
	default:
		finding.Verdict = provider.Passed
	}
	return finding
}

func (c *cloud) inPrivateSubnets(ctx context.Context, instanceIDs []string) (private []string, _ error) {
	found, err := c.describeENIs(ctx, "attachment.instance-id", instanceIDs)
	found = slices.DeleteFunc(found, func(eni types.NetworkInterface) bool {
		return toNetworkInterface(eni).DeviceIndex != 0
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	vpcs := sets.New[string]()
	for _, eni := range found {
		vpcs.Insert(aws.ToString(eni.VpcId))
	}
	public, err := c.readPublicRoutes(ctx, sets.List(vpcs))
	if err != nil {
		return nil, err
	}
	for _, eni := range found {
		isPublic, ownTable := public[aws.ToString(eni.SubnetId)]
		if !isPublic && (ownTable || !public[aws.ToString(eni.VpcId)]) {
			private = append(private, aws.ToString(eni.Attachment.InstanceId)+" in "+aws.ToString(eni.SubnetId))
		}
	}
	slices.Sort(private)
	return private, nil
}

// readPublicRoutes says whether a route table leads to the internet: by the id of each subnet that has a table of its
// own, and by the VPC's id for the main table, which all the others use.
func (c *cloud) readPublicRoutes(ctx context.Context, vpcs []string) (map[string]bool, error) {
	public := map[string]bool{}
	query := &ec2.DescribeRouteTablesInput{Filters: []types.Filter{exactly("vpc-id", vpcs)}}
	for more := true; more; more = aws.ToString(query.NextToken) != "" {
		page, err := c.ec2.DescribeRouteTables(ctx, query)
		if err != nil {
			return nil, classify("DescribeRouteTables", err)
		}
		for _, table := range page.RouteTables {
			leadsOut := slices.ContainsFunc(table.Routes, leadsToInternet)
			for _, association := range table.Associations {
				if aws.ToBool(association.Main) {
					public[aws.ToString(table.VpcId)] = leadsOut
				} else {
					public[aws.ToString(association.SubnetId)] = leadsOut
				}
			}
		}
		query.NextToken = page.NextToken
	}
	return public, nil
}

// leadsToInternet counts the carrier gateway of a Wavelength Zone too.
func leadsToInternet(route types.Route) bool {
	toGateway := strings.HasPrefix(aws.ToString(route.GatewayId), "igw-") || route.CarrierGatewayId != nil
	return toGateway && route.DestinationIpv6CidrBlock == nil && route.State != types.RouteStateBlackhole
}
