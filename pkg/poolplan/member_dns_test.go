package poolplan

import (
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
