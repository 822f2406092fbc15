package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/controllers/installation"
	"externalip.dev/operator/internal/kube"
)

const startupRequestTimeout = 5 * time.Second

// awaitAPIServer returns once the API server answers at all, or ctx ends. A process that exited instead would be
// restarted at ever longer intervals. Every other fault is left for the steps that follow, which explain it.
func awaitAPIServer(ctx context.Context, probeAddress string) error {
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil //nolint:nilerr // A bad flag is to be reported before a missing kubeconfig.
	}
	ask, err := newAPIServerCheck(ctx, restConfig)
	if err != nil {
		return err
	}
	stopServing, err := serveStartupProbes(ctx, probeAddress)
	if err != nil {
		return err
	}
	_, _ = kube.RetryWhileUnavailable(ctx, ask) // A refusal is an answer too.
	return stopServing()
}

// newAPIServerCheck asks for our own API group, since a server that is starting answers for others sooner.
func newAPIServerCheck(ctx context.Context, restConfig *rest.Config) (func() ([]byte, error), error) {
	restConfig.Timeout = startupRequestTimeout
	client, err := discovery.NewDiscoveryClientForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	return func() ([]byte, error) {
		return client.RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).MaxRetries(0).DoRaw(ctx)
	}, nil
}

// prepareCRDs brings the CRDs up to date, and then the pools that have waited for that, before any controller sees one.
func prepareCRDs(ctx context.Context, restConfig *rest.Config, manage bool, scope kube.Scope) error {
	wanted, err := manifest.CRDs()
	if err != nil {
		return err
	}
	scheme := kube.NewScheme()
	if err := apiextensionsv1.AddToScheme(scheme); err != nil {
		return err
	}
	live, err := client.New(restConfig, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	if manage {
		err = installation.ApplyCRDs(ctx, live, wanted)
	} else {
		err = installation.RequireCRDs(ctx, live, wanted)
	}
	if err != nil {
		return err
	}
	return installation.ApplyPendingSpecs(ctx, live, scope)
}

// serveStartupProbes answers that the process is live and not ready, until the manager can take the port over.
func serveStartupProbes(ctx context.Context, address string) (stop func() error, err error) {
	if address == "" || address == "0" {
		return func() error { return nil }, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--health-probe-bind-address: %w", err)
	}
	paths := http.NewServeMux()
	paths.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	paths.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "waiting for the API server", http.StatusInternalServerError)
	})
	server := &http.Server{Handler: paths, ReadHeaderTimeout: startupRequestTimeout}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	return func() error {
		closeErr := server.Close()
		if err := <-ended; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return closeErr
	}, nil
}
