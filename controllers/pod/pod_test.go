package pod

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/podaddress"
)

const testIP = "203.0.113.7"

// testPod is on node a, and has a label that names nothing.
func testPod(changes ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "voip", Name: "server", UID: "server", Labels: map[string]string{v1alpha1.LabelUse: ""},
		},
		Spec: corev1.PodSpec{NodeName: "a"},
	}
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func using(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Labels[v1alpha1.LabelUse] = name }
}

func claimingFrom(pool string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Annotations = map[string]string{v1alpha1.AnnotationClaimFrom: pool} }
}

func unscheduled(pod *corev1.Pod) { pod.Spec.NodeName = "" }

func addressOn(node string) *v1alpha1.ExternalIP {
	return &v1alpha1.ExternalIP{
		ObjectMeta: metav1.ObjectMeta{Name: "sip"},
		Status:     v1alpha1.ExternalIPStatus{PublicIPAddress: testIP, NodeName: node},
	}
}

func claimThatReports(reason v1alpha1.Reason) *v1alpha1.ExternalIPClaim {
	claim := &v1alpha1.ExternalIPClaim{ObjectMeta: metav1.ObjectMeta{Name: "server"}}
	claim.Spec.PoolName = "media"
	claim.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: string(reason)}}
	return claim
}

func TestWhatAPodIsTold(t *testing.T) {
	const (
		here, elsewhere, none = v1alpha1.ReasonAssociated, v1alpha1.ReasonNotAssociated, v1alpha1.ReasonNoAddress
		full                  = v1alpha1.ReasonPoolAtMaximum
	)
	lost, foreign := addressOn("a"), addressOn("a")
	lost.Status.LostAt = &metav1.MicroTime{}
	foreign.Spec.FollowPod = &v1alpha1.FollowPod{Namespace: "web"}
	for name, c := range map[string]struct {
		pod          *corev1.Pod
		use          podaddress.Use
		address      string
		why, warning v1alpha1.Reason
	}{
		"its address is on its node": {pod: testPod(), use: podaddress.Use{IP: addressOn("a")}, address: testIP,
			why: here},
		"on another": {pod: testPod(), use: podaddress.Use{IP: addressOn("b")}, address: testIP,
			why: elsewhere},
		"on none, like the pod": {
			pod: testPod(unscheduled), use: podaddress.Use{IP: addressOn("")}, address: testIP, why: elsewhere,
		},
		"lost":              {pod: testPod(), use: podaddress.Use{IP: lost}, why: none},
		"its node has none": {pod: testPod(), why: none},
		"it has no node":    {pod: testPod(unscheduled), why: none},
		"its label names nothing": {
			pod: testPod(using("typo")),
			why: v1alpha1.ReasonExternalIPNotFound, warning: v1alpha1.ReasonExternalIPNotFound,
		},
		"it names another namespace's": {
			pod: testPod(using("sip")), use: podaddress.Use{IP: foreign},
			why: v1alpha1.ReasonNoEligiblePod, warning: v1alpha1.ReasonNoEligiblePod,
		},
		"its claim is on its way": {
			pod: testPod(), use: podaddress.Use{Claim: claimThatReports(v1alpha1.ReasonMemberPending)}, why: none,
		},
		"its claim is refused": {
			pod: testPod(), use: podaddress.Use{Claim: claimThatReports(full)}, why: full, warning: full,
		},
		"its claim waits for a pod": {
			pod:     testPod(unscheduled),
			use:     podaddress.Use{IP: addressOn(""), Claim: claimThatReports(v1alpha1.ReasonNoEligiblePod)},
			address: testIP, why: elsewhere,
		},
		"its annotation names another pool than its claim": {
			pod: testPod(claimingFrom("games")), use: podaddress.Use{IP: addressOn("a"), Claim: claimThatReports(here)},
			address: testIP, why: here, warning: v1alpha1.ReasonClaimConflict,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, told := NewWithT(t), answerFor(c.pod, c.use)
			g.Expect(told.address).To(Equal(c.address))
			g.Expect(told.here).To(Equal(c.why == here))
			g.Expect(told.why.Reason).To(Equal(c.why))
			g.Expect(told.warning.Reason).To(Equal(c.warning))
		})
	}
}

