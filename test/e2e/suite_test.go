// Package e2e uses the product as it is shipped: Helm, kubectl and the real binaries, against a real API server
// and the simulators.
package e2e

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

const (
	release   = "externalip-operator"
	namespace = "externalip-system"
)

var (
	chart          = cluster.Root("charts", "externalip-operator")
	operatorBinary = cluster.Root("bin", "externalip-operator")

	// w is the world of the running spec.
	w *world.World
)

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "End to end")
}

var _ = SynchronizedBeforeSuite(func() {
	Expect(cluster.Build(context.Background())).To(Succeed())
}, func() {
	sim.Isolate()
	dirs := []string{
		cluster.Root("bin"), os.Getenv("KUBEBUILDER_ASSETS"), cluster.Root(".tools", "bin"), os.Getenv("PATH"),
	}
	GinkgoT().Setenv("PATH", strings.ReplaceAll(strings.Join(dirs, ":"), "::", ":"))
})

// begin gives a spec a cluster and a cloud of its own.
func begin(name sim.Name, start func() (*cluster.Cluster, error)) {
	control, err := start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(control.Stop)
	cloud, err := sim.New(name, world.Roomy)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cloud.Close)
	w = world.New(Default, control, cloud, "blue")
}

// run runs a program as the administrator, and expects it to succeed.
func run(program string, args ...string) string {
	GinkgoHelper()
	output, err := w.Run(w.Ctx, "", program, args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// errorOf is for a program that prints something before it fails.
func errorOf(_ string, err error) error { return err }

// runManual runs the first block of commands under a heading of the manual, in the checkout.
func runManual(page, heading string) {
	GinkgoHelper()
	_, steps, _ := strings.Cut(w.Read("docs", page), heading+"\n")
	_, steps, _ = strings.Cut(steps, "```sh\n")
	steps, _, found := strings.Cut(steps, "```")
	Expect(found).To(BeTrue(), "%s has no commands under %q", page, heading)
	run("sh", "-e", "-c", `cd "$0"; `+steps, cluster.Root())
}

// awaitCRDs waits until every CRD is served. kubectl's own wait fails at once on a CRD that has no conditions yet.
func awaitCRDs() {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		g.Expect(w.Run(w.Ctx, "", "kubectl", "wait", "crd", "--all", "--for=condition=Established")).NotTo(BeEmpty())
	})
}

// offline runs a program that needs no cluster.
func offline(stdin, program string, args ...string) (string, error) {
	command := exec.CommandContext(context.Background(), program, args...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	return string(output), err
}

func spawn(program string, args []string, env ...string) *cluster.Process {
	GinkgoHelper()
	process, err := w.Spawn(program, args, env...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		process.Kill()
		GinkgoWriter.Println(process.Log())
	})
	return process
}

// spawnOperator starts the binary as the administrator.
func spawnOperator(caller string, args ...string) *cluster.Process {
	return spawn(operatorBinary, append(w.OperatorArgs(caller), args...))
}

func freeAddress() string {
	address, err := cluster.FreeAddress(context.Background())
	Expect(err).NotTo(HaveOccurred())
	return address
}
