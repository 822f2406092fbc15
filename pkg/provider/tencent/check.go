package tencent

import (
	"context"

	"externalip.dev/operator/pkg/provider"
)

func (c *cloud) Check(ctx context.Context, _ provider.CheckRequest) []provider.Finding {
	findings := []provider.Finding{
		{Subject: "region", Verdict: provider.Passed, Detail: c.region},
		provider.AccountFinding(c.Identity(ctx)),
	}
	listing := provider.Finding{Subject: "credentials, DescribeAddresses", Verdict: provider.Passed}
	if _, err := c.List(ctx); err != nil {
		listing.Verdict, listing.Detail = provider.Failed, err.Error()
		return append(findings, listing)
	}
	findings = append(findings, listing, c.checkDescribeInstances(ctx),
		provider.Finding{Subject: "AllocateAddresses", Verdict: provider.Untested, Detail: provider.LeftToTrial})

	// These requests name nothing that exists, so they can change nothing. A denial proves that a permission is
	// missing.
	for _, probe := range []request{
		associateAddress{}, disassociateAddress{}, releaseAddresses{},
		modifyAddressesBandwidth{}, returnNormalAddresses{[]string{"192.0.2.1"}}, describeNetworkAccountType{},
		createTag{}, tagResources{}, unTagResources{},
	} {
		findings = append(findings, c.probe(ctx, probe))
	}
	return append(findings, c.checkQuotas(ctx)...)
}

func (c *cloud) probe(ctx context.Context, empty request) provider.Finding {
	finding := provider.Finding{
		Subject: empty.action().name, Verdict: provider.Passed, Detail: "not denied for an empty request",
	}
	err := send(ctx, c.client, empty)
	switch provider.KindOf(err) {
	case provider.Denied:
		finding.Verdict, finding.Detail = provider.Failed, err.Error()
	case provider.Throttled, provider.OutcomeUnknown:
		finding.Verdict, finding.Detail = provider.Untested, err.Error()
	}
	return finding
}

func (c *cloud) checkDescribeInstances(ctx context.Context) provider.Finding {
	finding := provider.Finding{Subject: "cvm:DescribeInstances (optional)", Verdict: provider.Passed}
	err := send(ctx, c.client, describeInstances{Limit: 1})
	if isRefusal(err) {
		finding.Verdict = provider.Warning
		finding.Detail = "without it, the operator only learns that a node's instance is gone when a binding fails, " +
			"and may allocate an address for that node first: " + err.Error()
	} else if err != nil {
		finding.Verdict, finding.Detail = provider.Untested, err.Error()
	}
	return finding
}

func (c *cloud) AddressQuota(ctx context.Context) (usage provider.Usage, _ error) {
	reply, err := call[quotas](ctx, c.client, describeAddressQuota{})
	if err != nil {
		return usage, err
	}
	for _, quota := range reply.QuotaSet {
		if quota.ID == "TOTAL_EIP_QUOTA" {
			usage = provider.Usage{Used: quota.QuotaCurrent, Limit: quota.QuotaLimit}
		}
	}
	return usage, nil
}

func (c *cloud) checkQuotas(ctx context.Context) []provider.Finding {
	reply, err := call[quotas](ctx, c.client, describeAddressQuota{})
	if err != nil {
		return []provider.Finding{provider.CallFinding("quota", err)}
	}
	names := map[string]string{"TOTAL_EIP_QUOTA": "addresses", "DAILY_EIP_APPLY": "allocations today"}
	var findings []provider.Finding
	for _, quota := range reply.QuotaSet {
		if name, ok := names[quota.ID]; ok {
			findings = append(findings, provider.QuotaFinding(name, quota.QuotaCurrent, quota.QuotaLimit))
		}
	}
	return findings
}
