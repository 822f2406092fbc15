package fault

import (
	"time"

	"github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

func awaitEmptyCloud(w *world.World) {
	w.Await(func(g gomega.Gomega) { g.Expect(w.Cloud.Addresses()).To(gomega.BeEmpty()) })
}

// marked leaves one marked address, and an operator that has reported it.
func marked(w *world.World) {
	bound(w)
	remove(w)
	w.AwaitRest()
}

var undoStories = []story{
	{"delete and undo", bound, func(w *world.World) {
		had := w.AwaitServed(w.Name("a"))
		remove(w)
		w.Expect(world.Marked(w.Cloud.Address(had.ID))).To(gomega.BeTrue())
		bind(w)
		w.Expect(w.AwaitServed(w.Name("a")).ID).To(gomega.Equal(had.ID))
	}},
	{"a mark comes due", marked, func(w *world.World) {
		w.SetDue(w.Cloud.Addresses()[0].ID, time.Now())
		awaitEmptyCloud(w)
	}},
	{"release on request", marked, func(w *world.World) {
		w.RequestRelease(w.Cloud.Addresses()[0].IP)
		awaitEmptyCloud(w)
	}},
	// The younger node comes first by name, and has the second member.
	{"delete a pool and undo", func(w *world.World) {
		w.AddPool(w.Name("pool"), poolSpec{})
		for _, node := range []string{"b", "a"} {
			w.AddNode(w.Name(node), world.Asking(w.Name("pool")))
			w.AwaitServed(w.Name(node))
		}
	}, func(w *world.World) {
		had := w.IPs()
		w.DeletePool(w.Name("pool"))
		w.AwaitGone(w.Name("pool"))
		w.AddPool(w.Name("pool"), poolSpec{})
		for _, member := range had {
			w.Expect(w.AwaitOn(member.Name, member.Spec.NodeName).AddressID()).To(gomega.Equal(member.AddressID()))
		}
	}},
}

// releaseAfter is mostly unset. The short ones come due during a history.
func (h *history) releaseAfter() *v1alpha1.Duration {
	return oneOf(h, nil, nil, nil, duration(0), duration(world.Quick.Fresh), duration(2*world.Quick.Resync))
}

// untilGone gives the operator a moment to let a deleted object go. Under faults it may not.
func (h *history) untilGone(name string) (gone bool) {
	deadline := time.Now().Add(2 * world.Quick.Resync)
	for ; time.Now().Before(deadline); time.Sleep(4 * world.Quick.Poll) {
		if h.IP(name) == nil && h.Pool(name) == nil {
			return true
		}
	}
	return false
}

func undoMoves() []move {
	return []move{
		{"delete an ExternalIP, and apply it again", 4, func(h *history) {
			if ip := h.IP(h.ip()); ip != nil {
				h.DeleteIP(ip.Name)
				if h.untilGone(ip.Name) {
					h.AddIP(ip.Name, ip.Spec)
				}
			}
		}},
		{"delete a pool, and apply it again", 2, func(h *history) {
			if pool := h.Pool(h.pool()); pool != nil {
				h.DeletePool(pool.Name)
				if h.untilGone(pool.Name) {
					h.AddPool(pool.Name, pool.Spec)
				}
			}
		}},
		{"delete every ExternalIP", 2, func(h *history) {
			for _, ip := range h.IPs() {
				h.DeleteIP(ip.Name)
			}
		}},
		{"change releaseAfter", 2, func(h *history) {
			delay := h.releaseAfter()
			h.EditIP(h.ip(), func(ip *v1alpha1.ExternalIP) { ip.Spec.ReleaseAfter = delay })
		}},
		{"set or lift protection", 3, func(h *history) {
			protected := h.chance(40)
			h.EditIP(h.ip(), func(ip *v1alpha1.ExternalIP) { ip.Spec.DeletionProtection = protected })
		}},
		{"ask for the release of an address, marked or not", 3, func(h *history) { h.RequestRelease(h.address().IP) }},
		{"bring a mark forward by hand", 2, func(h *history) {
			if address := h.address(); world.Marked(address) {
				h.SetDue(address.ID, time.Now())
			}
		}},
	}
}
