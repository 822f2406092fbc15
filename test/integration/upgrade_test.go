package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/retry"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// storeAsFirstRelease leaves an ExternalIP and its address as release 0.1 would have. No operator may be running.
func storeAsFirstRelease(name string) {
	GinkgoHelper()
	w.EditIP(name, func(ip *v1alpha1.ExternalIP) { delete(ip.Annotations, v1alpha1.AnnotationSelectedBy) })
	w.Must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		ip := w.IP(name)
		status := &ip.Status
		status.Move, status.PlannedMove, status.LostAt = nil, nil, nil
		status.LastInstanceID, status.Remedy, status.ReleaseRequested = "", "", false
		if status.Binding != nil {
			status.Binding.InterfaceID, status.Binding.Phase = "", ""
		}
		return w.Client.Status().Update(w.Ctx, ip)
	}))
	// That release carried the attempt in a tag on every cloud.
	w.Cloud.Edit(w.IP(name).AddressID(), func(address *cloudmodel.Address) {
		if attempt := w.Cloud.AttemptOf(*address); attempt != "" {
			address.Tags[v1alpha1.TagAttempt], address.Name = attempt, ""
		}
	})
}

var _ = on([]sim.Name{sim.AWS, sim.Tencent}, "An upgrade from release 0.1", func() {
	It("writes nothing to the cloud, and the addresses can be moved afterwards", func() {
		w.AddNode("of-the-pool", world.Asking("default"))
		w.AddPool("default", poolSpec{SpareAddresses: 1})
		w.AddNode("n1", nil)
		w.AddIP("named", ipSpec{NodeName: "n1", AddressSpec: policy(v1alpha1.ReclaimRetain)})
		w.AddNode("n2", edgeRole)
		w.AddIP("floating", ipSpec{NodeSelector: selecting(edgeRole)})
		w.AddNode("n3", nil)
		w.AddIP("adopted", ipSpec{NodeName: "n3", Existing: adopting(w.Cloud.Create(nil).IP)})
		w.AddIP("reserved", ipSpec{})
		w.Start()
		w.AwaitRest()

		w.Operator().Kill()
		for _, ip := range w.IPs() {
			storeAsFirstRelease(ip.Name)
		}
		pool := w.Pool("default")
		delete(pool.Annotations, v1alpha1.AnnotationClusterID)
		w.Must(w.Client.Update(w.Ctx, pool))
		writes, addresses := w.CloudWrites(), w.Cloud.Addresses()
		Expect(addresses).To(HaveLen(6))

		w.Start()
		w.AwaitRest()
		Expect(w.CloudWrites()).To(Equal(writes))
		Expect(w.Cloud.Addresses()).To(Equal(addresses))

		w.AddNode("n4", nil)
		w.EditIP("named", moveTo("n4"))
		w.AwaitOn("named", "n4")
	})
})
