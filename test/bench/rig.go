package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

type rig struct {
	*world.World
	processes []*cluster.Process
}

func (r *rig) close() {
	for _, process := range r.processes {
		process.End(syscall.SIGTERM)
	}
	r.ClosePorts()
	r.Must(r.Stop())
}

func (r *rig) spawn(caller string, args ...string) *cluster.Process {
	process, err := r.Spawn(cluster.Root("bin", "externalip-operator"), append(r.OperatorArgs(caller), args...))
	r.Must(err)
	r.processes = append(r.processes, process)
	return process
}

// begin starts an operator, and returns once its pool has that many free members.
func (r *rig) begin(spec v1alpha1.ExternalIPPoolSpec) *cluster.Process {
	r.AddPool("default", spec)
	operator := r.spawn("operator")
	r.AwaitPool("default", v1alpha1.ReasonServed)
	r.Await(func(g gomega.Gomega) { g.Expect(r.Pool("default").Status.Free).To(gomega.Equal(spec.SpareAddresses)) })
	return operator
}

func inParallel(count int, do func(n int)) {
	var group errgroup.Group
	const workers = 16
	group.SetLimit(workers)
	for n := range count {
		group.Go(func() error {
			do(n)
			return nil
		})
	}
	_ = group.Wait() // do fails by panicking.
}

// timeUntilServed runs act, and returns how long it is until that many more nodes have an address's label.
func (r *rig) timeUntilServed(count int, act func()) time.Duration {
	ctx, cancel := context.WithTimeout(r.Ctx, patience)
	defer cancel()
	client, err := metadata.NewForConfig(r.Config)
	r.Must(err)
	nodes := client.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
	current, err := nodes.List(ctx, metav1.ListOptions{Limit: 1})
	r.Must(err)
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, current.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = v1alpha1.LabelAddress
			return nodes.Watch(ctx, options)
		},
	})
	r.Must(err)
	defer changes.Stop()

	began, served := time.Now(), sets.New[string]()
	act()
	for served.Len() < count {
		change, open := <-changes.ResultChan()
		r.Expect(open).To(gomega.BeTrue(), "only %d of %d nodes were served", served.Len(), count)
		if node, ok := change.Object.(metav1.Object); ok && change.Type == watch.Added {
			served.Insert(node.GetName())
		}
	}
	return time.Since(began)
}

// register adds nodes that ask the pool for an address.
func (r *rig) register(prefix string, count int) {
	inParallel(count, func(n int) {
		r.AddNode(fmt.Sprint(prefix, n), world.Asking("default"), world.Taint(v1alpha1.TaintNotReady))
	})
}

// arrive registers nodes at once, and returns how long they take and the calls that are made meanwhile.
func (r *rig) arrive(prefix string, count int) (time.Duration, []cloudmodel.Call) {
	began := time.Now()
	took := r.timeUntilServed(count, func() { r.register(prefix, count) })
	return took, r.callsSince(began)
}

func (r *rig) callsSince(since time.Time) []cloudmodel.Call {
	return r.Cloud.Calls(func(call cloudmodel.Call) bool { return call.At.After(since) })
}

func (r *rig) proc(process *cluster.Process, file string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", process.Process.Pid, file))
	r.Must(err)
	return string(text)
}

// peakMiB includes the pages of the binary itself.
func (r *rig) peakMiB(process *cluster.Process) float64 {
	return r.sum(r.proc(process, "status"), `VmHWM:\s*(\d+)`, nil) / 1024
}

func (r *rig) cpu(process *cluster.Process) time.Duration {
	const tick = 10 * time.Millisecond
	_, afterName, _ := strings.Cut(r.proc(process, "stat"), ") ")
	fields := strings.Fields(afterName)
	const userTime, systemTime = 11, 12
	return time.Duration(r.sum(fields[userTime]+" "+fields[systemTime], `(\d+)`, nil)) * tick
}

// sum adds up the numbers that a pattern captures, in the matches that keep passes.
func (r *rig) sum(text, pattern string, keep func(match string) bool) (total float64) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		if keep == nil || keep(match[0]) {
			value, err := strconv.ParseFloat(match[1], 64)
			r.Must(err)
			total += value
		}
	}
	return total
}
