package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// hack/last-release.sh builds these two from the commit of release 0.2.0.
var (
	lastChart  = cluster.Root(".tools", "0.2.0", "chart")
	lastBinary = cluster.Root(".tools", "0.2.0", "externalip-operator")
)

var (
	edge, claimable = world.Labels{"floats": "yes"}, world.Labels{"role": "edge"}
	sipClaim        = client.ObjectKey{Namespace: "voip", Name: "sip"}
	webService      = client.ObjectKey{Namespace: "voip", Name: "web"}
)

const mediaPool = `
apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata: {name: media}
spec:
  claims:
    namespaceSelector: {matchLabels: {team: voice}}
    nodeSelector: {matchLabels: {role: edge}}
    services: {allowedPorts: [{port: 443}]}
`

const webManifests = `
apiVersion: v1
kind: Service
metadata: {namespace: voip, name: web, annotations: {externalip.dev/claim-from: media}}
spec:
  type: LoadBalancer
  loadBalancerClass: externalip.dev/address
  ports: [{name: https, port: 443}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: voip, name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: https, port: 8443}]
endpoints: [{addresses: [10.244.0.9], nodeName: serving}]
`

func seconds(count int) *v1alpha1.Duration {
	return &v1alpha1.Duration{Duration: metav1.Duration{Duration: time.Duration(count) * time.Second}}
}

// installLastRelease leaves release 0.2.0 running with a pool, a claim, a Service, a firewall, and a bound, a free, an
// adopted, a floating and a marked address.
func installLastRelease(name sim.Name) installed {
	_, err := os.Stat(lastBinary)
	Expect(err).NotTo(HaveOccurred(), "`make test-upgrade` builds it")
	begin(name, cluster.StartEmpty)
	helmInstallFrom(lastChart, "install", "--set", "clusterID="+w.ID, "--set", "resyncPeriod=1s",
		"--set", "pools.default.spareAddresses=1", "--set", "kubeProxyMode=iptables", "--set", "cloudAPIPrivate=true")
	w.AddNode("pooled", world.Asking("default"))
	w.AddNode("named", nil)
	w.AddNode("adopting", nil)
	w.AddNode("edge-1", edge)
	w.AddNode("claiming", claimable)
	w.AddNode("serving", claimable)
	w.AddNamespace("voip", world.Labels{"team": "voice"})
	w.AddPod("server", "claiming", world.Labels{v1alpha1.LabelUse: "sip"},
		func(pod *corev1.Pod) { pod.Namespace = "voip" })
	operator := startInstalledFrom(lastBinary)
	w.AddIP("bound", v1alpha1.ExternalIPSpec{NodeName: "named"})
	w.AddIP("free", v1alpha1.ExternalIPSpec{})
	w.AddIP("adopted", adoptingOn("adopting"))
	w.AddIP("floating", v1alpha1.ExternalIPSpec{NodeSelector: &metav1.LabelSelector{MatchLabels: edge}})
	w.AddIP("marked", v1alpha1.ExternalIPSpec{AddressSpec: v1alpha1.AddressSpec{ReleaseAfter: seconds(3600)}})
	w.AwaitReason("marked", v1alpha1.ReasonReserved)
	w.DeleteIP("marked")
	w.AwaitGone("marked")
	w.Must(w.Apply(w.Read("docs", "examples", "firewall.yaml")))
	w.Must(w.Apply(mediaPool))
	w.Must(w.Apply(w.Read("docs", "examples", "claim.yaml")))
	w.AwaitClaimOn(sipClaim, "claiming") // Otherwise the Service might get that node.
	w.Must(w.Apply(webManifests))
	awaitWork(1)
	return operator
}

// companions returns the Services that carry a Service's traffic, with the version of each.
func companions() string {
	return run("kubectl", "-n", namespace, "get", "services,endpointslices", "-l", v1alpha1.LabelServiceName,
		"-o", "jsonpath={range .items[*]}{.metadata.uid} {.spec} {.endpoints} {.ports};{end}")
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
	w.AwaitClaimOn(sipClaim, "claiming")
	w.AwaitClaimOn(webService, "serving")
	w.AwaitService(webService, v1alpha1.ReasonAssociated)
	w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen)
	w.Await(func(g Gomega) {
		g.Expect(w.AwaitPool("default", v1alpha1.ReasonServed).Status.Free).To(BeEquivalentTo(1))
	})
	awaitListings()
}

