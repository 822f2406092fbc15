package integration

import (
	"reflect"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

// restoreKinds restores the objects of each kind in turn, and lets the operator see them before the next.
func restoreKinds(backup []client.Object, kinds ...client.Object) {
	for _, kind := range kinds {
		for _, object := range backup {
			if reflect.TypeOf(object) == reflect.TypeOf(kind) {
				w.Restore(object)
			}
		}
		awaitResyncs(1)
	}
}

var _ = on(theFake, "A restore from a backup", func() {
	DescribeTable("brings everything back on its old IP, and it is cleaned up as before", func(kinds ...client.Object) {
		w.AddPool("media", servingClaims())
		w.Start()
		had := serveInTurn("media", "b", "a")
		w.AddNode("c", edgeRole)
		w.AddNode("d", edgeRole)
		w.AddClaim(claimKey("sip"), fromMedia)
		w.AddPod("server", "c", world.Labels{v1alpha1.LabelUse: "sip"})
		w.AddPod("job-x7k2p", "d", world.Labels{v1alpha1.LabelUse: ""}, func(pod *corev1.Pod) {
			pod.GenerateName, pod.Annotations = "job-", map[string]string{v1alpha1.AnnotationClaimFrom: "media"}
		})
		w.AwaitClaimOn(claimKey("sip"), "c")
		w.AwaitClaimOn(claimKey("job-x7k2p"), "d")
		had["c"], had["d"] = w.AwaitServed("c").ID, w.AwaitServed("d").ID

		backup := w.Backup()
		w.Operator().Kill()
		w.Forget()
		w.Start()
		restoreKinds(backup, kinds...)
		expectOwnAddresses(had)
		Expect(w.Claim(claimKey("job-x7k2p")).OwnerReferences).To(ConsistOf(HaveField("UID", w.Pod("job-x7k2p").UID)))
	},
		Entry("with members first", &v1alpha1.ExternalIP{}, &v1alpha1.ExternalIPPool{}, &v1alpha1.ExternalIPClaim{}),
		Entry("with claims first", &v1alpha1.ExternalIPClaim{}, &v1alpha1.ExternalIPPool{}, &v1alpha1.ExternalIP{}),
	)
})
