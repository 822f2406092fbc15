package fault

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

const (
	movesPerHistory = 20
	// maxLagPercent of the consistency window is the most that reads lag. The rest is for a call to reach the cloud.
	maxLagPercent = 90
)

var (
	histories = flag.Uint64("histories", 20, "how many histories to run on each cloud")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

// history is a seeded run of moves. The seed fixes the moves and the odds of each fault. How they interleave
// with the operator's work is up to the machine, so a failure prints what happened.
type history struct {
	*world.World
	*rand.Rand
	// resume ends the stalls of caches, and calls off the crashes that have not come.
	resume []func()
	// lag is the most that reads are behind, and limits are the rates that the operator is told to keep.
	lag    time.Duration
	limits map[provider.Operation]provider.Limit
	// podIPs are those that the CNI has assigned, by instance.
	podIPs map[string][]string
	// defaultReleaseAfter is the operator's flag.
	defaultReleaseAfter time.Duration
}

type move struct {
	name   string
	weight int
	play   func(*history)
}

func TestRandomHistories(t *testing.T) {
	var finished, writes, throttled atomic.Int64
	b := newBatch(t)
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		for _, cloud := range sim.Simulated {
			if !sim.InDefaultRun(cloud, fmt.Sprint(seed), gcpHistoriesOneIn) {
				continue
			}
			name := fmt.Sprintf("seed %d on %s (repeat it with -seed=%d -histories=1)", seed, cloud, seed)
			b.run(name, cloud, func(w *world.World) {
				(&history{World: w, Rand: rand.New(rand.NewPCG(seed, 0))}).run()
				finished.Add(1)
				writes.Add(int64(w.CloudWrites()))
				throttled.Add(int64(len(w.Cloud.Calls(wasThrottled))))
			})
		}
	}
	b.wait()
	t.Logf("%d histories of %d moves, with %d cloud writes and %d throttled calls",
		finished.Load(), movesPerHistory, writes.Load(), throttled.Load())
}

func wasThrottled(call cloudmodel.Call) bool { return errors.Is(call.Err, cloudmodel.ErrThrottled) }

func (h *history) configure(options *app.Options) {
	options.ReleaseAfter = h.defaultReleaseAfter
	options.Limits, options.Timing.Overdue = maps.Clone(h.limits), world.Quick.Lost
	options.Timing.Restore = 2 * world.Quick.Lost
	options.OrphanPolicy, options.OrphanGrace = orphan.Release, world.Quick.ConsistencyWindow
}

func (h *history) run() {
	h.setScene()
	withFirewalls := h.setFirewallScene()
	h.Start(h.configure)
	moves := slices.Concat(
		userMoves(), undoMoves(), podMoves(), claimMoves(), restoreMoves(), faultMoves(), withFirewalls, h.gcpMoves())
	for range movesPerHistory {
		h.play(h.draw(moves))
	}
	h.Logf("MOVE faults stop")
	h.heal()
	h.forgetRefusalsOfEndedInstances()
	h.AwaitRest()
}

func (h *history) play(next move) {
	h.Logf("MOVE %s", next.name)
	next.play(h)
	// The pause is part of the history: it decides how far the operator gets before the next move.
	short := 8 * world.Quick.Poll
	time.Sleep(h.upTo(oneOf(h, short, short, short+h.lag, world.Quick.Resync+h.lag)))
}

func (h *history) setScene() {
	if h.Cloud.EC2 != nil {
		h.podIPs = map[string][]string{}
		h.Cloud.EC2.RefusesTakenPrivateIP, h.Cloud.EC2.HidesAddressesInPrefixes = h.chance(50), h.chance(50)
		h.Cloud.EC2.DefaultVPC, h.Cloud.EC2.RepeatFails = h.chance(50), h.chance(50)
		h.Cloud.EC2.NamesInstanceOfBranch = h.chance(50)
	} else if h.Cloud.GCE != nil {
		h.launchSomePrivate()
	} else {
		quirks := &h.Cloud.Tencent.Quirks
		quirks.HidesAnycast = h.chance(50)
		quirks.TagsMustExist = h.chance(30)
		quirks.TokensOutliveAddresses = h.chance(50)
		quirks.NewestFirst = h.chance(50)
	}
	for range 2 {
		h.Cloud.Create(map[string]string{"use": "edge", world.ForeignTag: "theirs"})
	}
	if h.chance(3) {
		// Enough for a second page.
		for range 100 {
			h.Cloud.Create(nil)
		}
	}
	h.defaultReleaseAfter = oneOf(h, v1alpha1.DefaultReleaseAfter, v1alpha1.DefaultReleaseAfter, world.Quick.Resync, 0)
	h.setLag()
	h.setRateLimits()
	h.AddPool(h.Name("p0"), h.poolSpec())
	h.AddNode(h.Name("n0"), world.Asking(h.Name("p0")))
	h.AddNode(h.Name("n1"), world.Labels{"role": "edge"})
	h.AddIP(h.Name("x0"), v1alpha1.ExternalIPSpec{NodeName: h.Name("n1")})
}

