package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// hack/first-release.sh builds these two from the commit of release 0.1.0.
var (
	firstChart  = cluster.Root(".tools", "0.1.0", "chart")
	firstBinary = cluster.Root(".tools", "0.1.0", "externalip-operator")
)

var edge = world.Labels{"role": "edge"}

func seconds(count int) *v1alpha1.Duration {
	return &v1alpha1.Duration{Duration: metav1.Duration{Duration: time.Duration(count) * time.Second}}
}

// installFirstRelease leaves release 0.1.0 running with a bound, a free, an adopted and a floating address, and a pool.
func installFirstRelease(name sim.Name) installed {
	_, err := os.Stat(firstBinary)
	Expect(err).NotTo(HaveOccurred(), "`make test-upgrade` builds it")
	begin(name, cluster.StartEmpty)
	helmInstallFrom(firstChart, "install", "--set", "clusterID="+w.ID, "--set", "resyncPeriod=1s",
		"--set", "pools.default.spareAddresses=1")
	w.AddNode("pooled", world.Asking("default"))
	w.AddNode("named", nil)
	w.AddNode("adopting", nil)
	w.AddNode("edge-1", edge)
	operator := startInstalledFrom(firstBinary)
	w.AddIP("bound", v1alpha1.ExternalIPSpec{NodeName: "named"})
	w.AddIP("free", v1alpha1.ExternalIPSpec{})
	w.AddIP("adopted", adoptingOn("adopting"))
	w.AddIP("floating", v1alpha1.ExternalIPSpec{NodeSelector: &metav1.LabelSelector{MatchLabels: edge}})
	awaitWork(1)
	return operator
}

func adoptingOn(node string) v1alpha1.ExternalIPSpec {
	existing := &v1alpha1.ExistingAddress{Address: v1alpha1.AddressRef(w.Cloud.Create(nil).IP)}
	return v1alpha1.ExternalIPSpec{NodeName: node, Existing: existing}
}

// awaitWork proves that the operator is at work, since one that did nothing would write nothing either. It has to
// answer harmless edits, which differ in each round, and to list the cloud again.
func awaitWork(round int) {
	GinkgoHelper()
	w.EditIP("floating", func(ip *v1alpha1.ExternalIP) { ip.Spec.FailoverAfter = seconds(round) })
	w.EditPool("default", func(spec *v1alpha1.ExternalIPPoolSpec) { spec.IdleTimeout = seconds(3600 + round) })
	for name, node := range map[string]string{"bound": "named", "adopted": "adopting", "floating": "edge-1"} {
		w.AwaitReason(name, v1alpha1.ReasonAssociated)
		w.AwaitOn(name, node)
	}
	w.AwaitReason("free", v1alpha1.ReasonReserved)
	w.AwaitServed("pooled")
	w.Await(func(g Gomega) {
		g.Expect(w.AwaitPool("default", v1alpha1.ReasonServed).Status.Free).To(BeEquivalentTo(1))
	})
	awaitListings()
}

func awaitListings() {
	const listings = 3
	isRead := func(call cloudmodel.Call) bool { return call.Action == "DescribeAddresses" }
	due := len(w.Cloud.Calls(isRead)) + listings
	w.Await(func(g Gomega) { g.Expect(len(w.Cloud.Calls(isRead))).To(BeNumerically(">=", due)) })
}

// watchNodes returns a function that lists each change so far of a node's address label or taints, however brief.
func watchNodes() (changes func() []string) {
	var before corev1.NodeList
	w.Must(w.Client.List(w.Ctx, &before))
	describe := func(node *corev1.Node) string {
		return fmt.Sprint(node.Name, " ", node.Labels[v1alpha1.LabelAddress], " ", node.Spec.Taints)
	}
	known := map[string]bool{}
	for i := range before.Items {
		known[describe(&before.Items[i])] = true
	}
	return func() (found []string) {
		// The watch replays everything since the list, up to this edit.
		const marker = "example.com/end"
		w.EditNode("named", func(node *corev1.Node) { metav1.SetMetaDataLabel(&node.ObjectMeta, marker, "") })
		from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: before.ResourceVersion}}
		events, err := w.Client.Watch(w.Ctx, &corev1.NodeList{}, from)
		w.Must(err)
		defer events.Stop()
		for event := range events.ResultChan() {
			Expect(event.Type).To(Equal(watch.Modified), "%v", event.Object)
			node := event.Object.(*corev1.Node)
			if !known[describe(node)] {
				found = append(found, describe(node))
			}
			if metav1.HasLabel(node.ObjectMeta, marker) {
				return found
			}
		}
		return append(found, "the watch ended early")
	}
}

func tryUpgrade(args ...string) (string, error) {
	return w.Run(w.Ctx, "", "helm", append([]string{"upgrade", release, chart, "--namespace", namespace}, args...)...)
}

