package poolplan

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

func TestMemberDomain(t *testing.T) {
	options := v1alpha1.DNSOptions{Labels: map[string]string{"dns": "public"}}
	under := func(domain v1alpha1.DNSName) poolSpec {
		return poolSpec{DNS: v1alpha1.PoolDNS{MemberDomain: domain, DNSOptions: options}}
	}
	byPool := func(e *entry) {
		e.ip.Spec.DNSName, e.ip.Spec.DNS = "p-1.example.com", options
		e.ip.Annotations[v1alpha1.AnnotationDNSName] = "p-1.example.com"
	}
	byHand := func(e *entry) { e.ip.Spec.DNSName = "sip.example.com" }
	member := func(changes ...func(*entry)) []entry {
		return []entry{testMember("p-1", append(changes, boundTo("a"))...)}
	}
	nodes, update := []facts.Node{testNode("a")}, []string{"update p-1 on a"}
	runPool(t, []poolCase{
		{name: "names a member", spec: under("example.com"), nodes: nodes, entries: member(), writes: update,
			also: And(writesField("Spec.DNSName", BeEquivalentTo("p-1.example.com")),
				writesField("Spec.DNS", options))},
		{name: "then writes nothing", spec: under("example.com"), nodes: nodes, entries: member(byPool)},
		{name: "renames it", spec: under("example.org"), nodes: nodes, entries: member(byPool), writes: update,
			also: writesField("Spec.DNSName", BeEquivalentTo("p-1.example.org"))},
		{name: "takes the name away", nodes: nodes, entries: member(byPool), writes: update,
			also: And(writesField("Spec.DNSName", BeEmpty()), writesField("Spec.DNS", BeZero()))},
		{name: "keeps a name that a user set", spec: under("example.com"), nodes: nodes, entries: member(byHand)},
		{name: "and one that a user changed", nodes: nodes, entries: member(byPool, byHand), writes: update,
			also: writesField("Spec.DNSName", BeEquivalentTo("sip.example.com"))},
	})
}

func TestTheNameOfAClaimGoesWithIt(t *testing.T) {
	long := strings.Repeat("x", 63)
	for name, c := range map[string]struct {
		claim  *v1alpha1.ClaimReference
		domain string
		want   string
	}{
		"claimed":  {&v1alpha1.ClaimReference{Namespace: "voip", Name: "sip", UID: "1"}, "a.io", "sip.voip.a.io"},
		"kept":     {&v1alpha1.ClaimReference{Namespace: "voip", Name: "sip"}, "a.io", "p-1.a.io"},
		"too long": {&v1alpha1.ClaimReference{Namespace: long, Name: long, UID: "1"}, long + "." + long, ""},
	} {
		ip := &v1alpha1.ExternalIP{Spec: v1alpha1.ExternalIPSpec{ClaimRef: c.claim, DNSName: "rtp.web.a.io"}}
		ip.Name, ip.Annotations = "p-1", map[string]string{v1alpha1.AnnotationDNSName: "rtp.web.a.io"}
		applyMemberDomain(ip, v1alpha1.PoolDNS{MemberDomain: v1alpha1.DNSName(c.domain)})
		NewWithT(t).Expect(ip.Spec.DNSName).To(BeEquivalentTo(c.want), name)
	}
}