func TestHowLongAPodsOwnClaimAndItsIPLast(t *testing.T) {
	long := strings.Repeat("x", 70)
	for name, c := range map[string]struct {
		name, generateName, owner string
		goesWithPod, singleUse    bool
	}{
		"a StatefulSet's":                  {"kafka-0", "kafka-", "StatefulSet", false, false},
		"one whose ordinal looks random":   {"kafka-12345", "kafka-", "StatefulSet", false, false},
		"a Job's":                          {"job-x7k2p", "job-", "Job", true, true},
		"one with a long prefix":           {long[:58] + "x7k2p", long, "ReplicaSet", true, true},
		"a Strimzi broker":                 {"kafka-0", "", "StrimziPodSet", true, false},
		"a fixed name beside generateName": {"game-1", "game-", "GameServerSet", true, false},
		"an Agones server of a fleet":      {"arena-8kq2z-x7k2p", "", "GameServer", true, true},
		"an Agones server with a name":     {"main-lobby", "", "GameServer", true, false},
		"a bare pod of five letters":       {"relay", "", "", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, pod := NewWithT(t), testPod()
			pod.Name, pod.GenerateName = c.name, c.generateName
			if c.owner != "" {
				pod.OwnerReferences = []metav1.OwnerReference{{Kind: c.owner, Name: c.name, Controller: new(true)}}
			}
			claim := ownClaim(pod, "media")
			g.Expect(claim.Spec).To(Equal(v1alpha1.ExternalIPClaimSpec{PoolName: "media",
				PodName: v1alpha1.PodName(c.name)}))
			g.Expect(metav1.IsControlledBy(claim, pod)).To(Equal(c.goesWithPod))
			g.Expect(metav1.HasAnnotation(claim.ObjectMeta, v1alpha1.AnnotationSingleUse)).To(Equal(c.singleUse))
		})
	}
}

func TestAPodsAnnotationDecidesWhetherItsExistingClaimIsForASingleUse(t *testing.T) {
	g, pod := NewWithT(t), testPod(claimingFrom("media"))
	claim := ownClaim(pod, "media")
	identify := func(*corev1.Node) (string, error) { return "", nil }
	cluster, err := memorycluster.New(clock.RealClock{}, identify, claim)
	g.Expect(err).NotTo(HaveOccurred())
	r := Reconciler{Cluster: kube.Cluster{Client: cluster}}
	for _, said := range []string{"True", "false"} {
		pod.Annotations[v1alpha1.AnnotationSingleUse] = said
		g.Expect(cluster.Get(t.Context(), client.ObjectKeyFromObject(claim), claim)).To(Succeed())
		g.Expect(r.updateOwnClaim(t.Context(), pod, claim)).To(Succeed())
		g.Expect(cluster.Get(t.Context(), client.ObjectKeyFromObject(claim), claim)).To(Succeed())
		g.Expect(claim.Annotations[v1alpha1.AnnotationSingleUse] == "true").To(Equal(said == "True"))
	}
}

func TestAnAddressFollowsOnlyThePodThatItsBindingNames(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*v1alpha1.ExternalIP)
		follows bool
	}{
		"this pod":              {func(*v1alpha1.ExternalIP) {}, true},
		"another pod":           {func(ip *v1alpha1.ExternalIP) { ip.Status.Binding.PodUID = "other" }, false},
		"while it is not there": {func(ip *v1alpha1.ExternalIP) { ip.Status.InstanceID = "i-b" }, false},
		"once it is pinned": {func(ip *v1alpha1.ExternalIP) { ip.Spec = v1alpha1.ExternalIPSpec{NodeName: "a"} },
			false},
	} {
		ip := addressOn("a")
		ip.Spec.FollowPod, ip.Status.InstanceID = &v1alpha1.FollowPod{Namespace: "voip"}, "i-a"
		ip.Status.Binding = &v1alpha1.Binding{InstanceID: "i-a", PodUID: "server", Since: &metav1.MicroTime{}}
		c.change(ip)
		NewWithT(t).Expect(follows(ip, testPod())).To(Equal(c.follows), name)
	}
}

func TestARestoredClaimGoesWithItsPodAgain(t *testing.T) {
	const late = time.Hour
	for name, c := range map[string]struct {
		pod     *corev1.Pod
		age     time.Duration
		byHand  bool
		stays   bool
		owned   bool
		recheck bool
	}{
		"its pod is restored":       {pod: testPod(claimingFrom("media")), stays: true, owned: true},
		"its pod may yet be":        {stays: true, recheck: true},
		"its pod never comes":       {age: late},
		"its pod has ended":         {pod: testPod(claimingFrom("media"), failed)},
		"the team wrote it":         {pod: testPod(claimingFrom("media")), byHand: true, stays: true},
		"the team wrote it, no pod": {age: late, byHand: true, stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, claim := NewWithT(t), ownClaim(testPod(), "media")
			claim.OwnerReferences, claim.CreationTimestamp = nil, metav1.NewTime(time.Now().Add(-c.age))
			if c.byHand {
				claim.Labels = nil
			}
			objects := []client.Object{claim}
			if c.pod != nil {
				objects = append(objects, c.pod)
			}
			identify := func(*corev1.Node) (string, error) { return "", nil }
			cluster, err := memorycluster.New(clock.RealClock{}, identify, objects...)
			g.Expect(err).NotTo(HaveOccurred())
			r := Reconciler{Timing: timing.Default(), Identify: identify, Cluster: kube.Cluster{
				Client: cluster, Live: cluster, Events: kube.NewAnnouncer(nil, kube.NewScheme()),
			}}

			key := client.ObjectKeyFromObject(claim)
			result, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: key})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(result.RequeueAfter > 0).To(Equal(c.recheck))
			left, err := kube.FindIn[v1alpha1.ExternalIPClaim](t.Context(), cluster, key)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(left != nil).To(Equal(c.stays))
			g.Expect(left != nil && metav1.IsControlledBy(left, testPod())).To(Equal(c.owned))
		})
	}
}

func failed(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }
