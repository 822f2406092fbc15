package fault

import (
	"fmt"
	"slices"

	"github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

func openPorts(w *world.World) {
	w.AddFirewall(w.Name("rtp"), world.Opening(world.Named(w.Name("sip")), 5000))
	w.AwaitFirewall(w.Name("rtp"), v1alpha1.ReasonPortsOpen)
}

func removeFirewall(w *world.World) {
	w.DeleteFirewall(w.Name("rtp"))
	w.Await(func(g gomega.Gomega) { g.Expect(w.Firewall(w.Name("rtp"))).To(gomega.BeNil()) })
}

func init() {
	stories = append(stories,
		story{"open ports", bound, openPorts},
		story{"close ports", func(w *world.World) {
			bound(w)
			openPorts(w)
		}, removeFirewall},
	)
}

// firewallOutcome sums up the groups without their generated ids.
func firewallOutcome(w *world.World) (lines []string) {
	for _, group := range w.Cloud.Groups() {
		lines = append(lines, fmt.Sprintf("group with %d rules and %d tags", len(group.Rules), len(group.Tags)))
	}
	for _, node := range w.Nodes() {
		lines = append(lines, fmt.Sprint(world.InstanceOf(&node), w.OpenPorts(world.InstanceOf(&node))))
	}
	return lines
}

// sharedGroup is somebody else's. The firewall f2 keeps its rules there.
const sharedGroup = "sg-5haved00"

// setFirewallScene starts half of the histories with a firewall, and returns the moves for those.
func (h *history) setFirewallScene() []move {
	if h.chance(50) {
		return nil
	}
	if h.Cloud.GCE == nil {
		h.Cloud.CreateGroup(cloudmodel.Group{ID: sharedGroup, Rules: []cloudmodel.Rule{world.ForeignRule(5001)}})
	}
	h.AddFirewall(h.Name("f0"), world.Opening(world.Asking(h.Name("p0")), 5000))
	h.AddFirewall(h.Name("f1"), world.Opening(world.Named(h.Name("x0")), 5000))
	return firewallMoves()
}

func (h *history) firewall() string { return h.named("f", 3) }

// groupOf returns the id of a firewall's group, or "".
func (h *history) groupOf(name string) string {
	if fw := h.Firewall(name); fw != nil {
		return fw.Status.GroupID
	}
	return ""
}

func firewallMoves() []move {
	return []move{
		{"create or change a firewall", 14, func(h *history) {
			name, first := h.firewall(), oneOf[int32](h, 5000, 5001, 5002)
			spec := world.Opening(oneOf(h, world.Asking(h.Name("p0")), world.Named(h.ip())), first, first+1)
			spec.Ingress[0].Description, spec.Paused = oneOf(h, "", "media"), h.chance(5)
			if name == h.Name("f2") {
				spec.ExistingGroup = sharedGroup
			}
			if h.Firewall(name) == nil {
				h.AddFirewall(name, spec)
			} else {
				h.EditFirewall(name, func(old *v1alpha1.ExternalIPFirewallSpec) { *old = spec })
			}
		}},
		{"delete a firewall", 5, func(h *history) { h.DeleteFirewall(h.firewall()) }},
		{"attach or detach a foreign group by hand", 6, func(h *history) {
			if node, attach := h.Node(h.node()), h.chance(70); node != nil {
				h.Cloud.SetAttached(sharedGroup, world.InstanceOf(node), 0, attach)
			}
		}},
		{"detach a firewall's group by hand", 3, func(h *history) {
			if node, group := h.Node(h.node()), h.groupOf(h.firewall()); node != nil {
				h.Cloud.SetAttached(group, world.InstanceOf(node), 0, false)
			}
		}},
		{"add or remove a rule by hand", 4, func(h *history) {
			rule := world.ForeignRule(oneOf[int32](h, 22, 5000, 5002))
			h.Cloud.EditGroup(h.groupOf(h.firewall()), func(group *cloudmodel.Group) {
				if at := slices.IndexFunc(group.Rules, rule.Same); at >= 0 {
					group.Rules = slices.Delete(group.Rules, at, at+1)
				} else {
					group.Rules = slices.Insert(group.Rules, 0, rule)
				}
			})
		}},
		{"stall the cache of firewalls", 1, func(h *history) {
			h.resume = append(h.resume, h.Operator().Stall("externalipfirewalls"))
		}},
	}
}
