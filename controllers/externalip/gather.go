package externalip

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/provider"
)

// nonceLength makes two series of attempt ids unlikely ever to be the same.
const nonceLength = 20

// gatherer collects the input of one decision. It keeps the first error, and is useless after one.
type gatherer struct {
	*pass
	// confirming is the step whose grounds are being checked. The pool, the pods, and the nodes that it
	// concerns then come from the API server.
	confirming *lifecycle.Step
	// These have what has been read, so that one decision reads it once and sees one version of it.
	nodes           map[string]facts.Node
	nodesBySelector map[string][]facts.Node
	ipsByInstance   map[string][]v1alpha1.ExternalIP
	pools           map[string]*v1alpha1.ExternalIPPool
	// onPods has the ids of the addresses on pods' own IPs. It is nil until it is needed.
	onPods sets.Set[string]
	err    error
}

func (p *pass) decide(ctx context.Context, confirming *lifecycle.Step) (lifecycle.Step, error) {
	g := &gatherer{
		pass: p, confirming: confirming, nodes: map[string]facts.Node{}, nodesBySelector: map[string][]facts.Node{},
		ipsByInstance: map[string][]v1alpha1.ExternalIP{}, pools: map[string]*v1alpha1.ExternalIPPool{},
	}
	in := g.gather(ctx)
	if g.err != nil {
		return lifecycle.Step{}, g.err
	}
	p.watchProbes(in)
	step := lifecycle.Next(in)
	p.ownNodeWaits.note(p.ip.Name, step, in.Now)
	if !isOnItsWay(step.Object) {
		p.destinations.release(p.ip.Name)
	}
	return step, nil
}

func (g *gatherer) gather(ctx context.Context) lifecycle.Input {
	in := lifecycle.Input{
		Settings: g.Settings, Object: g.ip, EditSeenAt: g.editSeenAt, Backoffs: g.backoffs,
		DoubtedAt: g.doubtedAt(),
		Nonce:     rand.String(nonceLength), Invalid: g.validate(),
		// The listing's time is read first, so that it never vouches for more than the addresses show.
		Listing: g.Inventory.Listing(),
		Address: g.Inventory.Find(lifecycle.Subject(g.ip)),
		Named:   g.named(),
		Rivals:  map[string]lifecycle.Rival{},
	}
	in.Capabilities = g.Cloud.Capabilities()
	in.AddressCount, in.MarkedIPs = g.quotaUse()
	in.Outdated = g.Cloud.Outdated(in.Address.Address, g.ip.Spec.CloudOptions)
	for _, address := range append(in.Named, in.Address) {
		in.Rivals[address.ID] = g.rival(ctx, address)
	}
	pool := g.poolOf(ctx, g.ip)
	if pool != nil {
		in.Pool, in.PoolStays = pool.Spec, !pool.Deleting()
	}
	in.Location = g.nodeOn(ctx, in.Address.Association.InstanceID)
	in.PodKeepsIP = g.boundPod(ctx, g.ip) != nil
	in.OnStrayPodIP = g.onStrayPodIP(ctx, in.Address.Association, in.Location)
	in.Now = g.Timing.Now()

	if g.ip.Deleting() {
		in.NextOwner = g.nextOwner(ctx, in)
		in.BoundByOtherCluster = g.boundByOtherCluster(ctx)
		in.Published = g.publication(ctx, in, pool)
		in.Ephemeral = g.ephemeral(ctx, &in)
		return in
	}
	in.ClusterIDChange = g.clusterIDChange(ctx, in)
	g.gatherPlacement(ctx, &in)
	in.Ephemeral = g.ephemeral(ctx, &in)
	return in
}

// poolOf returns nil for an object that is no member, or whose pool does not exist.
func (g *gatherer) poolOf(ctx context.Context, ip *v1alpha1.ExternalIP) *v1alpha1.ExternalIPPool {
	pool, read := g.pools[ip.Pool()]
	if !read {
		var err error
		pool, err = kube.Find[v1alpha1.ExternalIPPool](ctx, g.reader(), ip.Pool())
		g.check(err)
		g.pools[ip.Pool()] = pool
	}
	return pool
}

func (g *gatherer) gatherPlacement(ctx context.Context, in *lifecycle.Input) {
	own := subject{ip: g.ip, address: in.Address.Address, holder: in.Location}
	in.Choice = g.choose(ctx, own, in.Now)
	if in.Choice.PodIP != "" || g.ip.BindsToPod() {
		return // It neither swaps nor goes back: its choice returns to the last pod by itself.
	}
	in.Occupant = g.occupant(ctx, own, in.Choice.Node)
	if choice, swap := g.findSwap(ctx, own, in.Now); swap.With != "" {
		in.Choice, in.Occupant, in.Swap = choice, g.occupant(ctx, own, choice.Node), swap
	}
	back := g.nodeOn(ctx, records.MoveOf(&g.ip.Status).From.InstanceID)
	if g.occupant(ctx, own, back) == "" {
		in.WayBack = back
	}
	g.gatherSwapUndo(ctx, in)
}

func (g *gatherer) check(err error) { g.err = cmp.Or(g.err, err) }

// reader is the API server while a step is being confirmed, and otherwise the cache.
func (g *gatherer) reader() client.Reader {
	if g.confirming != nil {
		return g.Live
	}
	return g.Client
}

// node returns zero if there is no such node.
func (g *gatherer) node(ctx context.Context, name string) facts.Node {
	if node, read := g.nodes[name]; read {
		return node
	}
	var reader client.Reader = g.Client
	if g.confirmsNode(name) {
		reader = g.Live
	}
	found, err := kube.Find[corev1.Node](ctx, reader, name)
	g.check(err)
	var node facts.Node
	if found != nil {
		node = lookup.NodeOf(found, g.Cloud)
	}
	g.nodes[name] = node
	return node
}

// confirmsNode reports whether the step that is being confirmed would change a node's address.
func (g *gatherer) confirmsNode(name string) bool {
	if g.confirming == nil {
		return false
	}
	operation := g.confirming.Action.Operation()
	rebinds := operation == provider.OpAssociate || operation == provider.OpDisassociate
	return rebinds && (name == g.confirming.Target.Node.Name || slices.Contains(kube.NodesOf(g.ip), name))
}

// nodeOn returns the node of an instance, or zero.
func (g *gatherer) nodeOn(ctx context.Context, instance string) facts.Node {
	if instance == "" {
		return facts.Node{}
	}
	cached, err := kube.ByInstance.Nodes(ctx, g.Client, instance)
	g.check(err)
	var registered []string
	for i := range cached {
		registered = append(registered, cached[i].Name)
	}
	slices.Sort(registered)
	// An instance that has registered under two names is known by the one that this object uses.
	for _, name := range append(kube.NodesOf(g.ip), registered...) {
		if node := g.node(ctx, name); node.Instance == instance {
			return node
		}
	}
	return facts.Node{}
}
