package fault

import (
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim/gce"
	"externalip.dev/operator/test/world"
)

// The shares that run on each setting of Google Cloud by default. `make test-gcp` runs them all.
const (
	gcpPointsOneIn    = 40
	gcpHistoriesOneIn = 10
)

// launchSomePrivate gives every second, third or fourth instance no external IP.
func (h *history) launchSomePrivate() {
	every := 2 + h.IntN(3)
	h.Cloud.Style.Launched = func(n int, instance *cloudmodel.Instance) {
		gce.Style.Launched(n, instance)
		if n%every == 0 {
			gce.Private(instance)
		}
	}
}

func (h *history) gcpMoves() []move {
	if h.Cloud.GCE == nil {
		return nil
	}
	return []move{
		{"repair a node, which keeps its name", 5, func(h *history) {
			if node := h.Node(h.node()); node != nil {
				h.Cloud.GCE.Recreate(world.InstanceOf(node))
			}
		}},
		{"let an instance group check a node", 3, func(h *history) {
			if node := h.Node(h.node()); node != nil {
				h.Cloud.GCE.ReconcileGroup(world.InstanceOf(node))
			}
		}},
		{"let operations take longer or shorter", 4, func(h *history) {
			settle := oneOf(h, world.Roomy.Settle, world.Quick.Fresh/2, 3*world.Quick.ConsistencyWindow/2)
			h.Logf("     operations take %s", settle)
			h.Cloud.Tune(func(s *cloudmodel.Settings) { s.Settle = settle })
		}},
		{"delete, disable or widen a VPC rule by hand", 3, func(h *history) {
			rules, draw, how := h.Cloud.GCE.Rules(), h.IntN(1<<16), h.IntN(3)
			if len(rules) == 0 {
				return
			}
			rule := rules[draw%len(rules)]
			switch how {
			case 0:
				h.Cloud.GCE.DeleteRule(rule.Name)
				return
			case 1:
				rule.Disabled = true
			default:
				rule.DestinationRanges = nil
			}
			h.Cloud.GCE.PutRule(rule)
		}},
	}
}
