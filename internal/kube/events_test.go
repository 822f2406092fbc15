package kube

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"

	"externalip.dev/operator/api/v1alpha1"
)

type testNews v1alpha1.Reason

func (n testNews) Event() (reason v1alpha1.Reason, message, remedy string) {
	return v1alpha1.Reason(n), "", ""
}

func (n testNews) Routine() bool { return v1alpha1.Reason(n) == v1alpha1.ReasonMemberPending }

func TestAFloodOfEventsIsPacedAndLosesOnlyRoutineOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const nodes = 2000
		g, recorder := NewWithT(t), events.NewFakeRecorder(4*nodes)
		announcer := NewAnnouncer(recorder, NewScheme())
		reasons := []v1alpha1.Reason{
			v1alpha1.ReasonMemberPending, v1alpha1.ReasonPoolAtMaximum, v1alpha1.ReasonPoolAtMaximum,
		}
		for _, reason := range reasons {
			for n := range nodes {
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(n))}}
				announcer.Announce(node, testNews(reason))
			}
		}
		go func() { _ = announcer.Start(t.Context()) }()
		time.Sleep(time.Second)
		g.Expect(len(recorder.Events)).To(BeNumerically("<=", eventBurst+eventsPerSecond))
		time.Sleep(time.Hour)
		g.Expect(recorder.Events).To(HaveLen(routineBacklog + nodes))
	})
}
