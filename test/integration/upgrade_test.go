package integration

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// storeAsFirstRelease puts what release 0.1 stored into the cluster and the cloud. A field that the CRDs have lost
// fails it.
func storeAsFirstRelease() {
	GinkgoHelper()
	var stored struct {
		Addresses []cloudmodel.Address
		Objects   []unstructured.Unstructured
	}
	fixture := w.Read("test", "testdata", "stored-by-0.1.0", string(w.Cloud.Name)+".yaml")
	w.Must(yaml.UnmarshalStrict([]byte(strings.ReplaceAll(fixture, "CLUSTER-ID", w.ID)), &stored))
	w.Cloud.ByHand(func(tx *cloudmodel.Tx) {
		for _, address := range stored.Addresses {
			tx.Put(address)
		}
	})
	strict := client.WithFieldValidation(w.Client, "Strict")
	for _, object := range stored.Objects {
		status := object.Object["status"]
		w.Must(strict.Create(w.Ctx, &object))
		object.Object["status"] = status
		w.Must(strict.Status().Update(w.Ctx, &object))
	}
}

var _ = on([]sim.Name{sim.AWS, sim.Tencent}, "An upgrade from release 0.1", func() {
	It("writes nothing to the cloud, and the addresses can be moved afterwards", func() {
		// In this order, the nodes get the instances that the fixtures name.
		w.AddNode("of-the-pool", world.Asking("default"))
		w.AddNode("n1", nil)
		w.AddNode("n2", edgeRole)
		w.AddNode("n3", nil)
		storeAsFirstRelease()
		addresses, before := w.Cloud.Addresses(), w.IPs()
		Expect(addresses).To(HaveLen(6))

		w.Start()
		w.AwaitRest()
		Expect(w.CloudWrites()).To(BeZero())
		Expect(w.Cloud.Addresses()).To(Equal(addresses))
		Expect(w.IPs()).To(HaveLen(len(before)))
		for _, old := range before {
			Expect(w.IP(old.Name).Status).To(And(
				HaveField("PublicIPAddress", old.Status.PublicIPAddress), HaveField("NodeName", old.Status.NodeName),
				HaveField("Origin", old.Status.Origin), HaveField("ReclaimPolicy", old.Status.ReclaimPolicy),
				HaveField("TagKeys", old.Status.TagKeys)))
		}

		w.AddNode("n4", nil)
		w.EditIP("named", moveTo("n4"))
		w.AwaitOn("named", "n4")
		w.EditIP("floating", func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeSelector = nil })
		w.AwaitReason("floating", v1alpha1.ReasonReserved)
	})
})