var _ = Describe("Release 0.1.0", Label("upgrade"), func() {
	const outdated = "ARE OLDER THAN THIS CHART"

	DescribeTable("is upgraded and rolled back with no write to the cloud", func(name sim.Name) {
		operator := installFirstRelease(name)
		writes, addresses, nodeChanges := w.CloudWrites(), w.Cloud.Addresses(), watchNodes()
		Expect(addresses).To(HaveLen(6))

		By("refusing another cluster id, and a guard that the old CRDs would drop")
		_, err := tryUpgrade("--reuse-values", "--set", "clusterID=teal")
		Expect(err).To(MatchError(ContainSubstring(`would change from "blue" to "teal"`)))
		_, err = tryUpgrade("--reuse-values", "--set", "pools.default.deletionProtection=true")
		Expect(err).To(MatchError(ContainSubstring("pools.default.deletionProtection is set")))

		By("upgrading without the CRDs")
		operator.stop()
		Expect(tryUpgrade("--reuse-values")).To(And(ContainSubstring(outdated), ContainSubstring("deletionProtection"),
			ContainSubstring("helm show crds")))
		Expect(deployment().Spec.Template.Spec.SecurityContext.RunAsNonRoot).To(HaveValue(BeTrue()))
		operator = startInstalled()
		awaitWork(2)
		warning := And(ContainSubstring("drops spec.deletionProtection"), ContainSubstring("helm show crds"),
			ContainSubstring("cannot create an ExternalIPClaim or an ExternalIPFirewall"))
		Expect(w.AwaitEvent(w.IP("bound"), v1alpha1.ReasonCRDsOutdated)).To(warning)
		Expect(w.AwaitEvent(w.Pool("default"), v1alpha1.ReasonCRDsOutdated)).To(warning)
		Expect(run("kubectl", "externalip", "status")).To(warning)
		Expect(operator.Log()).To(warning)

		By("applying the CRDs, after which the operator restarts once")
		run("sh", "-c", `helm show crds "$0" | kubectl apply --server-side --force-conflicts -f -`, chart)
		Eventually(operator.Exited).WithTimeout(world.Patience).Should(BeClosed())
		operator.stop()
		operator = startInstalled()
		Expect(tryUpgrade("--reset-then-reuse-values")).NotTo(ContainSubstring(outdated))
		awaitWork(3)
		Expect(run("kubectl", "externalip", "status")).NotTo(ContainSubstring("WARNING"))

		By("rolling back")
		operator.stop()
		run("helm", "rollback", release, "1", "--namespace", namespace)
		operator = startInstalledFrom(firstBinary)
		awaitWork(4)
		Expect(w.CloudWrites()).To(Equal(writes))
		Expect(w.Cloud.Addresses()).To(Equal(addresses))
		Expect(nodeChanges()).To(BeEmpty())

		By("moving an address with the old operator")
		w.AddNode("next", nil)
		w.EditIP("bound", func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName = "next" })
		w.AwaitOn("bound", "next")
		operator.stop()
		Expect(w.Broken()).To(BeEmpty())
	}, Entry("on AWS", sim.AWS), Entry("on Tencent Cloud", sim.Tencent))

	DescribeTable("leaves CRDs on which the new operator does all that the old one did", func(name sim.Name) {
		installFirstRelease(name).stop()
		Expect(tryUpgrade("--reset-then-reuse-values")).To(ContainSubstring(outdated))
		operator := startInstalled()

		By("serving a node, adopting, moving, failing over and releasing")
		for _, node := range []string{"next", "adopting-2"} {
			w.AddNode(node, nil)
		}
		w.AddNode("pooled-2", world.Asking("default"))
		w.AddNode("edge-2", edge)
		w.AddIP("adopted-2", adoptingOn("adopting-2"))
		w.EditIP("bound", func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName = "next" })
		w.SetReady("edge-1", false)
		w.DeleteIP("free")
		w.AwaitServed("pooled-2")
		w.AwaitOn("adopted-2", "adopting-2")
		w.AwaitOn("bound", "next")
		w.AwaitOn("floating", "edge-2")
		w.AwaitGone("free")

		By("coming to rest, although the API server drops a part of each status")
		w.Await(func(g Gomega) {
			before, writes := w.IPs(), w.CloudWrites()
			awaitListings()
			g.Expect(w.IPs()).To(Equal(before))
			g.Expect(w.CloudWrites()).To(Equal(writes))
		})

		By("deleting everything, which leaves only the adopted addresses")
		run("kubectl", "delete", "externalippools.externalip.dev", "--all", "--timeout=1m")
		run("kubectl", "delete", "externalips.externalip.dev", "--all", "--timeout=1m")
		Expect(w.Cloud.Addresses()).To(And(HaveLen(2), HaveEach(HaveField("Tags", BeEmpty()))))
		operator.stop()
		Expect(w.Broken()).To(BeEmpty())
	}, Entry("on AWS", sim.AWS), Entry("on Tencent Cloud", sim.Tencent))
})

var _ = It("A waiting node fails an upgrade with --wait, unless it is --wait=legacy", Label("upgrade"), func() {
	if _, err := exec.LookPath("kube-controller-manager"); err != nil {
		Skip("kube-controller-manager is not published for this system")
	}
	begin(sim.AWS, cluster.StartEmpty)
	manager, err := w.SpawnComponent("kube-controller-manager", "--controllers=deployment,replicaset")
	w.Must(err)
	DeferCleanup(manager.Kill)
	// No kubelet runs here, so only a Deployment of no pods can be ready.
	helmInstall("install", "--set", "replicas=0,pools.default.existing.tags.use=nothing")
	w.AddNode("waiting", world.Asking("default"))
	startInstalled()
	w.AwaitPool("default", v1alpha1.ReasonPoolExhausted)

	Expect(tryUpgrade("--reuse-values", "--wait=legacy", "--timeout=1m")).Error().NotTo(HaveOccurred())
	_, err = tryUpgrade("--reuse-values", "--wait", "--timeout=3s")
	Expect(err).To(MatchError(ContainSubstring("ExternalIPPool")))
})
