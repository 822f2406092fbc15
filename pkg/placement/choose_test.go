package placement

import (
	"testing"
	"time"

	"externalip.dev/operator/api/v1alpha1"
)

func TestAnUnreadyPodOfTheSameAgeDoesNotTakeTheAddress(t *testing.T) {
	created := time.Unix(1e9, 0)
	here, there := Node{Name: "a", Instance: "a", Ready: true}, Node{Name: "b", Instance: "b", Ready: true}
	ip := &v1alpha1.ExternalIP{
		Spec:   v1alpha1.ExternalIPSpec{FollowPod: &v1alpha1.FollowPod{}},
		Status: v1alpha1.ExternalIPStatus{Binding: &v1alpha1.Binding{NodeName: "a", InstanceID: "a", PodUID: "2"}},
	}
	choice := Choose(ip, Surroundings{
		Now: created.Add(time.Hour), Holder: here, Occupant: func(Node) string { return "" }, Refused: func(Node) bool { return false },
		Pods: []Pod{{UID: "1", Node: there, Created: created, Since: created}, {UID: "2", Node: here, Created: created, Since: created}},
	})
	if choice.Node.Name != here.Name {
		t.Errorf("it moved to %s", choice.Node.Name)
	}
}
