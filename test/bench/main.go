// Command bench measures the real binary, with default flags, against a real API server and the simulators at
// the documented rates. It prints each figure beside its target, and fails if one misses that. It reads
// /proc, so it needs Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"runtime"
	"strings"
	"time"

	"github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

const (
	readLatency  = 100 * time.Millisecond
	writeLatency = 300 * time.Millisecond
	settle       = time.Second
	patience     = 20 * time.Minute
	quota        = 10000
)

var rows = []struct {
	name    string
	cloud   sim.Name
	measure func(*rig)
}{
	{"100 new nodes, AWS", sim.AWS, newNodesOnAWS},
	{"100 new nodes, Tencent", sim.Tencent, newNodesOnTencent},
	{"One new node, Google Cloud", sim.GCP, newNodeOnGCP},
	{"100 new nodes, Google Cloud", sim.GCP, newNodesOnGCP},
	{"100 new replicas, AWS", sim.AWS, newReplicas},
	{"100 pods on 10 nodes, AWS", sim.AWS, podAddresses},
	{"100 new nodes and a firewall, AWS", sim.AWS, behindFirewall(limitOnAWS)},
	{"100 new nodes and a firewall, Tencent", sim.Tencent, behindFirewall(limitOnTencent)},
	{"A firewall with 30 ports follows a move, Google Cloud", sim.GCP, manyPortsFollow},
	{"The cost of 100 Services", sim.AWS, flatCost(100, newServices)},
	{"The cost of 300 floating addresses", sim.AWS, flatCost(manyFloating, newFloating)},
	{"The cost of 200 floating addresses that find no node", sim.AWS, flatCost(200, blockedFloating)},
	{"The cost of 200 floating addresses whose nodes come one by one", sim.AWS, flatCost(200, arrivingNodes)},
	{"The cost of 200 claims that name a pod", sim.AWS, flatCost(200, namingClaims)},
	{"The cost of 200 names that are withdrawn", sim.AWS, flatCost(200, withdrawnNames)},
	{"The cost of 100 firewalls", sim.AWS, flatCost(100, ownFirewalls)},
	{"The cost of 200 addresses that are released at once", sim.AWS, flatCost(200, releasedAtOnce)},
	{"57 nodes wait for the quota, Google Cloud", sim.GCP, fullQuota},
	{"20 addresses rotate, Tencent", sim.Tencent, rotation},
	{"A failover beside 20 flapping Services", sim.AWS, beside(flappingServices)},
	{"A failover beside 25 new claims a second", sim.AWS, beside(churningClaims)},
	{"A failover beside 250 claims whose members are refused", sim.AWS, beside(refusedClaims)},
	{"A failover beside 25,000 endpoints", sim.AWS, beside(hugeService)},
	{"40 nodes on free members", sim.AWS, freeMembers},
	{"One node, one failover", sim.AWS, quietLatency},
	{"Probes: a silent holder", sim.AWS, silentHolder},
	{"Probes: the leader was on the silent holder", sim.AWS, leaderOnSilentHolder},
	{"Probes: 1,000 addresses at rest", sim.AWS, probeCost},
	{"60 nodes and a move after throttling", sim.AWS, afterThrottling},
	{"300 floating addresses, failing over at once", sim.AWS, massFailover},
	{"100 marks come due, AWS", sim.AWS, marksComeDue(releaseLimitOnAWS)},
	{"100 marks come due, Tencent", sim.Tencent, marksComeDue(releaseLimitOnTencent)},
	{"A plan for many addresses", sim.AWS, planCost},
	{"A node replaced just after its binding", sim.AWS, replacedNode},
	{"Leader stopped by SIGTERM", sim.AWS, handover},
	{"The API server returns after a minute", sim.AWS, apiServerReturns},
	{"Restart and rest, 1,000 nodes", sim.AWS, restart},
	{"5,000 nodes, 50,000 pods", sim.AWS, scale},
}

func main() {
	only := flag.String("only", "", "run the rows whose names contain this")
	soakFor := flag.Duration("soak", 0, "run a soak of this length in place of the rows")
	flag.Parse()
	fmt.Printf("%d cores, %s/%s; reads take %s and writes %s\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, readLatency, writeLatency)
	if *soakFor > 0 {
		fmt.Printf("\nClaims, Services, probes and firewalls come and go\n")
		withRig(sim.AWS, soak(*soakFor))
	}
	for _, row := range rows {
		if *soakFor == 0 && strings.Contains(row.name, *only) {
			fmt.Printf("\n%s\n", row.name)
			withRig(row.cloud, row.measure)
		}
	}
	if figures == 0 {
		log.Fatalf("No row's name contains %q", *only)
	}
	if misses > 0 {
		log.Fatalf("%d of %d figures missed their targets", misses, figures)
	}
}

// withRig gives a measurement a cluster and a cloud of its own.
func withRig(name sim.Name, measure func(*rig)) {
	g := gomega.NewGomega(func(message string, _ ...int) { log.Panic(message) })
	cloud, err := sim.New(name, cloudmodel.Settings{
		Quota: quota, Throttle: true, ReadLatency: readLatency, WriteLatency: writeLatency, Settle: settle,
	})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	defer cloud.Close()
	control, err := cluster.Start()
	g.Expect(err).NotTo(gomega.HaveOccurred())
	r := &rig{World: world.New(g, control, cloud, "bench")}
	defer r.close()
	measure(r)
}

// figures counts those that were printed, and misses those beyond their targets.
var figures, misses int

// figure prints a measurement, and whether it is within its target.
func figure(what string, value, target float64, unit, note string) {
	verdict := "ok"
	figures++
	if value > target {
		misses++
		verdict = "MISSED"
	}
	fmt.Printf("  %-34s %8.2f %-4s target %7.2f  %-6s %s\n", what, value, unit, target, verdict, note)
}
