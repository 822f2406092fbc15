// Package app wires the inventory and the controllers into a manager. It is apart from the command so that the
// test suites can run the operator in their own process. It is no API for other programs.
package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/dns"
	"externalip.dev/operator/controllers/externalip"
	"externalip.dev/operator/controllers/firewall"
	"externalip.dev/operator/controllers/installation"
	"externalip.dev/operator/controllers/node"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/controllers/pod"
	"externalip.dev/operator/controllers/pool"
	"externalip.dev/operator/controllers/service"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/provider"
)

// Options are the operator's flags, parsed and resolved.
type Options struct {
	lifecycle.Settings
	Cloud        provider.Provider
	Limits       map[provider.Operation]provider.Limit
	Namespace    string
	Scope        kube.Scope
	TaintKeys    []string
	OrphanPolicy orphan.Policy
	OrphanGrace  time.Duration
	Resolver     *net.Resolver
	ProxyMode    service.ProxyMode
	LeaderElect  bool
	// AllowClusterIDChange lets the operator allocate although existing addresses bear an earlier cluster id.
	AllowClusterIDChange bool
	// Observer is told of the calls to the cloud. Nil reports them to Prometheus.
	Observer inventory.Observer
	// Manager gives the servers and the cache. New sets the scheme and the election.
	Manager manager.Options
}

// New returns a manager that is ready to be started with ctx.
func New(ctx context.Context, config *rest.Config, options Options) (manager.Manager, error) {
	settings := options.Manager
	settings.Scheme = kube.NewScheme()
	settings.NewCache = newInterruptibleCache(ctx)
	var lock *lease
	if options.LeaderElect {
		var err error
		lock, err = connectLease(config, options.Namespace, options.Scope.Name(kube.Component))
		if err != nil {
			return nil, err
		}
		lock.configure(&settings)
	}
	config = rest.CopyConfig(config)
	config.Wrap(kube.LimitWrites) // The Lease has a client of its own.
	mgr, err := manager.New(config, settings)
	if err != nil {
		return nil, err
	}
	if err := addInformers(ctx, mgr, options.Cloud); err != nil {
		return nil, fmt.Errorf("setting up the caches: %w", err)
	}
	cluster := kube.NewCluster(mgr, options.Scope)
	if options.Observer == nil {
		zeroCloudCalls()
		options.Observer = cloudMetrics{}
	}
	var fence func() error
	health := &cloudHealth{Observer: options.Observer, list: options.Cloud.List}
	if lock != nil {
		options.Observer, fence = health, lock.checkLeading
	}
	controllers := NewControllers(cluster, options, fence)
	if lock != nil {
		node := ownNode{name: options.OwnNode, mustAvoid: controllers.ExternalIP.LeaderMustAvoid, reach: health.probe}
		err = mgr.Add(&succession{lease: lock, checks: []healthCheck{health, node}, logger: mgr.GetLogger()})
	}
	return mgr, errors.Join(err, addControllers(mgr, cluster, options, controllers), addProbes(mgr))
}

// addInformers asks for the informers before any controller does, which keeps a standby's caches warm.
func addInformers(ctx context.Context, mgr manager.Manager, cloud provider.Provider) error {
	for _, kind := range []client.Object{
		&v1alpha1.ExternalIPPool{}, &v1alpha1.ExternalIPClaim{}, &v1alpha1.ExternalIPFirewall{}, &corev1.Namespace{},
	} {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return err
		}
	}
	return kube.AddIndexes(ctx, mgr.GetFieldIndexer(), cloud.InstanceID)
}

// Controllers are the parts that decide what happens to addresses and nodes. A plan runs them too.
type Controllers struct {
	Inventory  *inventory.Inventory
	Sweeper    *orphan.Sweeper
	ExternalIP *externalip.Reconciler
	Pool       *pool.Reconciler
	Node       *node.Reconciler
	Pod        *pod.Reconciler
	Firewall   *firewall.Reconciler
}

