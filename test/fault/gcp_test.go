package fault

import (
	"fmt"
	"slices"
	"testing"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/sim/gce"
	"externalip.dev/operator/test/world"
)

// The shares that run on each setting of Google Cloud by default. `make test-gcp` runs them all.
const (
	gcpPointsOneIn    = 40
	gcpHistoriesOneIn = 10
)

// twoStepStories have each change that takes Google Cloud more than one operation: an allocation and its labels, a
// binding that replaces an ephemeral IP, an unbinding that restores one, a move, and a move that is taken back.
var twoStepStories = []string{"create", "release at once", "move", "go back"}

// TestACrashBetweenAnyTwoOperationsOnGCP runs in full, unlike TestEveryCrashPoint.
func TestACrashBetweenAnyTwoOperationsOnGCP(t *testing.T) {
	var recordings []*recording
	b := newBatch(t)
	for _, cloud := range sim.Simulated {
		for _, s := range stories {
			if cloud != sim.GCP && cloud != sim.GCPOpposite || !slices.Contains(twoStepStories, s.name) {
				continue
			}
			r := &recording{story: s, cloud: cloud}
			b.run(fmt.Sprintf("%s on %s", s.name, cloud), cloud, func(w *world.World) {
				r.writes, r.outcome = runStory(w, s, crashPoint{inCloud: true}), outcome(w)
				w.Expect(r.writes).To(gomega.BeNumerically(">", 1), "the operations of the story")
			})
			recordings = append(recordings, r)
		}
	}
	b.wait()
	for _, r := range recordings {
		for write := int64(1); write < r.writes; write++ {
			b.Go(func() error {
				if !r.crashAt(b, crashPoint{write: write, after: true, inCloud: true}) {
					return fmt.Errorf("%s on %s did not crash after operation %d", r.name, r.cloud, write)
				}
				return nil
			})
		}
	}
	b.wait()
}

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

// forgetRefusalsOfEndedInstances follows the remedy for the one wait that needs a user once the faults have stopped.
func (h *history) forgetRefusalsOfEndedInstances() {
	h.Await(func(g gomega.Gomega) {
		for _, ip := range h.IPs() {
			if records.RefusedNodes(&ip.Status) == 0 {
				continue
			}
			ended := false
			h.Cloud.ByHand(func(tx *cloudmodel.Tx) {
				ended = slices.ContainsFunc(ip.Status.ReplacedIPs, func(record v1alpha1.ReplacedIP) bool {
					_, exists := tx.Instance(record.InstanceID)
					return record.RefusedAt != nil && !exists
				})
			})
			g.Expect(ended).To(gomega.BeTrue(), "a node of %s has yet to get an external IP back", ip.Name)
			h.EditIP(ip.Name, func(ip *v1alpha1.ExternalIP) {
				metav1.SetMetaDataAnnotation(&ip.ObjectMeta, v1alpha1.AnnotationForgetRefusal, "true")
			})
		}
	})
}
