package placement

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/probe"
	"externalip.dev/operator/pkg/facts"
)

const (
	// maxProbedStandbys bounds the probes of one address, however many nodes it could go to. Addresses that fail over
	// together take about that many standbys at a time, which is more than a cloud's rate limit lets through.
	maxProbedStandbys = 64
	// standbyRotation is how long it is until others are probed in place of those that do not answer.
	standbyRotation = 30 * time.Second
)

// standby is a place that an address could move to: a node, and for a following address the pod there.
type standby struct {
	node facts.Node
	pod  types.UID
}

func (b standby) found() bool { return b.node.Name != "" }

// switchover is what the choice of a standby for one ExternalIP depends on.
type switchover struct {
	Surroundings
	ip *v1alpha1.ExternalIP
	// probe is nil if the spec has none.
	probe *v1alpha1.Probe
	// declaring names the nodes on which a pod declares the port that the probe names.
	declaring sets.Set[string]
}

func newSwitchover(ip *v1alpha1.ExternalIP, surroundings Surroundings) switchover {
	s := switchover{Surroundings: surroundings, ip: ip, probe: ip.Probe()}
	if s.probe != nil && s.probe.TCPSocket != nil {
		s.declaring = sets.New[string]()
		for i := range s.Pods {
			if slices.Contains(s.Pods[i].HostPorts, s.probe.TCPSocket.Port) {
				s.declaring.Insert(s.Pods[i].Node.Name)
			}
		}
	}
	return s
}

// places returns those that the spec allows and that work, best first. They may be taken.
func (s switchover) places() (places []standby) {
	for _, pod := range rankPods(s.ip, s.Surroundings, "") {
		if pod.Ready {
			places = append(places, standby{pod.Node, pod.UID})
		}
	}
	for _, node := range slices.SortedFunc(slices.Values(s.Nodes), longestReadyFirst) {
		places = append(places, standby{node: node})
	}
	return slices.DeleteFunc(places, func(b standby) bool {
		return !b.node.Ready || b.node.Draining || LacksEndpoint(s.ip, b.node.Name)
	})
}

// standbys returns the best places that the address could go to now, other than one node. One that the cloud has
// refused comes last, so that the refusal is reported and retried if there is no other.
func (s switchover) standbys(except string) (standbys []standby) {
	var refusing []standby
	places := s.places()
	if s.probe != nil {
		places = s.inProbingOrder(places)
	}
	for _, place := range places {
		listed := slices.ContainsFunc(standbys, func(b standby) bool { return b.node.Name == place.node.Name })
		if listed || place.node.Name == except || !s.open(place.node) {
			continue
		}
		if s.Refused(place.node) {
			refusing = append(refusing, place)
		} else {
			standbys = append(standbys, place)
		}
		if len(standbys) == maxProbedStandbys {
			return standbys
		}
	}
	return append(standbys, refusing[:min(len(refusing), maxProbedStandbys-len(standbys))]...)
}

// inProbingOrder puts the places that answer first. The rest are shuffled for each address, so that addresses which
// fail over together do not all wait for the same few.
func (s switchover) inProbingOrder(places []standby) []standby {
	seed := s.ip.Name + "/" + strconv.FormatInt(s.Now.Truncate(standbyRotation).Unix(), 10)
	keys := make(map[string]uint32, len(places))
	for _, place := range places {
		if !s.result(place.node).Answering() {
			hash := fnv.New32a()
			_, _ = hash.Write([]byte(place.node.Name + "/" + seed)) // A hash never fails.
			keys[place.node.Name] = max(hash.Sum32(), 1)
		}
	}
	return slices.SortedStableFunc(slices.Values(places), func(a, b standby) int {
		return cmp.Compare(keys[a.node.Name], keys[b.node.Name])
	})
}

// target returns zero for a node that cannot be probed. A node reports its own InternalIP, so one that no node can
// have, such as that of the cloud's metadata service, is not believed.
func (s switchover) target(node facts.Node) probe.Target {
	if s.probe == nil || s.namesUndeclaredPort(node) {
		return probe.Target{}
	}
	port := s.port(node)
	ip, err := netip.ParseAddr(node.InternalIP)
	if err != nil || !ip.IsGlobalUnicast() && !ip.IsLoopback() || port <= 0 || port > math.MaxUint16 {
		return probe.Target{}
	}
	address := netip.AddrPortFrom(ip, uint16(port))
	return probe.Target{Instance: node.Instance, Address: address, Period: s.probe.Interval()}
}

