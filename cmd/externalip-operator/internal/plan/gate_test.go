package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
)

func (s *site) planText(deleting bool, text string) (*Plan, error) {
	request := s.request(deleting)
	var err error
	request.Files, err = manifest.Read([]string{"-"}, false, strings.NewReader("---\n"+text))
	s.must(err)
	return Make(s.ctx, request)
}

func TestOnlyWhatTheFilesCauseIsDisruptive(t *testing.T) {
	withSite(t, nil, func(s *site) {
		s.serve(pool("spareAddresses: 1"))
		s.serve(pool("idleTimeout: 1h"))
		for timeout, caused := range map[string]bool{"1h": false, "2h": false, "5m": true} {
			p := s.plan(false, pool("idleTimeout: "+timeout), ip("sip", ""))
			s.Expect(p.Disruptive).To(Equal(caused), p.Text())
			s.Expect(p.Actions).To(ContainElement(HaveField("Verb", Allocate)))
			if !caused {
				s.Expect(p.Text()).To(MatchRegexp(`(?s)without the files:\n.*release +p-1.*Total: 1 to allocate\.`))
			}
		}
	})
}

func TestTakingAnAddressFromAnotherClustersInstanceIsDisruptive(t *testing.T) {
	withSite(t, nil, func(s *site) {
		s.addNode("a", "edge")
		address := s.account.Create(map[string]string{v1alpha1.TagCluster: "green"})
		takeOver := ip("sip", "nodeName: a, existing: {takeOverFrom: green, address: "+address.IP+"}")
		s.Expect(s.plan(false, takeOver).Disruptive).To(BeFalse())

		theirs := s.account.Launch()
		s.account.Attach(address.ID, theirs)
		p := s.plan(false, takeOver)
		s.Expect(p.Disruptive).To(BeTrue())
		s.Expect(p.DisruptedNodes).To(ConsistOf(theirs + " of cluster green"))
	})
}

func TestWhichRulesKeepAPortOpen(t *testing.T) {
	udp := func(from, to int32, peer string) provider.Traffic {
		return provider.Traffic{Protocol: "UDP", FromPort: from, ToPort: to, Peer: peer}
	}
	open := udp(100, 200, "192.0.2.0/24")
	for name, row := range map[string]struct {
		rules []provider.Traffic
		stays bool
	}{
		"none":             {},
		"the same":         {[]provider.Traffic{open}, true},
		"wider":            {[]provider.Traffic{udp(1, 300, "0.0.0.0/0")}, true},
		"in two parts":     {[]provider.Traffic{udp(151, 200, open.Peer), udp(100, 150, open.Peer)}, true},
		"with a gap":       {[]provider.Traffic{udp(152, 200, open.Peer), udp(100, 150, open.Peer)}, false},
		"fewer sources":    {[]provider.Traffic{udp(100, 200, "192.0.2.0/25")}, false},
		"another protocol": {[]provider.Traffic{{Protocol: "TCP", FromPort: 1, ToPort: 300, Peer: open.Peer}}, false},
	} {
		NewWithT(t).Expect(letsIn(row.rules, open)).To(Equal(row.stays), name)
	}
}

func TestAPlanShowsTheClaimsOfAStatefulSetsReplicas(t *testing.T) {
	kafka := func(namespace string, replicas int) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: kafka, namespace: "%s"},
			spec: {replicas: %d, template: {metadata: {labels: {externalip.dev/use: ""},
			annotations: {externalip.dev/claim-from: p}}}}}`, namespace, replicas)
	}
	withSite(t, nil, func(s *site) {
		s.must(s.cluster.Create(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "voip"}}))
		s.serve(pool("claims: {namespaceSelector: {}, maxPerNamespace: 3, " + edge + "}"))
		s.Expect(s.planText(false, kafka("voip", 4))).To(And(
			HaveField("Totals", HaveKeyWithValue(Allocate, 3)),
			HaveField("Objects", ConsistOf(HaveField("Outcome", manifest.Previewed))),
			HaveField("Problems", ContainElement(HaveField("Reason", v1alpha1.ReasonNamespaceAtMaximum)))))
		s.Expect(s.planText(true, kafka("voip", 4))).To(HaveField("Actions", BeEmpty()))
		s.Expect(s.planText(false, kafka("", 1))).Error().To(MatchError(manifest.ErrNoNamespace))
		s.Expect(s.planText(false, kafka("voip", 1e6))).Error().To(MatchError(ContainSubstring("at most")))
	})
}

func TestAPlanShowsTheClaimOfAService(t *testing.T) {
	const ours = "type: LoadBalancer, loadBalancerClass: " + v1alpha1.LoadBalancerClass
	sip := func(pool, spec string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Service, spec: {ports: [{port: 5060}], %s},
			metadata: {name: sip, namespace: voip, annotations: {externalip.dev/claim-from: %s}}}`, spec, pool)
	}
	withSite(t, nil, func(s *site) {
		s.must(s.cluster.Create(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "voip"}}))
		s.addNode("a", "edge")
		const services = "services: {allowedPorts: [{port: 5060, protocol: TCP}]}, "
		s.serve(pool("claims: {namespaceSelector: {}, " + services + edge + "}"))
		s.Expect(s.planText(false, sip("p", ours))).To(And(
			HaveField("Totals", HaveKeyWithValue(Allocate, 1)), HaveField("Problems", BeEmpty())))
		s.Expect(s.planText(false, sip("typo", ours))).To(And(
			HaveField("Actions", BeEmpty()),
			HaveField("Problems", ConsistOf(HaveField("Reason", v1alpha1.ReasonPoolNotFound)))))

		s.must(s.cluster.Create(s.ctx, &v1alpha1.ExternalIPClaim{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "voip", Name: "sip", Labels: map[string]string{v1alpha1.LabelServiceName: "sip"},
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: "sip"}},
			},
			Spec: v1alpha1.ExternalIPClaimSpec{
				PoolName: "p", EndpointNodes: &v1alpha1.EndpointNodes{Ready: []string{"a"}},
			},
		}))
		s.run(time.Minute)
		released := HaveField("Totals", HaveKeyWithValue(Release, 1))
		s.Expect(s.planText(false, sip("p", ours))).To(HaveField("Actions", BeEmpty()))
		s.Expect(s.planText(true, sip("p", ours))).To(released)
		s.Expect(s.planText(false, sip("p", "type: ClusterIP"))).To(released)
		claim := "{apiVersion: externalip.dev/v1alpha1, kind: ExternalIPClaim, metadata: {name: sip, namespace: voip}}"
		s.Expect(s.planText(true, claim)).NotTo(released, "the Service gets its claim again, with the IP")
	})
}

func TestAPlanSaysWhenTheQuotaIsTooSmall(t *testing.T) {
	withSite(t, nil, func(s *site) {
		s.account.Create(nil)
		s.account.Tune(func(settings *cloudmodel.Settings) { settings.Quota = 3 })
		s.Expect(s.plan(false, pool("spareAddresses: 2")).Problems).To(BeEmpty())
		s.Expect(s.plan(false, pool("spareAddresses: 3")).Text()).To(ContainSubstring(
			"the account has 1 of the 3 that it may have, and the plan needs 3 more; ask the cloud for a quota of 4"))
	})
}
