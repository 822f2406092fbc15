package facts

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

var now = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)

func TestNodeOf(t *testing.T) {
	identify := func(node *corev1.Node) (string, error) {
		if node.Spec.ProviderID == "fargate" {
			return "", errors.New("no instance")
		}
		return node.Spec.ProviderID, nil
	}
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: "True", LastTransitionTime: metav1.NewTime(now)}
	marks := map[string]string{v1alpha1.AnnotationServed: "true", v1alpha1.AnnotationTimedOut: ""}
	for name, c := range map[string]struct {
		from corev1.Node
		want Node
	}{
		"identified":  {corev1.Node{Spec: corev1.NodeSpec{ProviderID: "i-1"}}, Node{Instance: "i-1"}},
		"unsupported": {corev1.Node{Spec: corev1.NodeSpec{ProviderID: "fargate"}}, Node{Unsupported: "no instance"}},
		"cordoned":    {corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}, Node{Draining: true}},
		"annotated": {corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: marks}},
			Node{Served: true, TimedOut: true}},
		"tainted for removal": {
			corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "karpenter.sh/disrupted"}}}},
			Node{Draining: true},
		},
		"stopped": {
			corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{
				{Key: "node.cloudprovider.kubernetes.io/shutdown"},
			}}},
			Node{Stopped: true},
		},
		"ready": {
			corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}}},
			Node{Ready: true, Since: now},
		},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(NodeOf(&c.from, identify)).To(Equal(c.want)) })
	}
}

func TestAGatedPodIsAsReadyAsItsContainers(t *testing.T) {
	g := NewWithT(t)
	pod := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(now.Add(-time.Hour))},
		{Type: corev1.ContainersReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now)},
	}}}
	g.Expect(PodOf(pod, Node{})).To(Equal(Pod{Since: now.Add(-time.Hour)}))
	pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: v1alpha1.ReadinessGate}}
	g.Expect(PodOf(pod, Node{})).To(Equal(Pod{Ready: true, Since: now}))
}

func TestAPodRunsFromSchedulingUntilItEnds(t *testing.T) {
	g, pod := NewWithT(t), &corev1.Pod{}
	g.Expect(Running(pod)).To(BeFalse())
	pod.Spec.NodeName = "a"
	g.Expect(Running(pod)).To(BeTrue())
	pod.Status.Phase = corev1.PodFailed
	g.Expect(Running(pod)).To(BeFalse())
}

func TestAPodDeclaresOnlyItsTCPHostPorts(t *testing.T) {
	const tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 9000, Protocol: tcp}}}},
		Containers: []corev1.Container{{Ports: []corev1.ContainerPort{
			{ContainerPort: 22, Protocol: tcp},
			{ContainerPort: 53, HostPort: 53, Protocol: udp},
			{ContainerPort: 8443, HostPort: 443, Protocol: tcp},
		}}},
	}}
	NewWithT(t).Expect(PodOf(pod, Node{}).HostPorts).To(ConsistOf(int32(9000), int32(443)))
}
