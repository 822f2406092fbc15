package world

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/controllers/dns"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/controllers/service"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/provider"
)

// Namespace is the operator's own, and that of pods.
const Namespace = "default"

// NoResolver is a loopback port on which nothing answers.
const NoResolver = "127.0.0.1:9"

func init() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
}

// Operator is one run of the operator, in this process, with the real controllers and the real provider.
type Operator struct {
	Options app.Options
	Manager manager.Manager
	*tap

	world   *World
	caller  string
	dead    atomic.Bool
	cancel  context.CancelFunc
	stopped chan struct{}
	// listings counts complete ones.
	listings atomic.Int64
}

// Option changes how an operator runs.
type Option func(*app.Options)

// NoResync leaves the operator with only its first listing, so that whatever happens was caused by an event.
func NoResync(options *app.Options) { options.Timing.Resync = time.Hour }

// ReleasingAtOnce is --release-after=0s.
func ReleasingAtOnce(options *app.Options) { options.ReleaseAfter = 0 }

func (w *World) scope() kube.Scope { return kube.Scope(w.mine()[v1alpha1.LabelWatchFilter]) }

// OperatorArgs are the flags that point the real binary at this world, and at nothing else.
func (w *World) OperatorArgs(caller string) []string {
	return append(w.Cloud.ProjectArgs(),
		"--provider="+string(w.Cloud.Name),
		"--region="+w.Cloud.Style.Region,
		"--cloud-endpoint="+w.Cloud.Endpoint(caller),
		"--cluster-id="+w.ID,
		"--leader-elect",
		"--namespace="+Namespace,
		"--health-probe-bind-address=0",
		"--dns-resolver="+NoResolver,
	)
}

// Start starts an operator with empty memory.
func (w *World) Start(options ...Option) *Operator {
	w.mu.Lock()
	o := &Operator{world: w, caller: fmt.Sprintf("%s#%d", w.ID, len(w.operators)+1), stopped: make(chan struct{})}
	w.mu.Unlock()
	o.tap = newTap(o)
	o.Options = o.defaults()
	for _, option := range options {
		option(&o.Options)
	}
	w.Grant(o.caller, o.Options.ClusterID)

	ctx, cancel := context.WithCancel(w.Ctx)
	restConfig := rest.CopyConfig(w.Config)
	restConfig.Wrap(o.wrap)
	var err error
	o.cancel = cancel
	o.Manager, err = app.New(ctx, restConfig, o.Options)
	w.Must(err)

	w.mu.Lock()
	w.operators = append(w.operators, o)
	w.mu.Unlock()
	w.Logf("%s starts", o.caller)
	go func() {
		defer close(o.stopped)
		if err := o.Manager.Start(ctx); err != nil && !o.dead.Load() {
			w.Logf("%s ends: %v", o.caller, err)
		}
	}()
	return o
}

func (o *Operator) defaults() app.Options {
	w := o.world
	cloud, err := w.Cloud.Provider(w.Ctx, o.caller)
	w.Must(err)
	options := app.Options{
		Cloud:     cloud,
		Observer:  listingCounter{&o.listings},
		Limits:    map[provider.Operation]provider.Limit{},
		Namespace: Namespace,
		Scope:     w.scope(),
		TaintKeys: []string{
			v1alpha1.TaintNotReady,
			v1alpha1.TaintAutoscalerStartup,
		},
		OrphanPolicy: orphan.Report,
		OrphanGrace:  time.Hour,
		Resolver:     dns.NewResolver(NoResolver),
		Manager: manager.Options{
			Metrics:        metricsserver.Options{BindAddress: "0"},
			Controller:     config.Controller{SkipNameValidation: new(true)},
			MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return w.Mapper(), nil },
			Logger:         funcr.New(o.log, funcr.Options{}),
		},
	}
	options.ClusterID, options.Timing, options.ReleaseAfter = w.ID, Quick, v1alpha1.DefaultReleaseAfter
	if w.Shared { // No world may install the DaemonSet that shows the mode.
		options.ProxyMode = service.ProxyModeIPTables
	}
	for _, operation := range provider.Operations() {
		options.Limits[operation] = provider.Limit{Burst: 1000, PerSecond: 1000}
	}
	options.Manager.Cache, err = kube.CacheOptions()
	w.Must(err)
	return options
}

// log keeps the lines that say what went wrong.
func (o *Operator) log(_, line string) {
	if !o.dead.Load() && logOfInterest.MatchString(line) {
		o.world.Logf("%s logs %s", o.caller, logNoise.ReplaceAllString(line, ""))
	}
}

var logOfInterest = regexp.MustCompile(`"error"=|"cause"=|"Orphan"`)

var logNoise = regexp.MustCompile(` ?"(level|reconcileID|controller|namespace)"=("[^"]*"|\d+)`)

// Kill stops the operator as SIGKILL would: nothing that it has not yet sent gets out.
func (o *Operator) Kill() {
	if !o.dead.Swap(true) {
		o.world.Logf("%s is killed", o.caller)
	}
	o.cancel()
}

// Dead reports whether the operator has been killed.
func (o *Operator) Dead() bool { return o.dead.Load() }

// Listings counts the complete listings that the operator has made.
func (o *Operator) Listings() int64 { return o.listings.Load() }

// Operators returns every operator started so far.
func (w *World) Operators() []*Operator {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.operators)
}

// Operator returns the latest.
func (w *World) Operator() *Operator { return w.Operators()[len(w.Operators())-1] }

// Restart kills the latest operator and starts another.
func (w *World) Restart(options ...Option) *Operator {
	w.Operator().Kill()
	return w.Start(options...)
}

// listingCounter observes an operator's inventory.
type listingCounter struct{ listings *atomic.Int64 }

func (listingCounter) CallEnded(provider.Operation, time.Duration, error) {}
func (listingCounter) RateChanged(provider.Operation, float64)            {}
func (c listingCounter) Listed()                                          { c.listings.Add(1) }
