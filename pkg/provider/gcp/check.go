package gcp

import (
	"context"
	"slices"
	"strings"

	"externalip.dev/operator/pkg/provider"
)

var quotaNames = map[string]string{"STATIC_ADDRESSES": "static addresses", "IN_USE_ADDRESSES": "addresses in use"}

func (c *cloud) AddressQuota(ctx context.Context) (usage provider.Usage, _ error) {
	region, err := c.readRegion(ctx)
	if err != nil {
		return usage, err
	}
	for _, quota := range region.Quotas {
		if quota.Metric == "STATIC_ADDRESSES" {
			usage = provider.Usage{Used: int(quota.Usage), Limit: int(quota.Limit)}
		}
	}
	return usage, nil
}

func (c *cloud) Check(ctx context.Context, request provider.CheckRequest) []provider.Finding {
	findings := []provider.Finding{
		{Subject: "region", Verdict: provider.Passed, Detail: c.region},
		provider.AccountFinding(c.Identity(ctx)),
	}
	reading := provider.Finding{Subject: "credentials, compute.regions.get", Verdict: provider.Passed}
	region, err := c.readRegion(ctx)
	if err != nil {
		reading.Verdict, reading.Detail = provider.Failed, err.Error()
		return append(findings, reading)
	}
	findings = append(findings, reading)
	for _, finding := range c.testPermissions(ctx, addressPermissions) {
		if finding.Subject == useExternalIP && finding.Verdict == provider.Failed && c.inSharedVPC(ctx, request) {
			finding.Verdict = provider.Untested
			finding.Detail = "a Shared VPC needs it on the subnet in the host project, so " + provider.LeftToTrial
		}
		findings = append(findings, finding)
	}
	for _, quota := range region.Quotas {
		if name, known := quotaNames[quota.Metric]; known {
			findings = append(findings, provider.QuotaFinding(name, int(quota.Usage), int(quota.Limit)))
		}
	}
	return findings
}

// inSharedVPC reports whether a node's network belongs to another project.
func (c *cloud) inSharedVPC(ctx context.Context, request provider.CheckRequest) bool {
	instances, _ := c.listInstances(ctx, request.InstanceIDs) // The command reports a failure of this read.
	for _, instance := range instances {
		for _, nic := range instance.NetworkInterfaces {
			if !strings.HasPrefix(networkOf(nic.Network), "projects/"+c.project+"/") {
				return true
			}
		}
	}
	return false
}

func (c *cloud) CheckFirewalls(ctx context.Context, _ provider.CheckRequest) []provider.Finding {
	return c.testPermissions(ctx, firewallPermissions)
}

// testPermissions asks about the project, since the answer for a resource that does not exist is not documented.
func (c *cloud) testPermissions(ctx context.Context, feature provider.Permissions[string]) []provider.Finding {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	wanted := slices.Sorted(slices.Values(slices.Concat(feature.Plan, feature.Operator)))
	granted, err := c.api.testPermissions(ctx, wanted)
	if err != nil {
		return []provider.Finding{{
			Subject: "permissions", Verdict: provider.Failed,
			Detail: "cannot test them, so check that the API cloudresourcemanager.googleapis.com is enabled: " +
				classify("projects.testIamPermissions", err).Error(),
		}}
	}
	var findings []provider.Finding
	for _, permission := range wanted {
		finding := provider.Finding{Subject: permission, Verdict: provider.Passed}
		if !slices.Contains(granted, permission) {
			finding.Verdict, finding.Detail = provider.Failed, "add it to the operator's role on the project"
		}
		findings = append(findings, finding)
	}
	return findings
}
