package e2e

import (
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = It("A trial and an operator that releases orphans at once do not disturb each other", func() {
	begin(sim.AWS, cluster.Start)
	w.Grant("operator", w.ID)
	w.Grant("trial", w.ID)
	w.AddPool("default", v1alpha1.ExternalIPPoolSpec{})
	w.AddNode("served", world.Asking("default"))
	w.AddNode("a", nil)
	w.AddNode("b", nil)
	spawnOperator("operator", "--orphan-policy=Release", "--orphan-grace=0s", "--resync-period=1s")
	served := w.AwaitServed("served")
	command := func(args ...string) (string, error) {
		return w.Run(w.Ctx, "", operatorBinary, slices.Concat(args[:1], w.OperatorArgs("trial")[:4], args[1:])...)
	}

	Expect(errorOf(command("check", "--cluster-id=bleu"))).To(MatchError(ContainSubstring("have the id blue")))
	Expect(errorOf(command("trial", "--nodes=a,b", "--yes"))).To(MatchError(ContainSubstring("kubectl cordon a")))
	run("kubectl", "cordon", "a", "b")
	Expect(errorOf(command("trial", "--nodes=a,served", "--yes"))).To(MatchError(ContainSubstring(served.IP)))
	Expect(command("trial", "--nodes=a,b")).To(ContainSubstring("With --yes"))
	Expect(callsBy("trial", func(call cloudmodel.Call) bool { return call.Write() && call.Err == nil })).To(BeEmpty())

	By("holding the trial while its address is free and marked, until the operator has swept twice")
	writes, reads := len(callsBy("operator", cloudmodel.Call.Write)), func() int {
		return len(callsBy("operator", anyCall))
	}
	w.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
		if call.Action == "DeleteTags" && slices.ContainsFunc(w.Cloud.Addresses(), world.Marked) {
			defer GinkgoRecover()
			Eventually(reads).WithTimeout(world.Patience).Should(BeNumerically(">", reads()+2))
		}
		return cloudmodel.Fault{}
	})
	file := filepath.Join(GinkgoT().TempDir(), "transcript")
	Expect(command("trial", "--nodes=a,b", "--yes", "--firewalls",
		"--transcript="+file)).To(ContainSubstring("has passed"))
	Expect(os.ReadFile(file)).To(ContainSubstring("Action=ReleaseAddress"))
	Expect(callsBy("operator", cloudmodel.Call.Write)).To(HaveLen(writes))
	Expect(w.Cloud.Addresses()).To(ConsistOf(HaveField("ID", served.ID)))
})
