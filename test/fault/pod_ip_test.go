package fault

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// storiesOnlyOn are about what other clouds cannot do.
var storiesOnlyOn = map[sim.Name][]story{sim.AWS: {podIPStory}}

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