func (h *history) setLag() {
	longest := world.Quick.ConsistencyWindow * maxLagPercent / 100
	h.lag = oneOf(h, h.upTo(longest/8), h.upTo(longest), longest)
	tagLag, erratic := h.upTo(h.lag/2+1), h.chance(50)
	if h.Cloud.Tencent == nil {
		tagLag = 0
	}
	h.Logf("reads lag by %s, of which %s is for tags only; erratic=%t", h.lag, tagLag, erratic)
	h.Cloud.Tune(func(s *cloudmodel.Settings) { s.Lag, s.TagLag, s.ErraticLag = h.lag-tagLag, tagLag, erratic })
}

// setRateLimits gives the cloud token buckets that a history's few calls can empty. In half of the histories the
// operator expects more than it gets, as it does when others use the account too.
func (h *history) setRateLimits() {
	perResync := func(burst int, calls float64) provider.Limit {
		return provider.Limit{Burst: burst, PerSecond: calls / world.Quick.Resync.Seconds()}
	}
	reads, writes := perResync(8, 60), perResync(oneOf(h, 1, 3), oneOf(h, 5.0, 20.0))
	excess := oneOf(h, 1, 4)
	h.Logf("the cloud allows reads at %+v and writes at %+v; the operator expects %d times that", reads, writes, excess)
	h.limits = map[provider.Operation]provider.Limit{}
	for _, operation := range provider.Operations() {
		limit := writes
		if operation == provider.OpRead || operation == provider.OpInstances || operation == provider.OpGroups {
			limit = reads
		}
		h.Throttle(cloudmodel.Operation(operation), limit)
		h.limits[operation] = provider.Limit{Burst: limit.Burst * excess, PerSecond: limit.PerSecond * float64(excess)}
	}
}

// draw picks a move by weight.
func (h *history) draw(moves []move) move {
	var weighted []move
	for _, m := range moves {
		weighted = append(weighted, slices.Repeat([]move{m}, m.weight)...)
	}
	return oneOf(h, weighted...)
}

func (h *history) heal() {
	h.Heal()
	h.InjectAPI(nil)
	for _, resume := range h.resume {
		resume()
	}
	h.resume = nil
	if h.Operator().Dead() {
		h.Start(h.configure)
	}
}

func (h *history) chance(percent int) bool { return h.IntN(100) < percent }

func (h *history) upTo(limit time.Duration) time.Duration {
	return time.Duration(h.Int64N(int64(limit)))
}

func oneOf[T any](h *history, values ...T) T { return values[h.IntN(len(values))] }

func (h *history) named(prefix string, count int) string {
	name := h.Name(fmt.Sprint(prefix, h.IntN(count)))
	h.Logf("     of %s", name)
	return name
}

func (h *history) node() string { return h.named("n", 4) }
func (h *history) ip() string   { return h.named("x", 3) }
func (h *history) pod() string  { return h.named("pod", 3) }
func (h *history) pool() string { return h.named("p", 2) }

// anyIP may also be a pool's member.
func (h *history) anyIP() string {
	if h.chance(30) {
		return h.named("p0-", 3)
	}
	return h.ip()
}

// address picks from those that play a part. It draws one number whatever exists, to keep the moves in step.
func (h *history) address() cloudmodel.Address {
	var addresses []cloudmodel.Address
	for _, address := range h.Cloud.Addresses() {
		if len(address.Tags) > 0 {
			addresses = append(addresses, address)
		}
	}
	draw := h.IntN(1 << 16)
	if len(addresses) == 0 {
		return cloudmodel.Address{IP: "203.0.113.7"}
	}
	return addresses[draw%len(addresses)]
}
