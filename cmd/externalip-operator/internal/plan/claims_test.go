package plan

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
)

func TestAPlanServesClaimsAndReplicas(t *testing.T) {
	const files = `
{apiVersion: v1, kind: Namespace, metadata: {name: voip, labels: {team: voice}}}
---
apiVersion: externalip.dev/v1alpha1
kind: ExternalIPClaim
metadata: {name: sip, namespace: voip}
spec: {poolName: p, podName: server}
---
apiVersion: externalip.dev/v1alpha1
kind: ExternalIPClaim
metadata: {name: sip, namespace: web}
spec: {poolName: p}
`
	withSite(t, nil, func(s *site) {
		s.addNode("a", "edge")
		s.addNode("b", "edge")
		s.must(s.cluster.Create(s.ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "voip", Name: "server"}, Spec: corev1.PodSpec{NodeName: "a"},
		}))
		s.must(s.cluster.Create(s.ctx, &corev1.Pod{Spec: corev1.PodSpec{NodeName: "b"}, ObjectMeta: metav1.ObjectMeta{
			Namespace: "voip", Name: "kafka-0", Labels: map[string]string{v1alpha1.LabelUse: ""},
			Annotations: map[string]string{v1alpha1.AnnotationClaimFrom: "p"},
		}}))
		request := s.request(false, pool("claims: {namespaceSelector: {matchLabels: {team: voice}}, "+edge+"}"))
		read, err := manifest.Read([]string{"-"}, false, strings.NewReader("---"+files))
		s.must(err)
		request.Files.Documents, request.Files.Skipped = append(
			request.Files.Documents,
			read.Documents...), read.Skipped

		p, err := Make(s.ctx, request)
		s.must(err)
		s.Expect(p.Totals).To(And(HaveKeyWithValue(Allocate, 2), HaveKeyWithValue(Bind, 2)))
		s.Expect(p.Problems).To(ConsistOf(And(
			HaveField("Name", "web/sip"), HaveField("Reason", v1alpha1.ReasonNamespaceNotAllowed))))
	})
}

func TestDeletingANamespaceReleasesTheAddressesOfItsClaims(t *testing.T) {
	withSite(t, nil, func(s *site) {
		s.apply(pool("claims: {namespaceSelector: {}, " + edge + "}"))
		s.must(s.cluster.Create(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "voip"}}))
		s.must(s.cluster.Create(s.ctx, &v1alpha1.ExternalIPClaim{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "voip",
				Name:      "sip",
			},
			Spec: v1alpha1.ExternalIPClaimSpec{PoolName: "p"},
		}))
		s.serve()
		s.Expect(s.plan(false)).To(And(HaveField("Actions", BeEmpty()), HaveField("Problems", BeEmpty())))

		request := s.request(true)
		var err error
		request.Files, err = manifest.Read([]string{"-"}, false,
			strings.NewReader("---\n{apiVersion: v1, kind: Namespace, metadata: {name: voip}}"))
		s.must(err)
		s.Expect(Make(s.ctx, request)).To(And(
			HaveField("Disruptive", BeTrue()), HaveField("Totals", HaveKeyWithValue(Release, 1))))
	})
}
