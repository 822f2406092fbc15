package plan

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/internal/cloudmodel"
)

var histories = flag.Uint64("histories", 12, "How many seeded histories to compare with their plans.")

// settleTime is longer than any chain of the delays that the histories use.
const settleTime = 200 * time.Second

// history makes random changes to a site.
type history struct {
	*site
	random *rand.Rand
	// instances are those of the nodes, by name.
	instances map[string]string
	launched  int
	// adoptable are the IPs that were in the account from the start.
	adoptable []string
	log       func(...any)
}

func pick[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func (h *history) anyNode() string { return pick(h, slices.Sorted(maps.Keys(h.instances))...) }

func (h *history) launch() {
	h.launched++
	name, role := fmt.Sprint("n", h.launched), pick(h, "edge", "edge", "sip", "other")
	h.log("node", name, "joins as", role)
	h.instances[name] = h.addNode(name, role)
}

func (h *history) changeANode() {
	name := h.anyNode()
	switch change := pick(h, "launch", "remove", "fail", "recover", "relabel", "nothing"); {
	case change == "launch" || len(h.instances) < 2:
		h.launch()
	case change == "remove":
		h.log("node", name, "is removed")
		h.account.Terminate(h.instances[name])
		h.must(h.cluster.Delete(h.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		delete(h.instances, name)
	case change == "fail":
		h.log("node", name, "fails")
		h.editNode(name, readiness(corev1.ConditionFalse))
	case change == "recover":
		h.log("node", name, "recovers")
		h.editNode(name, readiness(corev1.ConditionTrue))
	case change == "relabel":
		role := pick(h, "edge", "sip", "other")
		h.log("node", name, "becomes", role)
		h.editNode(name, func(node *corev1.Node) { node.Labels["role"] = role })
	}
}

func (h *history) anyFile() file {
	policy := "reclaimPolicy: " + pick(h, "Delete", "Delete", "Retain")
	place := pick(h, "nodeName: "+h.anyNode(), "nodeSelector: {matchLabels: {role: sip}}", "paused: false")
	size := pick(h, "maxAddresses: 1", "maxAddresses: 2", "spareAddresses: 1", "spareAddresses: 0")
	selector := "nodeSelector: {matchLabels: {role: " + pick(h, "edge", "edge", "other") + "}}"
	return pick(h,
		ip("a", place+", "+policy),
		ip("b", place+", "+policy),
		ip("adopted", place+", "+policy+", existing: {address: "+h.adoptable[0]+"}"),
		pool(selector+", "+size+", idleTimeout: 70s, template: {spec: {"+policy+"}}"),
		pool(selector+", "+size+", idleTimeout: 70s, template: {spec: {"+policy+"}}"))
}

// outcome is what a change comes to. An address that did not exist before is called "new".
type outcome struct {
	OnNode    map[string]string
	Allocated int
	Released  []string
	Tainted   []string
	// Disrupted are the working nodes that an address has left, if only for a time.
	Disrupted []string
}

// observe returns the state of the site, and the nodes that work.
func (h *history) observe(name func(ip string) string) (state outcome, working sets.Set[string]) {
	state.OnNode, working = map[string]string{}, sets.New[string]()
	var nodes corev1.NodeList
	h.must(h.cluster.List(h.ctx, &nodes))
	for _, node := range nodes.Items {
		for _, address := range h.account.Addresses() {
			if address.Instance == h.instances[node.Name] {
				state.OnNode[node.Name] = name(address.IP)
			}
		}
		if len(node.Spec.Taints) > 0 {
			state.Tainted = append(state.Tainted, node.Name)
		} else if node.Status.Conditions[0].Status == corev1.ConditionTrue {
			working.Insert(node.Name)
		}
	}
	return state, working
}

// predict plays a plan's actions on a state.
func predict(state outcome, p *Plan, name func(ip string) string) outcome {
	tainted, released := sets.New(state.Tainted...), []string{}
	for _, action := range p.Actions {
		switch action.Verb {
		case Move:
			if state.OnNode[action.FromNode] == name(action.IP) {
				delete(state.OnNode, action.FromNode)
			}
			state.OnNode[action.Node] = name(action.IP)
		case Bind:
			state.OnNode[action.Node] = name(action.IP)
		case Unbind:
			delete(state.OnNode, action.Node)
		case Release:
			released = append(released, name(action.IP))
		case Taint:
			tainted.Insert(action.Node)
		case Untaint:
			tainted.Delete(action.Node)
		default:
		}
	}
	slices.Sort(released)
	return outcome{state.OnNode, p.Totals[Allocate], released, sets.List(tainted), p.DisruptedNodes}
}

// step plans a change, makes it, and compares the two.
func (h *history) step(changes *[]cloudmodel.Change) {
	h.changeANode()
	files, deleting := []file{h.anyFile()}, h.random.IntN(4) == 0
	// Two objects that are applied at once could race for a node, and no plan can tell which of them wins.
	if deleting {
		files = append(files, h.anyFile())
	}
	existing := sets.New[string]()
	for _, address := range h.account.Addresses() {
		existing.Insert(address.IP)
	}
	name := func(ip string) string {
		if existing.Has(ip) {
			return ip
		}
		return "new"
	}
	before, working := h.observe(name)
	// These are the actions before they are split by cause, since the operator takes them all.
	resources, err := readResources(h.ctx, apiServer{h.site})
	h.must(err)
	simulated, _, err := simulate(h.ctx, h.request(deleting, files...), resources)
	h.must(err)
	p := newPlan(clusterID, findings{actions: simulated.journal.actions})
	h.log(files, "\n", p.Text())

	*changes = nil
	if deleting {
		h.delete(files...)
	} else {
		h.apply(files...)
	}
	h.run(settleTime)

	got, _ := h.observe(name)
	got.Tainted, got.Released = append([]string{}, got.Tainted...), []string{}
	disrupted := sets.New[string]()
	for _, change := range *changes {
		switch {
		case change.Before == nil:
			got.Allocated++
		case change.After == nil:
			got.Released = append(got.Released, name(change.Before.IP))
		case change.Before.Instance != change.After.Instance:
			for node := range working {
				if h.instances[node] == change.Before.Instance {
					disrupted.Insert(node)
				}
			}
		}
	}
	slices.Sort(got.Released)
	got.Disrupted = sets.List(disrupted)
	h.Expect(got).To(Equal(predict(before, p, name)))
}

func TestThePlanIsWhatTheOperatorThenDoes(t *testing.T) {
	const steps, firstNodes = 8, 4
	variants := [][]setting{{}, {movesInTwoCalls}, {releasesOrphans}}
	for seed := range *histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withSite(t, variants[seed%uint64(len(variants))], func(s *site) {
				h := &history{
					site: s, random: rand.New(rand.NewPCG(seed, 0)), instances: map[string]string{}, log: t.Log,
					adoptable: []string{s.account.Create(nil).IP},
				}
				var changes []cloudmodel.Change
				s.account.Observe(func(change cloudmodel.Change) { changes = append(changes, change) })
				for range firstNodes {
					h.launch()
				}
				for range steps {
					h.step(&changes)
				}
			})
		})
	}
}