func awaitListings() {
	const listings = 6
	isRead := func(call cloudmodel.Call) bool { return call.Operation == cloudmodel.OpRead }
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

// lastingWrites counts the writes to the cloud, but for those to VPC rules, which the two releases name differently.
func lastingWrites() int {
	return len(w.Cloud.Calls(func(call cloudmodel.Call) bool {
		return call.Write() && (w.Cloud.GCE == nil || call.Operation != cloudmodel.OpEditGroup)
	}))
}

// watchPorts looks at a node's open ports at each call to the cloud, and so between any two writes.
func watchPorts(node string) *atomic.Bool {
	instance, changed := world.InstanceOf(w.Node(node)), new(atomic.Bool)
	before := sets.New(w.OpenPorts(instance)...)
	Expect(before).NotTo(BeEmpty())
	w.Inject(func(cloudmodel.Call) cloudmodel.Fault {
		if !before.Equal(sets.New(w.OpenPorts(instance)...)) {
			changed.Store(true)
		}
		return cloudmodel.Fault{}
	})
	return changed
}

func tryUpgrade(args ...string) (string, error) {
	return w.Run(w.Ctx, "", "helm", append([]string{"upgrade", release, chart, "--namespace", namespace}, args...)...)
}

var _ = Describe("Release 0.2.0", Label("upgrade"), func() {
	DescribeTable("is upgraded by Helm alone and rolled back, with no address moved and no port closed",
		func(name sim.Name) {
			operator := installLastRelease(name)
			writes, addresses, nodeChanges, routes := lastingWrites(), w.Cloud.Addresses(), watchNodes(), companions()
			Expect(addresses).To(HaveLen(9))
			Expect(routes).NotTo(BeEmpty())
			portsChanged := watchPorts("pooled")

			By("refusing another cluster id")
			_, err := tryUpgrade("--reuse-values", "--set", "clusterID=teal")
			Expect(err).To(MatchError(ContainSubstring(`would change from "blue" to "teal"`)))

			By("upgrading")
			Expect(tryUpgrade("--reset-then-reuse-values")).Error().NotTo(HaveOccurred())
			operator.stop()
			operator = startInstalled()
			Expect(crdVersions()).To(ConsistOf(currentVersion, currentVersion, currentVersion, currentVersion))
			awaitWork(2)
			Expect(run("kubectl", "externalip", "status")).NotTo(ContainSubstring("WARNING"))

			By("rolling back")
			run("helm", "rollback", release, "1", "--namespace", namespace)
			operator.stop()
			operator = startInstalledFrom(lastBinary)
			awaitWork(3)
			Expect(lastingWrites()).To(Equal(writes))
			Expect(portsChanged.Load()).To(BeFalse())
			Expect(w.Cloud.Addresses()).To(Equal(addresses))
			Expect(nodeChanges()).To(BeEmpty())
			Expect(companions()).To(Equal(routes))

			By("upgrading again, moving an address, and taking the marked one back")
			Expect(tryUpgrade("--reuse-values")).Error().NotTo(HaveOccurred())
			operator.stop()
			operator = startInstalled()
			w.AddNode("next", nil)
			w.EditIP("bound", func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName = "next" })
			w.AwaitOn("bound", "next")
			w.AddIP("marked", v1alpha1.ExternalIPSpec{})
			w.AwaitReason("marked", v1alpha1.ReasonReserved)
			Expect(w.Cloud.Addresses()).To(HaveLen(len(addresses)))
			operator.stop()
			Expect(w.Broken()).To(BeEmpty())
		}, Entry("on AWS", sim.AWS), Entry("on Tencent Cloud", sim.Tencent), Entry("on Google Cloud", sim.GCP))

	It("takes a pool's new value in the same upgrade", func() {
		begin(sim.AWS, cluster.StartEmpty)
		helmInstallFrom(lastChart, "install", "--set", "region="+w.Cloud.Style.Region)
		helmInstall("upgrade", "--reset-then-reuse-values", "--set", "pools.default.handover.maxConcurrent=0")
		startInstalled()
		Expect(w.Pool("default").Spec.Handover.MaxConcurrent).To(HaveValue(BeZero()))
	})
})

var _ = It("A waiting node does not fail an upgrade with --wait", Label("upgrade"), func() {
	if _, err := exec.LookPath("kube-controller-manager"); err != nil {
		Skip("kube-controller-manager is not published for this system")
	}
	begin(sim.AWS, cluster.StartEmpty)
	manager, err := w.SpawnComponent("kube-controller-manager", "--controllers=deployment,replicaset")
	w.Must(err)
	DeferCleanup(manager.Kill)
	// No kubelet runs here, so only a Deployment of no pods can be ready.
	helmInstall("install", "--set", "replicas=0,pools.closed.existing.tags.use=nothing,pools.closed.idleTimeout=1h")
	w.Fail(cloudmodel.OpAllocate, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
	w.AddNode("waiting", world.Asking("default"))
	w.AddNode("unserved", world.Asking("closed"))
	startInstalled()
	w.AwaitPool("default", v1alpha1.ReasonPermissionDenied)
	w.AwaitPool("closed", v1alpha1.ReasonPoolExhausted)

	for range 2 {
		Expect(tryUpgrade("--reuse-values", "--wait", "--timeout=20s")).Error().NotTo(HaveOccurred())
		Expect(w.Pools()).To(And(HaveLen(2), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
	}

	By("still changing a pool that an earlier upgrade left out")
	helmInstall("upgrade", "--set", "replicas=0,pools.closed.existing.tags.use=other,pools.default.spareAddresses=1")
	Expect(w.Pool("default").Spec.SpareAddresses).To(BeEquivalentTo(1))
	Expect(w.Pool("closed").Spec).To(And(HaveField("IdleTimeout", BeNil()),
		HaveField("Existing.Tags", HaveKeyWithValue("use", "other"))))
})
