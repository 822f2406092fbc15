package main

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/test/sim/iam"
)

func TestPolicyFillsInTheClusterAndThePartition(t *testing.T) {
	g := NewWithT(t)
	for region, partition := range map[string]string{
		"eu-west-1": "aws", "cn-north-1": "aws-cn", "us-gov-west-1": "aws-us-gov", "us-isob-east-1": "aws-iso-b",
	} {
		text, err := execute(t, "policy", "--provider=aws", "--firewalls", "--cluster-id=prod/eu", "--region="+region)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(strings.Count(text, `"arn:`+partition+`:`)).To(Equal(strings.Count(text, `"arn:`)))
		g.Expect(text).To(ContainSubstring(`"aws:ResourceTag/externalip.dev/cluster":"prod/eu"`))
		g.Expect(len(text)).To(BeNumerically("<", 6144), "IAM's limit for a managed policy")
	}
	g.Expect(execute(t, "policy", "--provider=aws", "--region=eu-west-1")).Error().
		To(MatchError(ContainSubstring("set --cluster-id")))
}

func TestAReadOnlyPolicyOnlyReads(t *testing.T) {
	g := NewWithT(t)
	for name := range providers {
		text, err := execute(t, "policy", "--provider="+name, "--read-only", "--firewalls", "--cluster-id=a",
			"--region=a-b")
		g.Expect(err).NotTo(HaveOccurred())
		role, err := iam.Parse(text)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(role.Permissions()).To(HaveEach(HaveField("Action", MatchRegexp(`:Describe|\.(list|get)$`))))
	}
}

func TestTrialRefusesBadFlagsBeforeItLooksAtAnything(t *testing.T) {
	for _, flag := range []string{
		"--nodes=c", "--port=70000", "--source-range=10.0.0.1/8", "--options={aws: {adrs: x}}",
		"--options={aws: {address: 203.0.113.7}}",
	} {
		name, _, _ := strings.Cut(flag, "=")
		NewWithT(t).Expect(execute(t, "trial", "--provider=aws", "--nodes=a,b", "--yes", flag)).Error().
			To(MatchError(HavePrefix(name)))
	}
}
