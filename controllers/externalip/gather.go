package externalip

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/placement"
)

// gatherer collects the input of one decision. It keeps the first error, and is useless after one.
type gatherer struct {
	*pass
	// confirming is the step whose grounds are being checked. The pool, the pods, and the nodes that it
	// concerns then come from the API server.
	confirming *lifecycle.Step
	nodes      map[string]placement.Node
	err        error
}

func (p *pass) decide(ctx context.Context, confirming *lifecycle.Step) (lifecycle.Step, error) {
	g := &gatherer{pass: p, confirming: confirming, nodes: map[string]placement.Node{}}
	in := lifecycle.Input{
		Settings: p.Settings, Object: p.ip, EditSeenAt: p.editSeenAt, Backoffs: p.backoffs, Nonce: rand.String(20),
		Invalid: p.Cloud.Validate(p.ip.Spec.AddressSpec),
		// The listing's time is read first, so that it never vouches for more than the addresses show.
		Listing: p.Inventory.Listing(),
		Address: p.Inventory.Find(lifecycle.Subject(p.ip)),
		Named:   p.Inventory.Named(p.ip.Name),
		Rivals:  map[string]lifecycle.Rival{},
	}
	in.Outdated = p.Cloud.Outdated(in.Address.Address, p.ip.Spec.CloudOptions)
	for _, address := range append(in.Named, in.Address) {
		in.Rivals[address.ID] = g.rival(ctx, address)
	}
	pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, g.reader(true), p.ip.Pool())
	g.check(err)
	if pool != nil {
		in.Pool = pool.Spec
	}

	in.Location = g.nodeOn(ctx, in.Address.Association.InstanceID)
	in.Now = time.Now()
	in.Choice = g.choose(ctx, in)
	if in.Choice.Node.Name != "" {
		in.Occupant = g.occupant(ctx, in.Choice.Node, in.Address.ID)
	}
	if g.err != nil {
		return lifecycle.Step{}, g.err
	}
	return lifecycle.Next(in), nil
}

func (g *gatherer) check(err error) { g.err = cmp.Or(g.err, err) }

func (g *gatherer) reader(concerned bool) client.Reader {
	if g.confirming != nil && concerned {
		return g.Live
	}
	return g.Client
}

// rival finds another object that has an address's id, or else one that its tag names and that has no other.
func (g *gatherer) rival(ctx context.Context, address inventory.Observation) lifecycle.Rival {
	if !address.Exists {
		return lifecycle.Rival{}
	}
	others, err := kube.ByAddress.IPs(ctx, g.Client, address.ID)
	g.check(err)
	owner := ownership.Of(address.Tags)
	var recorded []string
	for _, other := range others {
		if other.Name != g.ip.Name && !other.ObserveOnly() && other.Annotations[v1alpha1.AnnotationAddressID] == address.ID && g.Scope.Has(&other) {
			recorded = append(recorded, other.Name)
		}
	}
	if len(recorded) > 0 {
		return lifecycle.Rival{Name: slices.Min(recorded), Recorded: true}
	}
	if owner.Cluster != g.ClusterID || owner.Name == g.ip.Name {
		return lifecycle.Rival{}
	}
	named, err := kube.Find[v1alpha1.ExternalIP](ctx, g.reader(true), owner.Name)
	g.check(err)
	if named == nil || named.ObserveOnly() {
		return lifecycle.Rival{}
	}
	if wanted := named.AddressRef(); wanted != "" && !address.Is(wanted) {
		return lifecycle.Rival{}
	}
	return lifecycle.Rival{Name: named.Name, Recorded: named.AddressID() != ""}
}

// node returns zero if there is no such node.
func (g *gatherer) node(ctx context.Context, name string) placement.Node {
	if node, read := g.nodes[name]; read {
		return node
	}
	found, err := kube.Find[corev1.Node](ctx, g.reader(g.concerns(name)), name)
	g.check(err)
	if g.nodes[name] = (placement.Node{}); found != nil {
		g.nodes[name] = placement.NodeOf(found, g.Cloud.InstanceID)
	}
	return g.nodes[name]
}

func (g *gatherer) concerns(node string) bool {
	return g.confirming != nil && (g.confirming.Action == lifecycle.Associate || g.confirming.Action == lifecycle.Disassociate) &&
		(node == g.confirming.Target.Node.Name || slices.Contains(kube.NodesOf(g.ip), node))
}

func (g *gatherer) nodeOn(ctx context.Context, instance string) placement.Node {
	if instance == "" {
		return placement.Node{}
	}
	cached, err := kube.ByInstance.Nodes(ctx, g.Client, instance)
	g.check(err)
	// An instance that has registered under two names is known by the one that this object uses.
	names := kube.NodesOf(g.ip)
	for _, node := range slices.SortedFunc(slices.Values(cached), func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		names = append(names, node.Name)
	}
	for _, name := range names {
		if node := g.node(ctx, name); node.Instance == instance {
			return node
		}
	}
	return placement.Node{}
}

