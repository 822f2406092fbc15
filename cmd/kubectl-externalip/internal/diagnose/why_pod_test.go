package diagnose

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

func TestWhyExplainsAPod(t *testing.T) {
	type spec = v1alpha1.ExternalIPSpec
	named := spec{NodeName: "n1"}
	follows := func(namespace string) spec { return spec{FollowPod: &v1alpha1.FollowPod{Namespace: namespace}} }
	for name, test := range map[string]struct {
		spec              spec
		use, node, advice string
		gated             bool
	}{
		"beside its address":   {spec: follows("voice"), use: "sip", node: "n1", advice: "^nothing$"},
		"a standby":            {spec: follows("voice"), use: "sip", node: "n2", advice: "if this pod is a standby"},
		"another namespace":    {spec: follows("web"), use: "sip", node: "n1", advice: "run the pod there"},
		"a misspelt label":     {spec: named, use: "spi", node: "n1", advice: "create it or change the label"},
		"on the wrong node":    {spec: named, use: "sip", node: "n2", advice: "externalip.dev/address=192.0.2.1"},
		"its node's address":   {spec: named, node: "n1", advice: "^nothing$"},
		"its node has none":    {spec: named, node: "n2", advice: "kubectl label node n2"},
		"a gate with no label": {spec: named, node: "n1", gated: true, advice: "give it the label"},
		"not scheduled":        {spec: named, use: "sip", advice: "taint"},
		"its node has gone":    {spec: named, node: "n3", advice: "delete the pod"},
	} {
		snapshot := withHolder("sip", test.spec, "True")
		snapshot.nodes = append(snapshot.nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n2"}})
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "voice"}, Spec: corev1.PodSpec{NodeName: test.node}}
		if test.use != "" {
			pod.Labels = map[string]string{v1alpha1.LabelUse: test.use}
		}
		if test.gated {
			pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: v1alpha1.ReadinessGate}}
		}
		NewWithT(t).Expect(snapshot.WhyPod(&pod).Advice).To(MatchRegexp(test.advice), name)
	}
}
