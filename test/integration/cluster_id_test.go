package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/test/world"
)

var _ = on(theFake, "A changed cluster id", func() {
	renamed := func(o *app.Options) { o.ClusterID = "teal" }
	record := func() *corev1.ConfigMap {
		name := metav1.ObjectMeta{Namespace: world.Namespace, Name: report.InstallationName}
		return &corev1.ConfigMap{ObjectMeta: name}
	}
	var writes int
	BeforeEach(func() {
		w.AddNode("n1", nil)
		w.AddIP("old", ipSpec{NodeName: "n1"})
		w.Start()
		w.AwaitOn("old", "n1")
		w.Await(func(g Gomega) {
			g.Expect(w.Client.Get(w.Ctx, client.ObjectKeyFromObject(record()), record())).To(Succeed())
		})
		writes = w.CloudWrites()
	})
	expectRefusal := func() {
		GinkgoHelper()
		w.AddIP("new", ipSpec{})
		w.Start(renamed)
		Expect(world.Message(w.AwaitReason("new", v1alpha1.ReasonClusterIDChanged))).To(
			And(ContainSubstring(`is now "teal"`), ContainSubstring(`back to "blue"`)))
		w.AwaitEvent(w.IP("old"), v1alpha1.ReasonClusterIDChanged)
	}

	It("stops every allocation, also after a restart, until the id is set back", func() {
		w.Operator().Kill()
		expectRefusal()
		w.Restart(renamed)
		w.AddPool("later", poolSpec{})
		w.AddNode("n2", world.Asking("later"))
		w.AwaitPool("later", v1alpha1.ReasonClusterIDChanged)
		Expect(w.CloudWrites()).To(Equal(writes))

		w.Restart()
		w.AwaitReason("new", v1alpha1.ReasonReserved)
		w.AwaitServed("n2")
		w.AwaitOn("old", "n1")
	})

	It("is noticed with no record of the earlier id, and can be allowed", func() {
		w.Operator().Kill()
		w.Must(w.Client.Delete(w.Ctx, record()))
		expectRefusal()
		Expect(w.CloudWrites()).To(Equal(writes))

		w.Restart(renamed, func(o *app.Options) { o.AllowClusterIDChange = true })
		allocated := w.AwaitReason("new", v1alpha1.ReasonReserved)
		Expect(w.Cloud.Address(allocated.AddressID()).Tags).To(HaveKeyWithValue(v1alpha1.TagCluster, "teal"))
	})

	It("is accepted once no ExternalIP has an address of the earlier id", func() {
		w.Operator().Kill()
		expectRefusal()
		w.DeleteIP("old")
		w.AwaitReason("new", v1alpha1.ReasonReserved)
	})

	It("is noticed while an address of the earlier id waits for its release", func() {
		w.EditIP("old", func(ip *v1alpha1.ExternalIP) { ip.Spec.ReleaseAfter = duration(time.Hour) })
		w.DeleteIP("old")
		w.AwaitGone("old")
		w.Restart(renamed)
		w.AddIP("new", ipSpec{})
		w.AwaitReason("new", v1alpha1.ReasonClusterIDChanged)

		w.Cloud.Destroy(w.Cloud.Addresses()[0].ID)
		w.AwaitReason("new", v1alpha1.ReasonReserved)
	})

	It("is not suspected when another cluster has taken every address", func() {
		w.Operator().Kill()
		w.Cloud.Edit(w.IP("old").AddressID(), func(a *cloudmodel.Address) { a.Tags[v1alpha1.TagCluster] = "green" })
		w.AddIP("new", ipSpec{})
		w.Start()
		w.AwaitReason("new", v1alpha1.ReasonReserved)
	})
})
