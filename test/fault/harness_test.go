// Package fault runs the real controllers and providers through crashes and faults, many worlds at a time on one
// API server. test/world checks the promises after every cloud write.
package fault

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// maxFailures ends a run that has shown enough.
const maxFailures = 5

var (
	worldsAtOnce = flag.Int("worlds", 16, "how many worlds run at once")

	onlyClouds = flag.String("clouds", "", "run only on these, such as gcp,gcp-opposite")

	control *cluster.Cluster
	worlds  atomic.Int64
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *onlyClouds != "" {
		sim.Simulated = slices.DeleteFunc(sim.Simulated, func(name sim.Name) bool {
			return !slices.Contains(strings.Split(*onlyClouds, ","), string(name))
		})
	}
	var err error
	if control, err = cluster.Start(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if err := control.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

// batch runs worlds side by side. They spend most of their time waiting.
type batch struct {
	errgroup.Group
	t        *testing.T
	failures atomic.Int64
}

func newBatch(t *testing.T) *batch {
	b := &batch{t: t}
	b.SetLimit(*worldsAtOnce)
	return b
}

// run starts a scenario in a world of its own.
func (b *batch) run(name string, on sim.Name, scenario func(*world.World)) {
	b.Go(func() error {
		b.runNow(name, on, scenario)
		return nil
	})
}

// runNow returns once the scenario has ended, and reports whether it passed. A failure prints its name and history.
func (b *batch) runNow(name string, on sim.Name, scenario func(*world.World)) bool {
	if b.failures.Load() >= maxFailures {
		return false
	}
	cloud, err := sim.New(on, world.Roomy)
	if err != nil {
		b.t.Error(err)
		return false
	}
	w := world.New(world.Catchable(), control, cloud, fmt.Sprint("w", worlds.Add(1)))
	w.Shared = true
	err = world.Catch(func() {
		defer w.Close()
		scenario(w)
		w.Expect(w.Broken()).To(gomega.BeEmpty())
	})
	if err != nil {
		b.failures.Add(1)
		b.t.Errorf("%s:\n%s\nhistory:\n%s", name, err, w.History())
	}
	return err == nil
}

func (b *batch) wait() {
	if err := b.Wait(); err != nil {
		b.t.Error(err)
	}
	if b.t.Failed() {
		b.t.FailNow()
	}
}
