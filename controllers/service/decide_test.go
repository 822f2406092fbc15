package service

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
)

const (
	publicIP  = "198.18.0.1"
	privateIP = "10.0.0.1"
)

// testPorts reads ports such as "443/TCP 53/UDP".
func testPorts(text string) (ports []corev1.ServicePort) {
	for word := range strings.FieldsSeq(text) {
		var port corev1.ServicePort
		_, _ = fmt.Sscanf(word, "%d/%s", &port.Port, &port.Protocol)
		ports = append(ports, port)
	}
	return ports
}

// served returns a Service with the port 443/TCP, whose address is on a node, and which has no companion yet.
func served() input {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "web", Name: "ingress", UID: "service",
			Annotations: map[string]string{v1alpha1.AnnotationClaimFrom: "edge"},
		},
		Spec: corev1.ServiceSpec{Ports: testPorts("443/TCP"), IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}},
	}
	return input{
		service: service, proxyMode: ProxyModeIPTables,
		claim: &v1alpha1.ExternalIPClaim{
			ObjectMeta: metav1.ObjectMeta{
				Name: "ingress", UID: "claim", OwnerReferences: []metav1.OwnerReference{controlledBy(service)},
			},
			Spec: v1alpha1.ExternalIPClaimSpec{PoolName: "edge"},
			Status: v1alpha1.ExternalIPClaimStatus{Conditions: []metav1.Condition{
				{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Associated"},
			}},
		},
		member: &v1alpha1.ExternalIP{
			ObjectMeta: metav1.ObjectMeta{Name: "edge-1", Labels: map[string]string{v1alpha1.LabelPool: "edge"}},
			Status: v1alpha1.ExternalIPStatus{
				PublicIPAddress: publicIP, PrivateIPAddress: privateIP, InstanceID: "i-a",
				Binding: &v1alpha1.Binding{InstanceID: "i-a", Since: &metav1.MicroTime{}},
			},
		},
		pool: &v1alpha1.ExternalIPPool{Spec: v1alpha1.ExternalIPPoolSpec{Claims: &v1alpha1.ClaimRules{
			Services: &v1alpha1.ServiceRules{AllowedPorts: []v1alpha1.PortRange{
				{Protocol: "TCP", Port: 443}, {Protocol: "UDP", Port: 10000, EndPort: 20000},
			}},
		}}},
	}
}

type change = func(*input)

func unclaimed(in *input)      { in.claim, in.member = nil, nil }
func noMember(in *input)       { in.member, in.claim.Status = nil, v1alpha1.ExternalIPClaimStatus{} }
func noServices(in *input)     { in.pool.Spec.Claims.Services = nil }
func noPool(in *input)         { in.pool = nil }
func ownedByNobody(in *input)  { in.claim.OwnerReferences, in.member = nil, nil }
func anotherClaim(in *input)   { in.claim.UID = "another" }
func earlierService(in *input) { in.claim.OwnerReferences[0].UID = "earlier" }

func restored(in *input) {
	in.claim.OwnerReferences, in.claim.Labels = nil, map[string]string{v1alpha1.LabelServiceName: "ingress"}
}

func ofTheTeam(in *input) { in.claim.OwnerReferences = nil }

func naming(claim string) change {
	return func(in *input) { in.service.Annotations = map[string]string{v1alpha1.AnnotationClaim: claim} }
}

func wishing(ip string) change { return func(in *input) { in.service.Spec.LoadBalancerIP = ip } }

func under(mode ProxyMode) change { return func(in *input) { in.proxyMode = mode } }

func wanting(ports string) change {
	return func(in *input) { in.service.Spec.Ports = testPorts(ports) }
}

func asking(pool string) change {
	return func(in *input) { in.service.Annotations[v1alpha1.AnnotationClaimFrom] = pool }
}

func serving(ports string) change {
	return func(in *input) { in.companion = companions{}.companionFor(*in, testPorts(ports)) }
}

func changed(changes ...change) input {
	in := served()
	for _, apply := range changes {
		apply(&in)
	}
	return in
}

