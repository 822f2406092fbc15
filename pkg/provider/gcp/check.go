package gcp

import (
	"context"
	"path"
	"slices"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/pkg/provider"
)

// probeName is the resource that permissions are tested on. It need not exist, since they come from the project.
const probeName = "externalip-check"

const noDryRun = "the API has no dry run"

var quotaNames = map[string]string{"STATIC_ADDRESSES": "static addresses", "IN_USE_ADDRESSES": "addresses in use"}

func (c *cloud) Check(ctx context.Context, _ string) []provider.Finding {
	findings := []provider.Finding{
		{Subject: "region", Verdict: provider.Passed, Detail: c.region},
		provider.AccountFinding(c.Identity(ctx)),
	}
	region, err := c.readRegion(ctx)
	findings = append(findings, callFinding("credentials, compute.regions.get", err))
	if err != nil || len(region.Zones) == 0 {
		return findings
	}
	zone := path.Base(region.Zones[0])
	_, addressesErr := c.listAddresses(ctx, "")
	_, regionErr := c.listOperations(ctx, inRegion, notDone)
	_, zoneErr := c.listOperations(ctx, zone, notDone)
	_, instancesErr := c.listZone(ctx, zone, "name eq "+probeName)
	findings = slices.Concat(findings,
		[]provider.Finding{
			callFinding("compute.addresses.list", addressesErr), callFinding("compute.instances.list", instancesErr),
			callFinding("compute.regionOperations.list", regionErr),
			callFinding("compute.zoneOperations.list", zoneErr),
		},
		c.testPermissions(ctx, "addresses", "", "get", "delete", "setLabels", "use"),
		c.testPermissions(ctx, "instances", zone, "addAccessConfig", "deleteAccessConfig"),
		[]provider.Finding{
			{Subject: "compute.addresses.create", Verdict: provider.Untested, Detail: noDryRun},
			{Subject: "compute.subnetworks.useExternalIp", Verdict: provider.Untested,
				Detail: "it is needed on the nodes' subnet, which a Shared VPC has in its host project"},
		})
	for _, quota := range region.Quotas {
		if name, known := quotaNames[quota.Metric]; known {
			findings = append(findings, provider.QuotaFinding(name, int(quota.Usage), int(quota.Limit)))
		}
	}
	return findings
}

func (c *cloud) CheckFirewalls(ctx context.Context, _ string) []provider.Finding {
	_, rulesErr := c.listRules(ctx)
	_, operationsErr := c.listOperations(ctx, global, notDone)
	return slices.Concat(
		[]provider.Finding{
			callFinding("compute.firewalls.list", rulesErr),
			callFinding("compute.globalOperations.list", operationsErr),
		},
		c.testPermissions(ctx, "firewalls", "", "update", "delete"),
		[]provider.Finding{
			{Subject: "compute.firewalls.create", Verdict: provider.Untested, Detail: noDryRun},
			{Subject: "compute.networks.updatePolicy", Verdict: provider.Untested, Detail: noDryRun},
		})
}

func callFinding(subject string, err error) provider.Finding {
	if err != nil {
		return provider.Finding{Subject: subject, Verdict: provider.Failed, Detail: err.Error()}
	}
	return provider.Finding{Subject: subject, Verdict: provider.Passed}
}

func (c *cloud) testPermissions(
	ctx context.Context, collection, zone string, verbs ...string,
) (findings []provider.Finding) {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	var body compute.TestPermissionsRequest
	for _, verb := range verbs {
		body.Permissions = append(body.Permissions, "compute."+collection+"."+verb)
	}
	reply, err := c.api.testPermissions(ctx, collection, zone, &body)
	for _, permission := range body.Permissions {
		finding := provider.Finding{Subject: permission, Verdict: provider.Passed}
		if err != nil {
			finding.Verdict, finding.Detail = provider.Untested, classify(collection+".testIamPermissions", err).Error()
		} else if !slices.Contains(reply.Permissions, permission) {
			finding.Verdict, finding.Detail = provider.Failed, "add it to the operator's role"
		}
		findings = append(findings, finding)
	}
	return findings
}
