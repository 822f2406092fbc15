package lifecycle

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/provider"
)

func TestMessagesNameTheValueAndAStepThatCanBeTaken(t *testing.T) {
	inRegion := func(in *Input) { in.Region, in.AddressCount = "eu-west-1", 5 }
	floats := func(in *Input) { in.Object.Spec.NodeSelector = &metav1.LabelSelector{} }
	member := func(in *Input) {
		in.Object.Name, in.Object.Labels = "p-1", map[string]string{v1alpha1.LabelPool: "p"}
	}
	for name, test := range map[string]struct {
		given fact
		want  string
	}{
		"over quota": {all(inRegion, failed(Allocate, facts.Node{}, provider.Quota)),
			"in region eu-west-1, where it has 5: .*`externalip-operator check` shows$"},
		"over the daily quota": {all(inRegion, failed(Allocate, facts.Node{}, provider.DailyQuota)),
			"^in region eu-west-1: "},
		"no such instance": {all(inRegion, owned, wants(nodeA), failed(Associate, nodeA, provider.InstanceNotFound)),
			"^in region eu-west-1: "},
		"an invalid spec":     {invalid, `; correct that in the spec of ExternalIP \w+$`},
		"an invalid template": {all(invalid, member), "; correct that in the template of pool p$"},
		"bound by hand":       {all(owned, on(nodeA), wants(nodeB)), "there, or set spec.nodeName to a$"},
		"bound by hand to an instance with no node": {
			all(owned, on(facts.Node{Instance: "i-x"}), wants(nodeB)), "; disassociate it there$"},
		"floating, and bound by hand": {all(owned, floats, on(nodeA), wants(nodeB)), "; disassociate it there$"},
		"another cluster's": {all(owned, elsewhere),
			"set existing.takeOverFrom to green and existing.address to " + addressIP + "$"},
		"a member that is another cluster's": {all(owned, elsewhere, member), "; delete ExternalIP p-1; .* pool p "},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(readyMessage(test.given)).To(MatchRegexp(test.want)) })
	}
}
