package fault

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// crashPoint is a stop before or after the nth write to either side. The zero value never comes.
type crashPoint struct {
	write int64
	after bool
}

// trap counts writes, and kills the operator at a point.
type trap struct {
	writes atomic.Int64
	killed chan struct{}
	once   sync.Once
}

func (t *trap) disarm() { t.once.Do(func() {}) }

func arm(w *world.World, point crashPoint) *trap {
	t, operator := &trap{killed: make(chan struct{})}, w.Operator()
	kill := func() {
		t.once.Do(func() {
			operator.Kill()
			close(t.killed)
		})
	}
	onWrite := func(write bool) (then func()) {
		switch {
		case !write || t.writes.Add(1) != point.write:
		case point.after:
			return kill
		default:
			kill()
		}
		return nil
	}
	w.Inject(func(call cloudmodel.Call) cloudmodel.Fault { return cloudmodel.Fault{Then: onWrite(call.Write())} })
	w.InjectAPI(func(request world.Request) world.APIFault { return world.APIFault{Then: onWrite(request.Write())} })
	return t
}

// outcome sums up the end of a life without its generated ids.
func outcome(w *world.World) (lines []string) {
	allocations := w.Cloud.Calls(func(call cloudmodel.Call) bool { return call.Operation == "allocate" && call.Err == nil })
	for _, address := range w.Cloud.Addresses() {
		lines = append(lines, fmt.Sprintf("address on %q, origin %q, reclaim %q, %d tags",
			address.Instance, address.Tags[v1alpha1.TagOrigin], address.Tags[v1alpha1.TagReclaim], len(address.Tags)))
	}
	for _, ip := range w.IPs() {
		lines = append(lines, fmt.Sprintf("object %s on %q", ip.Status.State, ip.Status.InstanceID))
	}
	slices.Sort(lines)
	return append(lines, fmt.Sprint(len(allocations), " allocations"))
}

// tell runs a story with one crash, after which an operator with empty memory takes over.
func tell(w *world.World, s story, point crashPoint) (writes int64) {
	w.Strict = true
	w.Cloud.Tune(func(settings *cloudmodel.Settings) { settings.Lag = world.Quick.Poll })
	w.Start()
	s.given(w)
	t := arm(w, point)
	done, restarted := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(restarted)
		select {
		case <-t.killed:
			w.Start()
		case <-done:
		}
	}()
	defer func() {
		close(done)
		<-restarted
	}()
	s.when(w)
	w.AwaitRest()
	return t.writes.Load()
}

func TestEveryCrashPoint(t *testing.T) {
	type recording struct {
		story
		cloud   sim.Name
		writes  int64
		outcome []string
	}
	var recordings []*recording
	clean := newBatch(t)
	for _, cloud := range sim.Simulated {
		for _, s := range stories {
			r := &recording{story: s, cloud: cloud}
			recordings = append(recordings, r)
			clean.live(fmt.Sprintf("%s on %s", s.name, cloud), cloud, func(w *world.World) {
				r.writes, r.outcome = tell(w, s, crashPoint{}), outcome(w)
			})
		}
	}
	clean.wait()

	var points, crashes atomic.Int64
	crashed := newBatch(t)
	for _, r := range recordings {
		for n := range 2 * r.writes {
			point := crashPoint{write: n/2 + 1, after: n%2 == 1}
			crashed.live(fmt.Sprintf("%s on %s, stopped at %+v", r.name, r.cloud, point), r.cloud, func(w *world.World) {
				tell(w, r.story, point)
				w.Expect(outcome(w)).To(gomega.Equal(r.outcome))
				points.Add(1)
				crashes.Add(int64(len(w.Operators()) - 1))
			})
		}
	}
	crashed.wait()
	// Controllers race, so a repeat may make fewer writes than the recording and never reach its point.
	t.Logf("%d points in %d stories on each cloud; %d were reached", points.Load(), len(stories), crashes.Load())
}
