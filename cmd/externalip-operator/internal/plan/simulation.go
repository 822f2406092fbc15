package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/pkg/inventory"
)

// maxRounds ends a simulation in which the controllers never come to rest.
const maxRounds = 20000

// simulation runs the controllers on the copies in rounds, one reconciliation at a time. In place of watches, a
// round after any write reconciles everything.
type simulation struct {
	app.Controllers
	options  app.Options
	cluster  *memorycluster.Cluster
	cloud    *memoryCloud
	clock    *clock
	journal  *journal
	services *serviceClaims
	// due has the times at which objects have asked to be reconciled again.
	due map[task]time.Time
}

// task is one object of one controller.
type task struct{ kind, name string }

func newSimulation(ctx context.Context, request Request, store *manifest.Store, others workloads) (*simulation, error) {
	objects, err := cachedObjects(ctx, request.Cluster, store)
	if err != nil {
		return nil, err
	}
	for _, set := range others.statefulSets {
		objects = withReplicas(objects, set, request.Delete)
	}
	namespaces, namespacesErr := readNamespaces(ctx, request, objects)
	namedPods, podsErr := readNamedPods(ctx, request.Cluster, objects)
	if err := errors.Join(namespacesErr, podsErr); err != nil {
		return nil, err
	}
	deleted := deletedNamespaces(request)
	objects = slices.DeleteFunc(slices.Concat(objects, namespaces, namedPods), func(object client.Object) bool {
		return deleted.Has(object.GetNamespace())
	})
	var (
		nodes     []corev1.Node
		instances []string
	)
	for _, object := range objects {
		if node, ok := object.(*corev1.Node); ok {
			nodes = append(nodes, *node)
			if instance, _ := request.Cloud.InstanceID(node); instance != "" {
				instances = append(instances, instance)
			}
		}
	}
	s := &simulation{options: request.Options, clock: &clock{}, due: map[task]time.Time{}}
	if s.services, err = newServiceClaims(ctx, request, others.services); err != nil {
		return nil, err
	}
	if s.cloud, err = copyCloud(ctx, request.Cloud, instances); err != nil {
		return nil, err
	}
	if err := s.checkClusterID(objects); err != nil {
		return nil, err
	}
	if s.cluster, err = memorycluster.New(s.clock, request.Cloud.InstanceID, objects...); err != nil {
		return nil, err
	}
	s.journal = newJournal(s.clock, nodes, s.cloud, s.options.TaintKeys)
	s.cloud.journal = s.journal

	s.options.Cloud, s.options.Limits, s.options.Observer = s.cloud, nil, nil
	s.options.Timing.Clock, s.options.Timing.MissesNoChange = s.clock, true
	s.Controllers = app.NewControllers(kube.Cluster{
		Client: s.cluster,
		Live:   liveReader{Reader: s.cluster, real: request.Cluster, pods: map[string]*corev1.PodList{}},
		Events: kube.NewAnnouncer(nil, kube.NewScheme()), // It is never started, so it sends nothing.
		Scope:  s.options.Scope,
	}, s.options, nil)
	s.Firewall.Serial = true
	return s, nil
}

// run goes on until time alone would change nothing more.
func (s *simulation) run(ctx context.Context) error {
	everything, lastWrite := true, s.clock.Now()
	for range maxRounds {
		version, actions := s.cluster.Version(), len(s.journal.actions)
		if err := errors.Join(s.round(ctx, everything), ctx.Err()); err != nil {
			return err
		}
		everything = s.cluster.Version() != version || len(s.journal.actions) != actions
		if everything {
			s.clock.skip(s.options.Timing.Poll)
			lastWrite = s.clock.Now()
			continue
		}
		delay, pending := s.nextWait(ctx, s.clock.Since(lastWrite))
		if !pending {
			return nil
		}
		s.clock.wait(delay)
	}
	return errors.New("the operator's decisions do not come to an end, so there is no plan")
}

