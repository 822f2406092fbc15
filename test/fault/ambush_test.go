package fault

import (
	"fmt"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// An ambush changes the cloud behind the back of an operator that will not list again, and then asks it to act.
// Only the checks that it makes just before a write can save it.
type ambush func(w *world.World, name string, address cloudmodel.Address)

var ambushes = map[string]ambush{
	"bound by hand, then deleted": func(w *world.World, name string, address cloudmodel.Address) {
		w.Cloud.Attach(address.ID, w.Cloud.Launch())
		w.DeleteIP(name)
		w.AwaitReason(name, v1alpha1.ReasonAssociatedElsewhere)
	},
	"taken by another cluster, then deleted": func(w *world.World, name string, address cloudmodel.Address) {
		w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { a.Tags[v1alpha1.TagCluster] = "other" })
		w.DeleteIP(name)
		w.AwaitGone(name)
		w.Expect(w.Cloud.Addresses()).To(gomega.HaveLen(1))
	},
	"taken by another cluster, then wanted on a node": func(w *world.World, name string, address cloudmodel.Address) {
		w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { a.Tags[v1alpha1.TagCluster] = "other" })
		sendTo(w, name, "a")
		w.AwaitReason(name, v1alpha1.ReasonOwnedElsewhere)
	},
	"wanted on a node that has just got another address": func(w *world.World, name string, _ cloudmodel.Address) {
		w.Cloud.Attach(w.Cloud.Create(nil).ID, world.InstanceOf(w.Node(w.Name("a"))))
		sendTo(w, name, "a")
		w.AwaitReason(name, v1alpha1.ReasonNodeOccupied)
	},
	"bound by hand while our own call is on its way": func(w *world.World, name string, address cloudmodel.Address) {
		other := w.Cloud.Launch()
		w.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
			if call.Operation == cloudmodel.OpAssociate {
				w.Cloud.Attach(address.ID, other)
			}
			return cloudmodel.Fault{}
		})
		sendTo(w, name, "a")
		w.AwaitReason(name, v1alpha1.ReasonAssociatedElsewhere)
	},
}

func sendTo(w *world.World, name, node string) {
	w.EditIP(name, func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName = w.Name(node) })
}

func TestAmbushes(t *testing.T) {
	b := newBatch(t)
	for _, cloud := range sim.Simulated {
		for title, strike := range ambushes {
			// By default a deletion only marks the address, so the checks before a release need runs of their own.
			for _, releaseAfter := range []time.Duration{v1alpha1.DefaultReleaseAfter, 0} {
				b.run(fmt.Sprintf("%s on %s, releasing after %s", title, cloud, releaseAfter), cloud,
					func(w *world.World) { layAmbush(w, releaseAfter, strike) })
			}
		}
	}
	b.wait()
}

func layAmbush(w *world.World, releaseAfter time.Duration, strike ambush) {
	w.Strict = true
	name := w.Name("sip")
	twoNodes(w)
	w.Start()
	w.AddIP(name, ipSpec{})
	w.AwaitReason(name, v1alpha1.ReasonReserved)
	operator := w.Restart(world.NoResync, func(options *app.Options) { options.ReleaseAfter = releaseAfter })
	w.Await(func(g gomega.Gomega) { g.Expect(operator.Listings()).To(gomega.BeEquivalentTo(1)) })
	strike(w, name, w.Cloud.Addresses()[0])
}
