package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/controllers/dns"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/controllers/service"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/internal/version"
	"externalip.dev/operator/pkg/provider"
)

// gcPercent is below Go's default of 100, because most of the heap is a cache that stays. With 30, the peak at 5,000
// nodes is above 170 MiB.
const gcPercent = 20

func run(ctx context.Context, flags *runFlags) error {
	if err := flags.validate(); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	logger := zap.New(zap.UseFlagOptions(&flags.logging))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	if err := awaitAPIServer(ctx, flags.probeAddress); err != nil || ctx.Err() != nil {
		return err
	}
	options, err := flags.options(ctx)
	if err != nil {
		return err
	}
	if options.OwnNode, err = flags.ownNode(options.Cloud); err != nil {
		return err
	}
	restConfig, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("cannot find the cluster, so set --kubeconfig: %w", err)
	}
	if err := prepareCRDs(ctx, restConfig, flags.manageCRDs, options.Scope); err != nil || ctx.Err() != nil {
		return err
	}
	mgr, err := app.New(ctx, restConfig, options)
	if err != nil {
		return err
	}
	quota := &metrics.Quota{Read: func(ctx context.Context) (int, int, error) {
		usage, err := options.Cloud.AddressQuota(ctx)
		return usage.Used, usage.Limit, err
	}}
	state := metrics.State{Cache: mgr.GetCache(), Scope: options.Scope, Quota: quota, Elected: mgr.Elected()}
	if err := ctrlmetrics.Registry.Register(state); err != nil {
		return err
	}
	logger.Info("Starting", "version", version.Version, "provider", flags.provider, "clusterID", options.ClusterID)
	err = mgr.Start(ctx)
	if errors.Is(err, app.ErrSteppedDown) {
		return nil
	}
	return err
}

func (f *runFlags) options(ctx context.Context) (options app.Options, err error) {
	options = app.Options{
		Namespace: f.ownNamespace(), Scope: kube.Scope(f.watchFilter), TaintKeys: f.taintKeys,
		LeaderElect:  f.leaderElect,
		OrphanPolicy: orphan.Policy(f.orphanPolicy), OrphanGrace: f.orphanGrace,
		Resolver: dns.NewResolver(f.dnsResolver),
		Manager: manager.Options{
			HealthProbeBindAddress: f.probeAddress,
			Metrics: metricsserver.Options{
				BindAddress: f.metricsAddress, SecureServing: f.metricsSecure, CertDir: f.metricsCerts,
			},
		},
	}
	if f.metricsSecure {
		options.Manager.Metrics.FilterProvider = metrics.Authorized
	}
	options.ProxyMode = service.ProxyMode(f.proxyMode)
	options.ReleaseAfter, options.AllowClusterIDChange = f.releaseAfter, f.allowClusterIDChange
	options.DefaultTags, options.Timing = f.defaultTags, timing.Default()
	options.Timing.Resync = f.resyncPeriod
	if options.Limits, err = f.limits(); err != nil {
		return options, err
	}
	if options.Manager.Cache, err = kube.CacheOptions(); err != nil {
		return options, err
	}
	if options.Cloud, options.ClusterID, err = f.connect(ctx); err != nil {
		return options, err
	}
	if err := options.Cloud.Validate(v1alpha1.AddressSpec{Tags: options.DefaultTags}); err != nil {
		return options, fmt.Errorf("--default-tags: %w", err)
	}
	return options, nil
}

// ownNode returns the node whose external IP this replica must not change, or "".
func (f *runFlags) ownNode(cloud provider.Provider) (string, error) {
	if cloud.Parts().EphemeralIPs == nil || f.cloudAPIPrivate {
		return "", nil
	}
	name := cmp.Or(f.nodeName, os.Getenv("NODE_NAME"))
	if inPod := os.Getenv("KUBERNETES_SERVICE_HOST") != ""; inPod && name == "" {
		return "", errors.New("the operator could cut off the node that it runs on: " +
			"set NODE_NAME from the pod's spec.nodeName, or --node-name, or --cloud-api-private")
	}
	return name, nil
}