// round takes nodes first, since in a real cluster they see a change before the cloud has answered a call.
func (s *simulation) round(ctx context.Context, everything bool) error {
	err := s.Inventory.ListOnce(ctx)
	if errors.Is(err, inventory.ErrCloudMismatch) {
		return fmt.Errorf("%w; check the credentials and --region", err)
	} else if err != nil {
		return err
	}
	for _, controller := range []struct {
		kind      string
		objects   client.ObjectList
		reconcile reconcile.Func
	}{
		{"Node", &corev1.NodeList{}, s.reconcileNode},
		{"Pod", &corev1.PodList{}, s.Pod.ReconcileOwnClaim},
		{manifest.KindPool, &v1alpha1.ExternalIPPoolList{}, s.Pool.Reconcile},
		{manifest.KindIP, &v1alpha1.ExternalIPList{}, s.reconcileIP},
		{manifest.KindFirewall, &v1alpha1.ExternalIPFirewallList{}, s.reconcileFirewall},
	} {
		names, err := s.namesDue(ctx, controller.kind, controller.objects, everything)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := s.reconcile(ctx, task{controller.kind, name}, controller.reconcile); err != nil {
				return err
			}
		}
	}
	return errors.Join(s.services.reconcile(ctx, s.cluster), s.Sweeper.Sweep(ctx), s.cloud.readErr)
}

// namesDue includes objects that have gone, which their controller has to forget.
func (s *simulation) namesDue(
	ctx context.Context, kind string, objects client.ObjectList, everything bool,
) (names []string, err error) {
	for task, at := range s.due {
		if task.kind == kind && (everything || !at.IsZero() && !s.clock.Now().Before(at)) {
			names = append(names, task.name)
		}
	}
	if everything {
		err = errors.Join(
			s.cluster.List(ctx, objects, client.UnsafeDisableDeepCopy),
			meta.EachListItem(objects, func(item runtime.Object) error {
				name, err := toolscache.MetaNamespaceKeyFunc(item)
				names = append(names, name)
				return err
			}))
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (s *simulation) reconcile(ctx context.Context, task task, controller reconcile.Func) error {
	key, _ := toolscache.ParseObjectName(task.name) // namesDue made it.
	result, err := controller(ctx, reconcile.Request{NamespacedName: key.AsNamespacedName()})
	switch {
	case err != nil:
		return fmt.Errorf("planning for %s %q: %w", task.kind, task.name, err)
	case result.RequeueAfter > 0:
		s.due[task] = time.Now().Add(result.RequeueAfter) // A controller counts this delay on the machine's clock.
	case !result.IsZero():
		s.due[task] = s.clock.Now()
	default:
		s.due[task] = time.Time{}
	}
	return nil
}

func (s *simulation) reconcileNode(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	before, err := kube.Find[corev1.Node](ctx, s.cluster, request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	result, reconcileErr := s.Node.Reconcile(ctx, request)
	after, err := kube.Find[corev1.Node](ctx, s.cluster, request.Name)
	if err := errors.Join(reconcileErr, err); err != nil {
		return result, err
	}
	s.journal.retainted(before, after)
	return result, s.showAddress(ctx, after)
}

// showAddress does the part of the cloud controller manager, which a pool's taint.waitForNodeAddress waits for.
func (s *simulation) showAddress(ctx context.Context, node *corev1.Node) error {
	shown := corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: node.Labels[v1alpha1.LabelAddress]}
	if shown.Address == "" || slices.Contains(node.Status.Addresses, shown) {
		return nil
	}
	node.Status.Addresses = []corev1.NodeAddress{shown}
	return s.cluster.Status().Update(ctx, node)
}

// reconcileIP looks for an adoption in the object, because taking an address that has the right tags writes nothing.
func (s *simulation) reconcileIP(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	s.journal.object = request.Name
	defer func() { s.journal.object = "" }()
	first := len(s.journal.actions)
	before, beforeErr := kube.Find[v1alpha1.ExternalIP](ctx, s.cluster, request.Name)
	result, reconcileErr := s.ExternalIP.Reconcile(ctx, request)
	after, afterErr := kube.Find[v1alpha1.ExternalIP](ctx, s.cluster, request.Name)
	if err := errors.Join(beforeErr, reconcileErr, afterErr); err != nil || after == nil {
		return result, err
	}
	id := after.Status.AddressID
	if id != "" && id != before.Status.AddressID && !after.ObserveOnly() && !s.cloud.allocated.Has(id) {
		s.journal.adopted(s.Inventory.Find(id).Address, first)
	}
	return result, nil
}
