package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// journal turns the writes to the copies into actions. One controller runs at a time, so it needs no lock.
type journal struct {
	actions []*Action
	clock   *clock
	// object is the ExternalIP that is being reconciled, if any.
	object string
	// firewall is the one that was last reconciled.
	firewall string
	// nodes are found by their instance.
	nodes map[string]*nodeState
	// unbinds are the actions that a binding of the same address would turn into a move.
	unbinds map[string]*Action
	// takenFrom has, by id, where another cluster had an address that has been taken over.
	takenFrom map[string]string
}

// newAddressPrefix starts what stands for an IP that the cloud has yet to choose.
const newAddressPrefix = "new-"

// nodeState is what decides whether an action disrupts a node.
type nodeState struct {
	name string
	// working means Ready and not kept free of pods by one of our taints, as the node is today.
	working bool
	// otherIP is a public IP that is no elastic address, and that a binding replaces.
	otherIP string
}

func newJournal(now *clock, nodes []corev1.Node, cloud *memoryCloud, taintKeys []string) *journal {
	elastic := sets.New[string]()
	for _, address := range cloud.addresses {
		elastic.Insert(address.IP)
	}
	j := &journal{
		clock: now, nodes: map[string]*nodeState{}, unbinds: map[string]*Action{},
		takenFrom: map[string]string{},
	}
	for i := range nodes {
		node := &nodes[i]
		instance, _ := cloud.InstanceID(node)
		state := &nodeState{
			name: node.Name, working: isWorking(node, taintKeys),
			otherIP: cmp.Or(cloud.instances[instance].OrdinaryIP, reportedIP(node, elastic)),
		}
		// An instance may have registered under two names, of which one is left over.
		if instance != "" && (j.nodes[instance] == nil || state.working) {
			j.nodes[instance] = state
		}
	}
	return j
}

func isWorking(node *corev1.Node, taintKeys []string) bool {
	ready := slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
	})
	waiting := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.Contains(taintKeys, taint.Key)
	})
	return ready && !waiting
}

// reportedIP returns a public IPv4 address in the node's status that is not one of the elastic ones.
func reportedIP(node *corev1.Node, elastic sets.Set[string]) string {
	for _, address := range node.Status.Addresses {
		ip, err := netip.ParseAddr(address.Address)
		if address.Type == corev1.NodeExternalIP && err == nil && ip.Is4() && !elastic.Has(address.Address) {
			return address.Address
		}
	}
	return ""
}

// nodeOn names an instance that is no node by its id.
func (j *journal) nodeOn(instance string) *nodeState {
	return cmp.Or(j.nodes[instance], &nodeState{name: instance})
}

func (j *journal) newAction(verb Verb, address provider.Address) *Action {
	return &Action{
		Verb: verb, ExternalIP: cmp.Or(j.object, address.Tags[v1alpha1.TagName]), IP: address.IP, AddressID: address.ID,
		AfterSeconds: int64(rounded(j.clock.waited).Seconds()),
	}
}

// rounded hides the moments that the controllers take between their steps.
func rounded(delay time.Duration) time.Duration {
	const step, shortLimit = 5 * time.Second, 5 * time.Minute
	if delay < shortLimit {
		return delay.Round(step)
	}
	return delay.Round(time.Minute)
}

func (j *journal) add(verb Verb, address provider.Address) *Action {
	action := j.newAction(verb, address)
	j.actions = append(j.actions, action)
	return action
}

func (j *journal) unbound(address provider.Address) {
	node := j.nodeOn(address.Association.InstanceID)
	action := j.add(Unbind, address)
	action.Node = node.name
	if node.working {
		action.Disrupts = []string{node.name}
	}
	j.unbinds[address.ID] = action
}

// bound notes a binding. One to the primary interface takes the place of the public IP that the node came with.
func (j *journal) bound(address provider.Address, primary bool) {
	node := j.nodeOn(address.Association.InstanceID)
	action := j.newAction(Bind, address)
	if unbind := j.unbinds[address.ID]; unbind != nil && unbind.AfterSeconds == action.AfterSeconds {
		action = unbind
		action.Verb, action.FromNode = Move, unbind.Node
	} else {
		j.actions = append(j.actions, action)
	}
	delete(j.unbinds, address.ID)
	action.Node = node.name
	if !primary || node.otherIP == "" {
		return
	}
	action.Replaces, node.otherIP = node.otherIP, ""
	if node.working {
		action.Disrupts = append(action.Disrupts, node.name)
	}
}

func (j *journal) tagged(address provider.Address, change provider.TagChange) {
	var edits []string
	for _, key := range slices.Sorted(maps.Keys(change.Set)) {
		edits = append(edits, key+"="+change.Set[key])
	}
	for _, key := range slices.Sorted(slices.Values(change.Remove)) {
		edits = append(edits, key+"-")
	}
	action := j.add(Tag, address)
	action.Detail = strings.Join(edits, " ")
	action.tagKeys = fmt.Sprint(slices.Sorted(maps.Keys(change.Set)), slices.Sorted(slices.Values(change.Remove)))

	from, instance := address.Tags[v1alpha1.TagCluster], address.Association.InstanceID
	if from != "" && change.Set[v1alpha1.TagCluster] != "" && instance != "" && j.nodes[instance] == nil {
		j.takenFrom[address.ID] = instance + " of cluster " + from
	}
}

// adopted notes that an ExternalIP has taken an address which existed. That goes before the actions of the same
// reconciliation, which begin at first, and stands for the tags that they wrote.
func (j *journal) adopted(address provider.Address, first int) {
	action := j.newAction(Adopt, address)
	action.Node = j.nodeOn(address.Association.InstanceID).name
	if theirs := j.takenFrom[address.ID]; theirs != "" {
		action.Disrupts = []string{theirs}
	}
	// If it has been bound or unbound since, that action tells where it was.
	for _, other := range slices.Backward(j.actions[first:]) {
		switch other.Verb {
		case Bind, Move:
			action.Node = other.FromNode
		case Unbind:
			action.Node = other.Node
		default:
		}
	}
	later := slices.DeleteFunc(slices.Clone(j.actions[first:]), func(other *Action) bool {
		return other.Verb == Tag && other.AddressID == address.ID
	})
	j.actions = append(append(j.actions[:first], action), later...)
}

// retainted notes how a node's taints have changed.
func (j *journal) retainted(before, after *corev1.Node) {
	for _, key := range sets.List(taintKeysOf(after).Difference(taintKeysOf(before))) {
		action := j.add(Taint, provider.Address{})
		action.Node, action.Detail = after.Name, key
	}
	for _, key := range sets.List(taintKeysOf(before).Difference(taintKeysOf(after))) {
		action := j.add(Untaint, provider.Address{IP: after.Labels[v1alpha1.LabelAddress]})
		action.ExternalIP, action.Node, action.Detail = after.Annotations[v1alpha1.AnnotationName], after.Name, key
	}
}

func taintKeysOf(node *corev1.Node) sets.Set[string] {
	keys := sets.New[string]()
	for _, taint := range node.Spec.Taints {
		keys.Insert(taint.Key)
	}
	return keys
}
