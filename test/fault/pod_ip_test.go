package fault

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// storiesOnlyOn are about what other clouds cannot do.
var storiesOnlyOn = map[sim.Name][]story{sim.AWS: {podIPStory, endpointStory}}

// podIPStory follows a pod to the next on its node, whose IP the CNI then takes back.
var podIPStory = story{"follow pods' own IPs", twoNodes, func(w *world.World) {
	sip, a := w.Name("sip"), w.Name("a")
	uses := world.Labels{v1alpha1.LabelUse: sip}
	w.AddIP(sip, ipSpec{FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace, PodBinding: world.ToPod}})
	w.AwaitAt(sip, w.StartPodWithIP(w.Name("first"), a, uses))
	w.RemovePod(w.Name("first"))
	w.AwaitAt(sip, "")

	second := w.StartPodWithIP(w.Name("second"), a, uses)
	w.AwaitAt(sip, second)
	w.RemovePod(w.Name("second"))
	w.Cloud.UnassignIP(world.InstanceOf(w.Node(a)), second)
	w.AwaitAt(sip, w.StartPodWithIP(w.Name("third"), w.Name("b"), uses))
}}

// endpointStory binds a Service to a pod that has a security group of its own, and then to an ordinary one.
var endpointStory = story{"bind a Service to its endpoints", func(w *world.World) {
	twoNodes(w)
	w.AddPool(w.Name("pool"), poolSpec{Claims: &v1alpha1.ClaimRules{
		NamespaceSelector: &metav1.LabelSelector{}, Services: servingHTTPS, PodBinding: world.ToPod,
		NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelWatchFilter: w.ID}},
	}})
}, func(w *world.World) {
	service, member := inDefault(w.Name("sip")), w.Name("pool")+"-1"
	addService(w, service.Name, corev1.ProtocolTCP, v1alpha1.AnnotationClaimFrom, w.Name("pool"), "")
	first := w.StartPodWithGroup(w.Name("first"), w.Name("a"), nil)
	w.SetEndpointPods(service, w.Name("first"))
	w.AwaitAt(member, first)

	second := w.StartPodWithIP(w.Name("second"), w.Name("b"), nil)
	w.RemovePod(w.Name("first"))
	w.SetEndpointPods(service, w.Name("second"))
	w.AwaitAt(member, second)
}}
