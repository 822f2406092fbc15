package integration

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func manifest(kind, name, spec string) string {
	return fmt.Sprintf(
		"apiVersion: externalip.dev/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: %s",
		kind,
		name,
		spec,
	)
}

func manyTags(count int) string {
	var pairs []string
	for n := range count {
		pairs = append(pairs, fmt.Sprintf("k%d: v", n))
	}
	return "{tags: {" + strings.Join(pairs, ", ") + "}}"
}

var _ = on(theFake, "The API server", func() {
	It("refuses an ExternalIP that cannot work, and names the field", func() {
		for spec, message := range map[string]string{
			`{nodeName: "Node A"}`:                               "spec.nodeName",
			`{nodeName: a, nodeSelector: {matchLabels: {a: b}}}`: "at most one of",
			`{nodeSelector: {}}`:                                 "spec.nodeSelector",
			`{nodeSelector: {matchLabels: {}}}`:                  "must not be empty",
			`{followPod: {}}`:                                    "spec.followPod.namespace",
			`{failoverAfter: 1d}`:                                "there is no d",
			`{failoverAfter: 30}`:                                "spec.failoverAfter",
			`{failoverAfter: "-5s"}`:                             "spec.failoverAfter",
			`{failoverAfter: ""}`:                                "spec.failoverAfter",
			`{failoverAfter: 9999999h}`:                          "spec.failoverAfter",
			`{reclaimPolicy: retain}`:                            "spec.reclaimPolicy",
			`{tags: {externalip.dev/cluster: x}}`:                "reserved",
			`{tags: {"aws:x": x}}`:                               "reserved",
			manyTags(41):                                         "spec.tags",
			`{existing: {}}`:                                     "spec.existing.address",
			`{existing: {address: EIPALLOC-0ABC}}`:               "lower case",
			`{existing: {address: " 203.0.113.7"}}`:              "without spaces",
			`{existing: {address: 203.0.113.256}}`:               "spec.existing.address",
			`{existing: {address: eip-1, observeOnly: true, takeOverFrom: blue}}`: "exclude each other",
			`{dnsName: "sip..example.com"}`:                                       "spec.dnsName",
			`{aws: {}, tencent: {}}`:                                              "exclude each other",
			`{aws: {publicIPv4Pool: a, ipamPoolID: b}}`:                           "spec.aws",
			`{tencent: {bandwidthMbps: 2001}}`:                                    "spec.tencent.bandwidthMbps",
			`{tencent: {bandwidthMbps: 101, addressType: EIP}}`:                   "BANDWIDTH_PACKAGE",
			`{tencent: {addressType: EIP, anycastZone: ANYCAST_ZONE_GLOBAL}}`:     "needs addressType",
			`{tencent: {bandwidthPackageID: bwp-1}}`:                              "needs chargeType",
		} {
			Expect(w.Apply(manifest("ExternalIP", "sip", spec))).To(MatchError(ContainSubstring(message)), spec)
		}
		Expect(w.Apply(manifest("ExternalIP", strings.Repeat("a", 64), "{}"))).
			To(MatchError(ContainSubstring("metadata.name")))
	})

	It("refuses a pool that cannot work, and names the field", func() {
		for spec, message := range map[string]string{
			`{nodeSelector: {}}`:                                         "spec.nodeSelector",
			`{existing: {}}`:                                             "must list addresses or tags",
			`{existing: {tags: {}, addresses: []}}`:                      "must list addresses or tags",
			`{idleTimeout: 1d}`:                                          "spec.idleTimeout",
			`{maxAddresses: -1}`:                                         "spec.maxAddresses",
			`{maxAddresses: 3000000000}`:                                 "spec.maxAddresses",
			`{maxAddresses: 1, spareAddresses: 2}`:                       "must not exceed",
			`{handover: {policy: Never}}`:                                "spec.handover.policy",
			`{taint: {timeout: soon}}`:                                   "spec.taint.timeout",
			`{template: {metadata: {labels: {externalip.dev/pool: x}}}}`: "reserved",
		} {
			Expect(w.Apply(manifest("ExternalIPPool", "media", spec))).To(MatchError(ContainSubstring(message)), spec)
		}
		Expect(w.Apply(manifest("ExternalIPPool", strings.Repeat("a", 57), "{}"))).
			To(MatchError(ContainSubstring("metadata.name")))
	})

	It("refuses to change what only counts at allocation", func() {
		for n, edit := range [][2]string{
			{`{existing: {address: eip-1}}`, `{existing: {address: eip-2}}`},
			{`{aws: {publicIPv4Pool: a}}`, `{}`},
			{`{}`, `{aws: {networkBorderGroup: a}}`},
			{`{tencent: {addressType: EIP}}`, `{tencent: {addressType: AnycastEIP}}`},
		} {
			name := fmt.Sprint("sip-", n)
			Expect(w.Apply(manifest("ExternalIP", name, edit[0]))).To(Succeed())
			Expect(w.Apply(manifest("ExternalIP", name, edit[1]))).
				To(MatchError(ContainSubstring("immutable")), edit[1])
		}
	})

	It("takes a bare object, which looks unhealthy until the operator has seen it, and the longest duration", func() {
		Expect(w.Apply("{apiVersion: externalip.dev/v1alpha1, kind: ExternalIPPool, metadata: {name: bare}}\n")).
			To(Succeed())
		Expect(w.Pool("bare").Status.ObservedGeneration).To(BeEquivalentTo(-1))
		Expect(w.Apply(manifest("ExternalIP", "sip", "{failoverAfter: 99999h99999h99999h99999h}"))).To(Succeed())
		Expect(w.IP("sip").Status.ObservedGeneration).To(BeEquivalentTo(-1))
		w.Start()
		Expect(w.AwaitReason("sip", "Reserved").Generation).To(BeEquivalentTo(1))
	})
})
