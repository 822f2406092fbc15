// Package integration runs the real controllers against a real API server, on the fake provider and on each real
// provider over its simulator.
package integration

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

type (
	ipSpec   = v1alpha1.ExternalIPSpec
	poolSpec = v1alpha1.ExternalIPPoolSpec
	tags     = map[string]string
)

var (
	control *cluster.Cluster
	// w is the world of the running spec.
	w *world.World
)

func TestIntegration(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Integration")
}

var _ = BeforeSuite(func() { control = startCluster() })

func startCluster() *cluster.Cluster {
	started, err := cluster.Start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(started.Stop)
	return started
}

func newWorld(on *cluster.Cluster, cloud *sim.Cloud, id string) *world.World {
	made := world.New(Default, on, cloud, id)
	DeferCleanup(func() {
		GinkgoWriter.Println(made.History())
		made.Close()
		Expect(made.Broken()).To(BeEmpty())
	})
	return made
}

// gcpSpecsOneIn of the specs for every cloud run on each setting of Google Cloud by default.
const gcpSpecsOneIn = 20

// on defines specs once for each cloud, and gives each a fresh world with no operator yet.
func on(clouds []sim.Name, text string, body func()) bool {
	shared := slices.Contains(clouds, sim.AWS)
	for _, name := range clouds {
		Describe(text+" on "+string(name), Label(string(name)), func() {
			BeforeEach(func() {
				if shared && !sim.InDefaultRun(name, CurrentSpecReport().LeafNodeText, gcpSpecsOneIn) {
					Skip("make test-gcp runs it")
				}
				cloud, err := sim.New(name, world.Roomy)
				Expect(err).NotTo(HaveOccurred())
				w = newWorld(control, cloud, "blue")
			})
			body()
		})
	}
	return true
}

var (
	everyCloud = []sim.Name{sim.Fake, sim.AWS, sim.Tencent, sim.GCP, sim.GCPOpposite}
	// withGroups have security groups.
	withGroups = []sim.Name{sim.AWS, sim.Tencent}
	onlyGCP    = []sim.Name{sim.GCP, sim.GCPOpposite}
	// theFake serves the specs in which the cloud plays no part.
	theFake = []sim.Name{sim.Fake}
)

func duration(d time.Duration) *v1alpha1.Duration {
	return &v1alpha1.Duration{Duration: metav1.Duration{Duration: d}}
}

func selecting(labels world.Labels) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: labels}
}

func adopting(address string) *v1alpha1.ExistingAddress {
	return &v1alpha1.ExistingAddress{Address: v1alpha1.AddressRef(address)}
}

func policy(reclaim v1alpha1.ReclaimPolicy) v1alpha1.AddressSpec {
	return v1alpha1.AddressSpec{ReclaimPolicy: reclaim}
}

func moveTo(node string) func(*v1alpha1.ExternalIP) {
	return func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName = node }
}

// example reads a manifest that the manual shows.
func example(name string) string { return w.Read("docs", "examples", name) }

// awaitResyncs waits until the operator has seen the cloud anew that many times.
func awaitResyncs(count int64) {
	operator := w.Operator()
	due := operator.Listings() + count
	w.Await(func(g Gomega) { g.Expect(operator.Listings()).To(BeNumerically(">=", due)) })
}
