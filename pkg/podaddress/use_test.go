package podaddress

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

func TestWhichAddressAPodMeans(t *testing.T) {
	following := func(name, namespace string, pod v1alpha1.PodName) *v1alpha1.ExternalIP {
		return &v1alpha1.ExternalIP{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       v1alpha1.ExternalIPSpec{FollowPod: &v1alpha1.FollowPod{Namespace: namespace, Name: pod}},
		}
	}
	memberFor := func(name, namespace string) v1alpha1.ExternalIP {
		ip := following(name, namespace, "")
		ip.Labels = map[string]string{v1alpha1.LabelPool: "p"}
		ip.Spec.ClaimRef = &v1alpha1.ClaimReference{Namespace: namespace, Name: "sip", UID: "uid"}
		return *ip
	}
	claim := v1alpha1.ExternalIPClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "voip", Name: "sip", UID: "uid"}}
	forOther := v1alpha1.ExternalIPClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "voip", Name: "server"}}
	forOther.Spec.PodName = "other"
	member, foreign := memberFor("p-1", "voip"), memberFor("p-2", "web")
	pinned := &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: "sip"}}
	there := following("z", "voip", "server")
	there.Status.NodeName = "a"

	for name, c := range map[string]struct {
		label     string
		claimFrom bool
		from      Candidates
		means     string
		attracts  bool
		refusal   v1alpha1.Reason
	}{
		"an ExternalIP that follows here, before a claim": {
			label: "sip", from: Candidates{Labelled: following("sip", "voip", ""), Claim: &claim, Member: &member},
			means: "sip", attracts: true,
		},
		"a claim, before an ExternalIP that follows elsewhere": {
			label: "sip", from: Candidates{Labelled: following("sip", "web", ""), Claim: &claim, Member: &member},
			means: "p-1", attracts: true,
		},
		"a claim that has no member yet, before any other ExternalIP": {
			label: "sip", from: Candidates{Labelled: pinned, Claim: &claim},
		},
		"an ExternalIP that follows nothing": {label: "sip", from: Candidates{Labelled: pinned}, means: "sip"},
		"an ExternalIP that follows elsewhere": {
			label: "sip", from: Candidates{Labelled: following("sip", "web", "")}, means: "sip",
			refusal: v1alpha1.ReasonNoEligiblePod,
		},
		"an ExternalIP that follows another pod": {
			label: "sip", from: Candidates{Labelled: following("sip", "voip", "other")}, means: "sip",
		},
		"a member by its own name": {label: "p-1", from: Candidates{Labelled: &member}, means: "p-1"},
		"another namespace's member": {
			label: "p-2", from: Candidates{Labelled: &foreign}, means: "p-2", refusal: v1alpha1.ReasonNoEligiblePod,
		},
		"of those that name it, the one on its node": {
			from:  Candidates{Naming: []v1alpha1.ExternalIP{*following("a", "voip", "server"), *there}},
			means: "z", attracts: true,
		},
		"another namespace's member on its node": {
			from: Candidates{Naming: []v1alpha1.ExternalIP{foreign}}, means: "p-2",
			refusal: v1alpha1.ReasonNoEligiblePod,
		},
		"nothing while its own claim is missing": {
			claimFrom: true, from: Candidates{Naming: []v1alpha1.ExternalIP{*there}},
		},
		"not a claim of its name that is for another pod": {
			claimFrom: true, from: Candidates{Claim: &forOther}, refusal: v1alpha1.ReasonClaimConflict,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "a"}}
			pod.Namespace, pod.Name, pod.Labels = "voip", "server", map[string]string{v1alpha1.LabelUse: c.label}
			if c.claimFrom {
				pod.Annotations = map[string]string{v1alpha1.AnnotationClaimFrom: "p"}
			}
			use, means := UseOf(pod, c.from), ""
			if use.IP != nil {
				means = use.IP.Name
			}
			g.Expect(means).To(Equal(c.means))
			g.Expect(use.Attracts(pod)).To(Equal(c.attracts))
			g.Expect(use.Refusal(pod).Reason).To(Equal(c.refusal))
		})
	}
}
