package fault

import (
	"time"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

type (
	ipSpec   = v1alpha1.ExternalIPSpec
	poolSpec = v1alpha1.ExternalIPPoolSpec
)

// story is a scenario in two parts. Only the second is interrupted.
type story struct {
	name        string
	given, when func(*world.World)
}

func duration(d time.Duration) *v1alpha1.Duration {
	return &v1alpha1.Duration{Duration: metav1.Duration{Duration: d}}
}

func adopting(address string) *v1alpha1.ExistingAddress {
	return &v1alpha1.ExistingAddress{Address: v1alpha1.AddressRef(address)}
}

func twoNodes(w *world.World) {
	w.AddNode(w.Name("a"), world.Labels{"role": "edge"})
	w.AddNode(w.Name("b"), world.Labels{"role": "edge"})
}

func bind(w *world.World) {
	w.AddIP(w.Name("sip"), ipSpec{NodeName: w.Name("a")})
	w.AwaitOn(w.Name("sip"), w.Name("a"))
}

func bound(w *world.World) {
	twoNodes(w)
	bind(w)
}

func remove(w *world.World) {
	w.DeleteIP(w.Name("sip"))
	w.AwaitGone(w.Name("sip"))
}

func servedBy(w *world.World, spec poolSpec) {
	w.AddPool(w.Name("pool"), spec)
	w.AddNode(w.Name("a"), world.Asking(w.Name("pool")))
	w.AwaitServed(w.Name("a"))
}

var stories = append([]story{
	{"create", twoNodes, bind},
	{"move", bound, func(w *world.World) {
		w.EditIP(w.Name("sip"), func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName = w.Name("b") })
		w.AwaitOn(w.Name("sip"), w.Name("b"))
	}},
	{"go back", bound, func(w *world.World) {
		b := world.InstanceOf(w.Node(w.Name("b")))
		w.Cloud.EditInstance(b, func(i *cloudmodel.Instance) { i.RefusesBinding = true })
		sendTo(w, w.Name("sip"), "b")
		w.Await(func(g gomega.Gomega) {
			ip := w.IP(w.Name("sip"))
			g.Expect(world.Message(ip)).To(gomega.ContainSubstring("stays on node " + w.Name("a")))
			g.Expect(w.On(world.InstanceOf(w.Node(w.Name("a")))).ID).To(gomega.Equal(ip.AddressID()))
		})
		sendTo(w, w.Name("sip"), "a")
	}},
	{"release at once", func(w *world.World) {
		bound(w)
		w.EditIP(w.Name("sip"), func(ip *v1alpha1.ExternalIP) { ip.Spec.ReleaseAfter = duration(0) })
		w.AwaitReason(w.Name("sip"), v1alpha1.ReasonAssociated)
	}, remove},
	{"retain", bound, func(w *world.World) {
		w.EditIP(w.Name("sip"), func(ip *v1alpha1.ExternalIP) { ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain })
		remove(w)
		bind(w)
	}},
	{"adopt", func(w *world.World) {
		w.Cloud.Attach(w.Cloud.Create(map[string]string{world.ForeignTag: "theirs"}).ID, w.AddNode(w.Name("a"), nil))
	}, func(w *world.World) {
		w.AddIP(w.Name("sip"), ipSpec{NodeName: w.Name("a"), Existing: adopting(w.Cloud.Addresses()[0].IP)})
		w.AwaitOn(w.Name("sip"), w.Name("a"))
		remove(w)
	}},
	{"take over", func(w *world.World) {
		twoNodes(w)
		w.Cloud.Attach(w.Cloud.Create(map[string]string{v1alpha1.TagCluster: "other"}).ID, w.Cloud.Launch())
	}, func(w *world.World) {
		existing := adopting(w.Cloud.Addresses()[0].ID)
		existing.TakeOverFrom = "other"
		w.AddIP(w.Name("sip"), ipSpec{NodeName: w.Name("a"), Existing: existing})
		w.AwaitOn(w.Name("sip"), w.Name("a"))
	}},
	{"pool churn", func(*world.World) {}, func(w *world.World) {
		servedBy(w, poolSpec{})
		w.RemoveNode(w.Name("a"))
		w.AddNode(w.Name("b"), world.Asking(w.Name("pool")))
		w.AwaitServed(w.Name("b"))
		w.EditPool(w.Name("pool"), func(spec *poolSpec) { spec.IdleTimeout = duration(0) })
		w.DeleteNode(w.Name("b"))
		w.Await(func(g gomega.Gomega) { g.Expect(w.IPs()).To(gomega.BeEmpty()) })
	}},
	claimStory,
	sharingStory,
	{"handover", func(w *world.World) {
		servedBy(w, poolSpec{
			MaxAddresses: new(int32(1)), Handover: v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDraining},
		})
	}, func(w *world.World) {
		w.Cordon(w.Name("a"))
		w.AddNode(w.Name("b"), world.Asking(w.Name("pool")))
		w.AwaitServed(w.Name("b"))
	}},
}, undoStories...)
