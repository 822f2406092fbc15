package fault

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

const movesPerHistory = 20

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
}

type move struct {
	name   string
	weight int
	play   func(*history)
}

func TestRandomHistories(t *testing.T) {
	var finished, writes atomic.Int64
	b := newBatch(t)
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		for _, cloud := range sim.Simulated {
			b.live(fmt.Sprintf("seed %d on %s (repeat it with -seed=%d -histories=1)", seed, cloud, seed), cloud, func(w *world.World) {
				(&history{World: w, Rand: rand.New(rand.NewPCG(seed, 0))}).run()
				finished.Add(1)
				writes.Add(int64(w.CloudWrites()))
			})
		}
	}
	b.wait()
	t.Logf("%d histories of %d moves, with %d cloud writes", finished.Load(), movesPerHistory, writes.Load())
}

func sweeping(options *app.Options) {
	options.OrphanPolicy, options.OrphanGrace = orphan.Release, world.Quick.ConsistencyWindow
}

func (h *history) run() {
	h.setScene()
	h.Start(sweeping)
	moves, total := append(userMoves(), faultMoves()...), 0
	for _, m := range moves {
		total += m.weight
	}
	for range movesPerHistory {
		ticket := h.IntN(total)
		for _, m := range moves {
			if ticket -= m.weight; ticket < 0 {
				h.Logf("MOVE %s", m.name)
				m.play(h)
				break
			}
		}
		// The pause is part of the history: it decides how far the operator gets before the next move.
		time.Sleep(h.upTo(8 * world.Quick.Poll))
	}
	h.Logf("MOVE faults stop")
	h.heal()
	h.AwaitRest()
}

func (h *history) setScene() {
	if h.Cloud.EC2 != nil {
		h.Cloud.EC2.DefaultVPC, h.Cloud.EC2.RepeatFails = h.chance(50), h.chance(50)
	} else {
		quirks := &h.Cloud.Tencent.Quirks
		quirks.HidesAnycast, quirks.TagsMustExist, quirks.TokensOutliveAddresses, quirks.NewestFirst = h.chance(50), h.chance(30), h.chance(50), h.chance(50)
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
	lag, tagLag, erratic := h.upTo(world.Quick.ConsistencyWindow/8), h.upTo(world.Quick.ConsistencyWindow/16), h.chance(50)
	h.Cloud.Tune(func(s *cloudmodel.Settings) {
		if s.Lag, s.ErraticLag = lag, erratic; h.Cloud.Tencent != nil {
			s.TagLag = tagLag
		}
	})
	h.AddPool(h.Name("p0"), h.poolSpec())
	h.AddNode(h.Name("n0"), world.Asking(h.Name("p0")))
	h.AddNode(h.Name("n1"), world.Labels{"role": "edge"})
	h.AddIP(h.Name("x0"), v1alpha1.ExternalIPSpec{NodeName: h.Name("n1")})
}

func (h *history) heal() {
	h.Heal()
	h.InjectAPI(nil)
	for _, resume := range h.resume {
		resume()
	}
	if h.resume = nil; h.Operator().Dead() {
		h.Start(sweeping)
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