func TestDecide(t *testing.T) {
	// outcome is a decision in brief.
	type outcome struct {
		claim, ready           bool
		ports, public, private string
		reason                 v1alpha1.Reason
	}
	refused := func(reason v1alpha1.Reason) outcome { return outcome{reason: reason} }
	works := func(ports string, reason v1alpha1.Reason) outcome {
		return outcome{true, reason == v1alpha1.ReasonAssociated, ports, publicIP, privateIP, reason}
	}
	fine := works("443/TCP", v1alpha1.ReasonAssociated)
	between := outcome{claim: true, ports: "443/TCP", public: publicIP, reason: v1alpha1.ReasonAssociating}

	for _, test := range []struct {
		name string
		in   input
		want outcome
	}{
		{"served", changed(), fine},
		{"new", changed(unclaimed), outcome{claim: true, reason: v1alpha1.ReasonMemberPending}},
		{"claimed", changed(noMember), outcome{claim: true, reason: v1alpha1.ReasonMemberPending}},
		{"its member has just gone", changed(func(in *input) { in.member = nil }),
			outcome{claim: true, reason: v1alpha1.ReasonMemberPending}},
		{"its claim is refused", changed(noMember, func(in *input) {
			in.claim.Status.Blocked, in.claim.Status.Remedy = true, "label the namespace"
			in.claim.Status.Conditions = []metav1.Condition{
				{Type: v1alpha1.ConditionReady, Reason: "NamespaceNotAllowed", Message: "no; label the namespace"},
			}
		}), refused(v1alpha1.ReasonNamespaceNotAllowed)},
		{"between nodes", changed(func(in *input) { in.member.Status.PrivateIPAddress = "" }), between},
		{"moved by hand", changed(func(in *input) { in.member.Status.InstanceID = "i-other" }), between},
		{"lost", changed(func(in *input) {
			in.member.Status.State = v1alpha1.StateLost
			in.claim.Status.Conditions[0].Status, in.claim.Status.Conditions[0].Reason = metav1.ConditionFalse, "Lost"
		}), outcome{claim: true, ports: "443/TCP", reason: v1alpha1.ReasonLost}},

		{"no annotation", changed(unclaimed, asking(""), noPool), refused(v1alpha1.ReasonInvalidSpec)},
		{"no pool", changed(unclaimed, noPool), refused(v1alpha1.ReasonPoolNotFound)},
		{"a pool without Services", changed(unclaimed, noServices), refused(v1alpha1.ReasonServicesNotAllowed)},
		{"somebody else's claim", changed(ownedByNobody), refused(v1alpha1.ReasonClaimConflict)},
		{"only IPv6", changed(unclaimed, func(in *input) { in.service.Spec.IPFamilies[0] = corev1.IPv6Protocol }),
			refused(v1alpha1.ReasonInvalidSpec)},
		{"another pool later", changed(serving("443/TCP"), asking("other")),
			works("443/TCP", v1alpha1.ReasonClaimConflict)},
		{"the IP that it has", changed(wishing(publicIP)), fine},
		{"another IP", changed(serving("443/TCP"), wishing("192.0.2.1")), refused(v1alpha1.ReasonClaimConflict)},
		{"no IP at all", changed(unclaimed, wishing("192.0.2.1, 192.0.2.2")), refused(v1alpha1.ReasonInvalidSpec)},
		{"a restored claim", changed(restored), fine},
		{"a team's claim", changed(ofTheTeam, naming("ingress")), fine},
		{"a missing one", changed(unclaimed, naming("ingres")), refused(v1alpha1.ReasonClaimNotFound)},
		{"one with another IP", changed(ofTheTeam, naming("ingress"), wishing("192.0.2.1")),
			refused(v1alpha1.ReasonInvalidSpec)},
		{"a pod's", changed(ofTheTeam, naming("ingress"), func(in *input) { in.claim.Status.PodName = "sip" }),
			refused(v1alpha1.ReasonClaimConflict)},
		{"the kubelet's port", changed(wanting("443/TCP 10250/TCP"), func(in *input) {
			in.pool.Spec.Claims.Services.AllowedPorts[0].EndPort = 65535
		}), works("443/TCP", v1alpha1.ReasonPortNotAllowed)},

		{"the ends of a range", changed(wanting("9999/UDP 10000/UDP 20000/UDP 20001/UDP")),
			works("10000/UDP 20000/UDP", v1alpha1.ReasonPortNotAllowed)},
		{"other protocols", changed(unclaimed, wanting("443/UDP 443/SCTP 10000/TCP")),
			refused(v1alpha1.ReasonPortNotAllowed)},
		{"a served port stays", changed(serving("80/TCP"), wanting("80/TCP")),
			works("80/TCP", v1alpha1.ReasonAssociated)},
		{"also without rules", changed(serving("443/TCP"), noServices), fine},
		{"but no other joins it", changed(serving("443/TCP"), noServices, wanting("443/TCP 22/TCP")),
			works("443/TCP", v1alpha1.ReasonPortNotAllowed)},
		{"and no other claim inherits it", changed(serving("22/TCP"), wanting("22/TCP"), anotherClaim),
			refused(v1alpha1.ReasonPortNotAllowed)},

		{"nftables", changed(under(ProxyModeNFTables)), fine},
		{"IPVS", changed(unclaimed, under(ProxyModeIPVS)), refused(v1alpha1.ReasonProxyModeUnsupported)},
		{"IPVS later", changed(serving("443/TCP"), under(ProxyModeIPVS)), refused(v1alpha1.ReasonProxyModeUnsupported)},
		{"an unknown mode", changed(under(ProxyModeUnknown)), refused(v1alpha1.ReasonProxyModeUnknown)},
		{"an unknown mode later", changed(serving("443/TCP"), under(ProxyModeUnknown)), fine},
	} {
		t.Run(test.name, func(t *testing.T) {
			g, d := NewWithT(t), decide(test.in, nil)
			var ports []string
			for _, port := range d.ports {
				ports = append(ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
			}
			problem := d.summary()
			g.Expect(outcome{d.wantsClaim, d.ready, strings.Join(ports, " "), d.publicIP, d.privateIP, problem.Reason}).
				To(Equal(test.want))
			if !problem.Routine() && problem.Reason != v1alpha1.ReasonLost {
				g.Expect(problem.Remedy()).NotTo(BeEmpty())
			}
		})
	}
}

func TestWhenAClaimIsReplaced(t *testing.T) {
	waitingFor := func(in *input) { in.claim.Spec.Address = "192.0.2.1" }
	for name, c := range map[string]struct {
		in       input
		replaced bool
	}{
		"it waits for another pool":      {changed(noMember, asking("other")), true},
		"it waits for another IP":        {changed(noMember, waitingFor), true},
		"it has another IP":              {changed(wishing("192.0.2.1")), true},
		"and the pool is misspelt":       {changed(wishing("192.0.2.1"), noPool), false},
		"the IP is malformed":            {changed(wishing("192.0.2")), false},
		"it waits for the right IP":      {changed(noMember, waitingFor, wishing("192.0.2.1")), false},
		"it has an address of its pool":  {changed(asking("other")), false},
		"the Service no longer names it": {changed(waitingFor), false},
		"it was an earlier Service's":    {changed(earlierService), false},
		"it is somebody else's":          {changed(ownedByNobody, asking("other")), false},
	} {
		NewWithT(t).Expect(group{services: []input{c.in}}.replacesClaim()).To(Equal(c.replaced), name)
	}
}

func TestAPortBelongsToTheOldestService(t *testing.T) {
	const fine, inUse, partly = v1alpha1.ReasonAssociated, v1alpha1.ReasonPortInUse, v1alpha1.ReasonPortNotAllowed
	for ports, want := range map[string][]v1alpha1.Reason{
		"443/TCP;10000/UDP":                     {fine, fine},
		"443/TCP;10000/UDP 443/TCP":             {fine, inUse},
		"443/TCP;443/TCP 10000/UDP;10001/UDP":   {fine, inUse, fine},
		"443/TCP 15021/TCP;10000/UDP 15021/TCP": {partly, partly},
	} {
		g, services := NewWithT(t), group{}
		for own := range strings.SplitSeq(ports, ";") {
			services.services = append(services.services, changed(ofTheTeam, naming("ingress"), wanting(own)))
		}
		for i, d := range services.decide() {
			g.Expect(d.summary().Reason).To(Equal(want[i]), ports)
			g.Expect(d.publicIP == "").To(Equal(want[i] == inUse), ports)
		}
	}
}

func TestOnlyAServiceThatIsCutOffSaysSo(t *testing.T) {
	on := func(node string) *endpointSets { return &endpointSets{ready: sets.New(node)} }
	for name, c := range map[string]struct {
		own                *endpointSets
		holderReady, ready bool
	}{
		"an endpoint on the holder": {on("a"), true, true},
		"the policy Cluster":        {nil, true, true},
		"an endpoint elsewhere":     {on("b"), true, false},
		"a holder that is down":     {on("a"), false, false},
	} {
		in := changed(func(in *input) {
			in.member.Status.NodeName, in.holderReady = "a", c.holderReady
			in.member.Status.Wait = &v1alpha1.Wait{For: v1alpha1.WaitVacantNode}
			in.claim.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: "NoEligibleNode"}}
		})
		g, d := NewWithT(t), decide(in, nil).withoutCommonNode(in, c.own)
		g.Expect(d.ready).To(Equal(c.ready), name)
		g.Expect(d.state.Reason == v1alpha1.ReasonNoEligibleNode).To(Equal(!c.ready), name)
	}
}
