package migrate

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func TestARuleIsConvertedExactlyOrNotAtAll(t *testing.T) {
	const open = ", ipRanges: [{cidr: 10.0.0.7/8}]"
	for spec, want := range map[string]string{
		"protocol: udp, fromPort: 0, toPort: 9" + open:           "endPort: 9\nport: 1\nprotocol: UDP",
		"protocol: '6', fromPort: 22, description: Jo's" + open:  "description: Jo_s\nport: 22\nprotocol: TCP",
		"protocol: icmp, fromPort: -1, toPort: -1" + open:        "protocol: ICMP\nsourceRanges:\n- 10.0.0.0/8",
		"protocol: icmp, fromPort: 8" + open:                     "one type of ICMP",
		"protocol: '-1'" + open:                                  `protocol "-1" is not`,
		"protocol: tcp, fromPort: 9, toPort: 8" + open:           "9 to 8 are not a valid range",
		"protocol: tcp, fromPort: 9":                             "no ipRanges",
		"protocol: tcp, fromPort: 9, ipRanges: [{cidr: '::/0'}]": "not an IPv4 CIDR",
	} {
		g := NewWithT(t)
		var rule kubestaticRuleSpec
		g.Expect(yaml.Unmarshal([]byte("{direction: Ingress, "+spec+"}"), &rule)).To(Succeed())
		if converted, err := rule.ingress(); err != nil {
			g.Expect(err).To(MatchError(ContainSubstring(want)), spec)
		} else {
			g.Expect(yaml.Marshal(converted)).To(ContainSubstring(want), spec)
		}
	}
}
