package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = on(theFake, "The API server", func() {
	It("checks aws.address and tencent.initialBandwidthMbps", func() {
		const exact = `{aws: {address: 203.0.113.7}}`
		for spec, message := range map[string]string{
			`{aws: {address: eipalloc-1}}`:                              "must be an IPv4 address",
			`{aws: {address: 203.0.113.7}, existing: {address: eip-1}}`: "set only one",
			`{tencent: {initialBandwidthMbps: 2001}}`:                   "initialBandwidthMbps",
			`{tencent: {initialBandwidthMbps: 101, addressType: EIP}}`:  "BANDWIDTH_PACKAGE",
		} {
			Expect(w.Apply(manifest("ExternalIP", "sip", spec))).To(MatchError(ContainSubstring(message)), spec)
		}
		pool := manifest("ExternalIPPool", "media", "{template: {spec: "+exact+"}}")
		Expect(w.Apply(pool)).To(MatchError(ContainSubstring("not in a pool's template")))
		Expect(w.Apply(manifest("ExternalIP", "sip", exact))).To(Succeed())
		for _, spec := range []string{`{}`, `{aws: {address: 203.0.113.8}}`} {
			Expect(w.Apply(manifest("ExternalIP", "sip", spec))).To(MatchError(ContainSubstring("immutable")), spec)
		}
	})

	It("checks the gcp block", func() {
		for spec, message := range map[string]string{
			`{gcp: {networkTier: standard}}`:  "STANDARD",
			`{gcp: {networkInterface: eth0}}`: "such as nic0",
			`{gcp: {ipCollection: a/b}}`:      "publicDelegatedPrefixes",
			`{gcp: {}, aws: {}}`:              "exclude each other",
		} {
			Expect(w.Apply(manifest("ExternalIP", "sip", spec))).To(MatchError(ContainSubstring(message)), spec)
		}
		Expect(w.Apply(manifest("ExternalIP", "sip", `{gcp: {networkTier: STANDARD}}`))).To(Succeed())
		for _, spec := range []string{`{}`, `{gcp: {networkTier: STANDARD, ipCollection: byoip}}`} {
			Expect(w.Apply(manifest("ExternalIP", "sip", spec))).To(MatchError(ContainSubstring("immutable")), spec)
		}
	})
})