// occupant names another address that is on a node, or whose object has recorded that it belongs there.
func (g *gatherer) occupant(ctx context.Context, node placement.Node, ownAddress string) string {
	if node.Instance == "" || g.Inventory.Find(ownAddress).Association.InstanceID == node.Instance {
		return ""
	}
	others, err := kube.ByInstance.IPs(ctx, g.Client, node.Instance)
	g.check(err)
	for _, other := range others {
		binding := records.BindingOf(&other.Status)
		expected := binding.Active() && binding.InstanceID == node.Instance
		if expected && other.Name != g.ip.Name && other.Status.AddressID != ownAddress {
			return "ExternalIP " + other.Name
		}
	}
	return g.Inventory.Occupant(node.Instance, ownAddress)
}

func (g *gatherer) choose(ctx context.Context, in lifecycle.Input) placement.Choice {
	s := placement.Surroundings{
		Now: in.Now, Holder: in.Location,
		Occupant: func(node placement.Node) string { return g.occupant(ctx, node, in.Address.ID) },
		Refused:  func(node placement.Node) bool { return g.backoffs.Refused(node.Instance, in.Now, g.Timing) },
	}
	if binding := records.BindingOf(&g.ip.Status); !in.Address.Bound() && binding.Active() {
		if last := g.nodeOn(ctx, binding.InstanceID); !s.Refused(last) && s.Occupant(last) == "" {
			s.Holder = last
		}
	}
	switch spec := g.ip.Spec; {
	case spec.NodeSelector != nil:
		selector, err := metav1.LabelSelectorAsSelector(spec.NodeSelector)
		if err != nil {
			return placement.Choice{Undecided: true, Problem: placement.Problem{Reason: v1alpha1.ReasonInvalidSpec, Message: "spec.nodeSelector: " + err.Error()}}
		}
		s.Nodes = g.matching(ctx, selector, s.Holder)
	case spec.FollowPod != nil:
		s.Pods, s.Contested = g.pods(ctx), g.contested(ctx, s.Holder.Name)
	case g.node(ctx, spec.NodeName).Name != "":
		s.Nodes = []placement.Node{g.node(ctx, spec.NodeName)}
	}
	return placement.Choose(g.ip, s)
}

func (g *gatherer) matching(ctx context.Context, selector labels.Selector, holder placement.Node) (nodes []placement.Node) {
	matches := func(node placement.Node) bool { return node.Name != "" && selector.Matches(labels.Set(node.Labels)) }
	if matches(holder) {
		if nodes = append(nodes, holder); holder.Ready {
			return nodes // It stays, so the others need not be read.
		}
	}
	var list corev1.NodeList
	g.check(g.Client.List(ctx, &list, client.MatchingLabelsSelector{Selector: selector}, client.UnsafeDisableDeepCopy))
	for i := range list.Items {
		node := placement.NodeOf(&list.Items[i], g.Cloud.InstanceID)
		if g.concerns(node.Name) {
			node = g.node(ctx, node.Name)
		}
		if matches(node) && node.Name != holder.Name {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (g *gatherer) pods(ctx context.Context) (pods []placement.Pod) {
	var list corev1.PodList
	g.check(g.reader(true).List(ctx, &list, client.InNamespace(g.ip.Spec.FollowPod.Namespace), client.MatchingLabels{v1alpha1.LabelUse: g.ip.Name}))
	for i := range list.Items {
		if pod := &list.Items[i]; placement.Running(pod) && g.node(ctx, pod.Spec.NodeName).Name != "" {
			pods = append(pods, placement.PodOf(pod, g.node(ctx, pod.Spec.NodeName)))
		}
	}
	return pods
}

// contested reports whether another ExternalIP names a node, or follows a pod on it.
func (g *gatherer) contested(ctx context.Context, node string) bool {
	ips, ipsErr := kube.ByNode.IPs(ctx, g.Client, node)
	pods, podsErr := kube.ByNode.Pods(ctx, g.Client, node)
	g.check(errors.Join(ipsErr, podsErr))
	return slices.ContainsFunc(ips, func(other v1alpha1.ExternalIP) bool { return other.Spec.NodeName == node }) ||
		slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			other, err := kube.Find[v1alpha1.ExternalIP](ctx, g.Client, pod.Labels[v1alpha1.LabelUse])
			g.check(err)
			return other != nil && other.Name != g.ip.Name && placement.Running(&pod) &&
				other.Spec.FollowPod != nil && other.Spec.FollowPod.Namespace == pod.Namespace
		})
}
