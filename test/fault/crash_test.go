package fault

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

const (
	// triesPerPoint bounds the repeats of a point. Controllers race, so a run may make fewer writes than the last.
	triesPerPoint = 3
	// minReachedPercent of the points must end in a crash.
	minReachedPercent = 95
)

var onlyStory = flag.String("story", "", "crash only the stories whose names contain this")

// crashPoint is a stop before or after the nth write to either side. The zero value never comes.
type crashPoint struct {
	write int64
	after bool
	// inCloud counts only the writes to the cloud.
	inCloud bool
}

// scheduledCrash counts writes, and kills the operator at a point.
type scheduledCrash struct {
	writes atomic.Int64
	killed chan struct{}
	once   sync.Once
}

func (c *scheduledCrash) cancel() { c.once.Do(func() {}) }

func scheduleCrash(w *world.World, point crashPoint) *scheduledCrash {
	crash, operator := &scheduledCrash{killed: make(chan struct{})}, w.Operator()
	kill := func() {
		crash.once.Do(func() {
			operator.Kill()
			close(crash.killed)
		})
	}
	onCall := func(isWrite bool) (then func()) {
		if !isWrite {
			return nil
		}
		count := crash.writes.Add(1)
		if count != point.write {
			return nil
		}
		if point.after {
			return kill
		}
		kill()
		return nil
	}
	w.Inject(func(call cloudmodel.Call) cloudmodel.Fault { return cloudmodel.Fault{Then: onCall(call.Write())} })
	w.InjectAPI(func(request world.Request) world.APIFault {
		return world.APIFault{Then: onCall(request.Write() && !point.inCloud)}
	})
	return crash
}

// outcome sums up the end of a story without its generated ids.
func outcome(w *world.World) (lines []string) {
	allocations := w.Cloud.Calls(func(call cloudmodel.Call) bool {
		return call.Operation == cloudmodel.OpAllocate && call.Err == nil
	})
	for _, address := range w.Cloud.Addresses() {
		lines = append(lines, fmt.Sprintf("address on %q, origin %q, reclaim %q, %d tags",
			address.Instance, address.Tags[v1alpha1.TagOrigin], address.Tags[v1alpha1.TagReclaim], len(address.Tags)))
	}
	for _, ip := range w.IPs() {
		lines = append(lines, fmt.Sprintf("object %s on %q", ip.Status.State, ip.Status.InstanceID))
	}
	for _, node := range w.Nodes() {
		instance := world.InstanceOf(&node)
		lines = append(lines, fmt.Sprintf("%s has the ephemeral tier %q", instance, w.Ephemeral(instance).Tier))
	}
	lines = append(lines, firewallOutcome(w)...)
	slices.Sort(lines)
	return append(lines, fmt.Sprint(len(allocations), " allocations"))
}

// runStory runs a story with one crash, after which an operator with empty memory takes over.
func runStory(w *world.World, s story, point crashPoint) (writes int64) {
	w.Strict = true
	w.Cloud.Tune(func(settings *cloudmodel.Settings) { settings.Lag = world.Quick.Poll })
	w.Start()
	s.given(w)
	crash := scheduleCrash(w, point)
	done, restarted := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(restarted)
		select {
		case <-crash.killed:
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
	return crash.writes.Load()
}

// recording is how a story goes with no crash.
type recording struct {
	story
	cloud   sim.Name
	writes  int64
	outcome []string
}

func recordStories(t *testing.T) (recordings []*recording) {
	b := newBatch(t)
	for _, cloud := range sim.Simulated {
		for _, s := range slices.Concat(stories, storiesOnlyOn[cloud]) {
			if !strings.Contains(s.name, *onlyStory) {
				continue
			}
			r := &recording{story: s, cloud: cloud}
			recordings = append(recordings, r)
			b.run(fmt.Sprintf("%s on %s", s.name, cloud), cloud, func(w *world.World) {
				r.writes = runStory(w, s, crashPoint{})
				r.outcome = outcome(w)
				w.Expect(r.writes).To(gomega.BeNumerically(">", 0), "the writes of the story")
			})
		}
	}
	b.wait()
	// A rare race adds writes that other runs never reach, so the shorter of two runs counts.
	for _, r := range recordings {
		b.run(fmt.Sprintf("%s on %s again", r.name, r.cloud), r.cloud, func(w *world.World) {
			r.writes = min(r.writes, runStory(w, r.story, crashPoint{}))
		})
	}
	b.wait()
	return recordings
}

// crashAt repeats a story until the operator crashes at a point, and reports whether it did.
func (r *recording) crashAt(b *batch, point crashPoint) (crashed bool) {
	name := fmt.Sprintf("%s on %s, stopped at %+v", r.name, r.cloud, point)
	for range triesPerPoint {
		passed := b.runNow(name, r.cloud, func(w *world.World) {
			writes := runStory(w, r.story, point)
			w.Expect(outcome(w)).To(gomega.Equal(r.outcome))
			crashed = w.Operators()[0].Dead()
			if crashed {
				w.Expect(w.Operators()).To(gomega.HaveLen(2), "the operator that crashed, and the next")
			} else {
				w.Expect(writes).To(gomega.BeNumerically("<", point.write), "the writes of a run with no crash")
			}
		})
		if crashed || !passed {
			return crashed
		}
	}
	b.t.Logf("skipped %s: %d runs all made fewer writes", name, triesPerPoint)
	return false
}

var pointsOneIn = flag.Int64("points-one-in", 1, "try only every Nth crash point")

func TestEveryCrashPoint(t *testing.T) {
	var points, seen int64
	var reached atomic.Int64
	b := newBatch(t)
	for _, r := range recordStories(t) {
		for write := int64(1); write <= r.writes; write++ {
			for _, point := range []crashPoint{{write: write}, {write: write, after: true}} {
				if !sim.InDefaultRun(r.cloud, fmt.Sprint(r.name, point), gcpPointsOneIn) {
					continue
				}
				if seen++; seen%*pointsOneIn != 0 {
					continue
				}
				points++
				b.Go(func() error {
					if r.crashAt(b, point) {
						reached.Add(1)
					}
					return nil
				})
			}
		}
	}
	b.wait()
	t.Logf("%d of %d points in %d stories on each cloud were reached", reached.Load(), points, len(stories))
	if 100*reached.Load() < minReachedPercent*points {
		t.Errorf("the operator crashed at fewer than %d%% of the points", minReachedPercent)
	}
}