// NewControllers starts nothing. fence may be nil.
func NewControllers(cluster kube.Cluster, o Options, fence func() error) Controllers {
	view := inventory.New(o.Cloud, inventory.Options{
		ClusterID: o.ClusterID, Timing: o.Timing, Limits: o.Limits, Fence: fence, Observer: o.Observer,
		Expected: expectedInCloud(cluster, o.Cloud),
	})
	sweeper := &orphan.Sweeper{
		Cluster: cluster, Inventory: view, Timing: o.Timing, ClusterID: o.ClusterID,
		Namespace: o.Namespace, Policy: o.OrphanPolicy, Grace: o.OrphanGrace,
	}
	return Controllers{
		Inventory: view,
		Sweeper:   sweeper,
		Firewall:  &firewall.Reconciler{Cluster: cluster, Settings: o.Settings, Cloud: o.Cloud, Inventory: view},
		ExternalIP: &externalip.Reconciler{
			Cluster: cluster, Settings: o.Settings, Cloud: o.Cloud, Inventory: view, Namespace: o.Namespace,
		},
		Pool: &pool.Reconciler{
			Cluster: cluster, ClusterID: o.ClusterID, Timing: o.Timing, Cloud: o.Cloud, Inventory: view,
			ReleaseAfter: o.ReleaseAfter,
		},
		Pod: &pod.Reconciler{Cluster: cluster, Timing: o.Timing, Identify: o.Cloud.InstanceID},
		Node: &node.Reconciler{
			Cluster: cluster, ClusterID: o.ClusterID, Timing: o.Timing, Identify: o.Cloud.InstanceID,
			TaintKeys: o.TaintKeys, Inventory: view,
		},
	}
}

func addControllers(mgr manager.Manager, cluster kube.Cluster, o Options, controllers Controllers) error {
	reportMismatch(controllers.Inventory)
	monitor := &installation.Monitor{
		Cluster: cluster, Inventory: controllers.Inventory, Timing: o.Timing, Namespace: o.Namespace,
		ClusterID: o.ClusterID, AllowClusterIDChange: o.AllowClusterIDChange,
	}
	controllers.ExternalIP.ClusterIDChange = monitor.ClusterIDChange
	controllers.Firewall.ClusterIDChange = monitor.ClusterIDChange
	onLeader := func(start manager.RunnableFunc) error {
		return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			return start(log.IntoContext(ctx, mgr.GetLogger()))
		}))
	}
	return errors.Join(
		onLeader(cluster.Events.Start),
		onLeader(controllers.Inventory.Start),
		onLeader(controllers.Sweeper.Start),
		onLeader(monitor.Start),
		onLeader(controllers.Firewall.Start),
		controllers.Firewall.SetupWithManager(mgr),
		controllers.ExternalIP.SetupWithManager(mgr),
		controllers.Pool.SetupWithManager(mgr),
		controllers.Node.SetupWithManager(mgr),
		controllers.Pod.SetupWithManager(mgr),
		(&installation.PendingSpecs{Cluster: cluster, Timing: o.Timing}).SetupWithManager(mgr),
		(&service.Reconciler{
			Cluster: cluster, Timing: o.Timing, Namespace: o.Namespace, ProxyMode: o.ProxyMode,
		}).SetupWithManager(mgr),
		(&dns.Reconciler{
			Cluster: cluster, Settings: o.Settings, Inventory: controllers.Inventory, Namespace: o.Namespace,
			Resolver: o.Resolver,
		}).SetupWithManager(mgr),
	)
}

// addProbes leaves the cloud out of both: a restart mends no outage there.
func addProbes(mgr manager.Manager) error {
	const syncTimeout = 500 * time.Millisecond // A kubelet waits one second for the answer.
	cachesSynced := func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), syncTimeout)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the caches have not synced")
		}
		return nil
	}
	return errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", cachesSynced))
}