func (s switchover) port(node facts.Node) int32 {
	if s.probe.TCPSocket != nil {
		return s.probe.TCPSocket.Port
	}
	return node.KubeletPort
}

// namesUndeclaredPort reports whether a claim's probe names a port that none of its pods has on a node. Such a probe
// would let a tenant scan the node's other ports.
func (s switchover) namesUndeclaredPort(node facts.Node) bool {
	return s.ip.Claimed() && s.probe.TCPSocket != nil && !s.declaring.Has(node.Name)
}

// targets returns those of the places that can be probed.
func (s switchover) targets(places ...standby) (targets []probe.Target) {
	for _, place := range places {
		if target := s.target(place.node); target.Address.IsValid() {
			targets = append(targets, target)
		}
	}
	return targets
}

// result counts a node that cannot be probed as one that has always failed.
func (s switchover) result(node facts.Node) probe.Result {
	switch target := s.target(node); {
	case !target.Address.IsValid():
		return probe.Result{Failures: math.MaxInt}
	case s.ProbeResult == nil:
		return probe.Result{}
	default:
		return s.ProbeResult(target)
	}
}

func (s switchover) firstAnswering(standbys []standby) standby {
	for _, b := range standbys {
		if s.result(b.node).Answering() {
			return b
		}
	}
	return standby{}
}

func (s switchover) awaitsResult(standbys []standby) bool {
	return slices.ContainsFunc(standbys, func(b standby) bool { return !s.result(b.node).Known() })
}

// forPlannedMove picks the standby for a move that no failure forces. It must answer the probe, unless the holder
// does not either: then the probe tells nothing. pending means that a result is yet to come.
func (s switchover) forPlannedMove(standbys []standby) (chosen standby, pending bool) {
	if len(standbys) == 0 {
		return standby{}, false
	}
	if s.probe == nil {
		return standbys[0], false
	}
	if answering := s.firstAnswering(standbys); answering.found() {
		return answering, false
	}
	holder := s.result(s.Holder)
	switch {
	case s.awaitsResult(standbys):
		return standby{}, true
	case holder.Answering():
		return standby{}, false
	case holder.Failures < s.probe.Threshold() && s.holderIsEligible():
		return standby{}, true
	}
	return standbys[0], false
}

// holderIsEligible reports whether the spec allows the node that the address is on. Only then is that probed.
func (s switchover) holderIsEligible() bool {
	return slices.ContainsFunc(s.Nodes, func(node facts.Node) bool { return node.Name == s.Holder.Name }) ||
		slices.ContainsFunc(s.Pods, func(pod facts.Pod) bool { return pod.Node.Name == s.Holder.Name })
}

// standbyRule words what makes a node a standby.
func (s switchover) standbyRule() string {
	var rules []string
	if selector := nameNodeSelector(s.ip); selector != "" {
		rules = append(rules, "matches "+selector)
	}
	if s.ip.PlacementMode() == v1alpha1.PlacementFollowing {
		rules = append(rules, "has a Ready pod to follow")
	} else if endpointNodes(s.ip) != nil {
		rules = append(rules, "has a ready endpoint")
	}
	return strings.Join(rules, ", ") + ", and is Ready, schedulable and free of other addresses"
}

// nameNodeSelector names the selector that limits the address's nodes, with its value, or returns "".
func nameNodeSelector(ip *v1alpha1.ExternalIP) string {
	switch {
	case ip.Claimed():
		return fmt.Sprintf("claims.nodeSelector (%s) of pool %s",
			metav1.FormatLabelSelector(cmp.Or(ip.Spec.NodeSelector, ip.Spec.ClaimRef.NodeSelector)), ip.Pool())
	case ip.Spec.NodeSelector != nil:
		return fmt.Sprintf("spec.nodeSelector (%s)", metav1.FormatLabelSelector(ip.Spec.NodeSelector))
	}
	return ""
}
