// Package world is a cluster and a cloud as a user sees them, with the operator running between the two.
// Every write that the operator makes is checked against the promises.
package world

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/onsi/gomega"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/sim/iam"
)

// Patience is how long a condition is waited for. Only a failing test uses it up.
const Patience = 60 * time.Second

// Quick keeps the order of the real intervals, at a small fraction of their length. Were the resync shorter than
// the others, it would hide a missed wake-up. Fresh must leave a busy machine time for a read and a write.
var Quick = timing.Timing{
	Poll:              20 * time.Millisecond,
	Retry:             30 * time.Millisecond,
	Fresh:             400 * time.Millisecond,
	Wobble:            500 * time.Millisecond,
	ConsistencyWindow: 700 * time.Millisecond,
	LateCall:          700 * time.Millisecond,
	LockTimeout:       700 * time.Millisecond,
	SlowRetry:         700 * time.Millisecond,
	DNS:               700 * time.Millisecond,
	ProbeGrace:        700 * time.Millisecond,
	Resync:            900 * time.Millisecond,
	Outcome:           900 * time.Millisecond,
	Lost:              1100 * time.Millisecond,
	Restore:           20 * time.Second,
	Overdue:           30 * time.Second, // A busy machine must not pass for a cloud that hangs.
}

// Roomy are cloud settings that get in no test's way.
var Roomy = cloudmodel.Settings{Quota: 10000, Settle: 10 * time.Millisecond}

// World belongs to one test. Its methods fail through the Gomega that it was made with.
type World struct {
	gomega.Gomega
	*cluster.Cluster
	Cloud *sim.Cloud
	Ctx   context.Context
	// ID is the cluster id.
	ID string
	// Shared means that other worlds use the API server at the same time. This one's objects then carry its id
	// in their names and in a label, and its operators see no others.
	Shared bool
	// Strict means that no outside change races a write, so the documented gap excuses nothing.
	Strict bool

	mu          sync.Mutex
	began       time.Time
	history     []string
	broken      []string
	operators   []*Operator
	ports       []*Port
	ledger      ledger
	roles       []*iam.Role
	cloudFaults func(cloudmodel.Call) cloudmodel.Fault
	apiFaults   func(Request) APIFault
	buckets     map[cloudmodel.Operation]*rate.Limiter
}

// New returns a world with no operator yet.
func New(g gomega.Gomega, control *cluster.Cluster, cloud *sim.Cloud, id string) *World {
	w := &World{
		Gomega:  g,
		Cluster: control,
		Cloud:   cloud,
		Ctx:     context.Background(),
		ID:      id,
		began:   time.Now(),
		ledger:  newLedger(),
	}
	cloud.Observe(w.observeCloud)
	cloud.ObserveEphemeral(w.observeEphemeral)
	cloud.ObserveGroups(w.observeGroups)
	cloud.Intercept(w.interceptCloud)
	return w
}

// Name returns the name that an object must have in this world.
func (w *World) Name(short string) string {
	if w.Shared {
		return w.ID + "-" + short
	}
	return short
}

// mine selects the objects of this world.
func (w *World) mine() client.MatchingLabels {
	if w.Shared {
		return client.MatchingLabels{v1alpha1.LabelWatchFilter: w.ID}
	}
	return client.MatchingLabels{}
}

// Logf adds a line to the history.
func (w *World) Logf(format string, args ...any) {
	line := fmt.Sprintf("%7.3fs %s", time.Since(w.began).Seconds(), fmt.Sprintf(format, args...))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history = append(w.history, line)
}

// History tells what has happened so far.
func (w *World) History() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.history, "\n")
}

// Must fails on an error.
func (w *World) Must(err error) { w.ExpectWithOffset(1, err).NotTo(gomega.HaveOccurred()) }

// Await waits until check stops failing. A broken promise ends the wait.
func (w *World) Await(check func(gomega.Gomega)) {
	interval := 25 * time.Millisecond
	if w.Shared {
		interval = 200 * time.Millisecond // Many worlds polling would be most of the API server's load.
	}
	w.EventuallyWithOffset(1, func(g gomega.Gomega) {
		if broken := w.Broken(); len(broken) > 0 {
			gomega.StopTrying("promises are broken:\n" + strings.Join(broken, "\n")).Now()
		}
		check(g)
	}).WithContext(w.Ctx).WithTimeout(Patience).WithPolling(interval).Should(gomega.Succeed())
	jitter()
}

// Close stops the operators and removes this world's objects.
func (w *World) Close() {
	for _, operator := range w.Operators() {
		operator.Kill()
		<-operator.stopped
	}
	w.ClosePorts()
	w.Cloud.Close()
	w.Forget()
	w.removeServices()
	w.Must(w.Client.DeleteAllOf(w.Ctx, &corev1.Node{}, w.mine()))
	var pods corev1.PodList
	w.Must(w.Client.List(w.Ctx, &pods, w.mine()))
	for i := range pods.Items {
		w.Must(client.IgnoreNotFound(w.Client.Delete(w.Ctx, &pods.Items[i], client.GracePeriodSeconds(0))))
	}
	for _, name := range []string{report.Name, report.InstallationName} {
		configMap := &corev1.ConfigMap{}
		configMap.Namespace, configMap.Name = Namespace, w.scope().Name(name)
		w.Must(client.IgnoreNotFound(w.Client.Delete(w.Ctx, configMap)))
	}
}
