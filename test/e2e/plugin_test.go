package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

func awaitWhy(target, cause, advice string) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		g.Expect(run("kubectl-externalip", "why", target)).To(MatchRegexp(`(?s)%s.*What to do: [^\n]*%s`, cause, advice))
	})
}

var _ = It("kubectl externalip finds the cause of each wait", func() {
	begin(sim.AWS, cluster.Start)
	operator := spawnOperator("operator", "--resync-period=1s")
	w.AddPool("default", v1alpha1.ExternalIPPoolSpec{MaxAddresses: new(int32(1))})
	w.AddNode("plain", nil)
	w.AddNode("typo", world.Asking("defualt")) //nolint:misspell // That is the fault.
	w.AddNode("fargate", world.Asking("default"), func(node *corev1.Node) { node.Spec.ProviderID = "aws:///eu-west-1a/1/fargate-1" })
	w.AddNode("served", world.Asking("default"))
	address := w.AwaitServed("served")
	w.AddNode("surplus", world.Asking("default"))
	w.Cloud.Attach(w.Cloud.Create(nil).ID, w.Cloud.Launch())

	awaitWhy("served", address.IP+" is on node served", "nothing")
	awaitWhy("plain", "asks no pool", "kubectl label node plain")
	awaitWhy("typo", "PoolNotFound", "create it")
	awaitWhy("fargate", "NodeUnsupported.*fargate-1", "do not ask")
	awaitWhy("node/surplus", "PoolAtMaximum", "raise maxAddresses")
	Expect(run("kubectl", "externalip", "status")).To(MatchRegexp(`(?s)default +1 +1 +0 +1 .*default-1 +%s +served .*surplus +default +PoolAtMaximum`, address.IP))

	w.Cloud.Attach(address.ID, w.Cloud.Launch())
	awaitWhy("served", "AssociatedElsewhere", "disassociate it there")
	w.AddIP("spare", v1alpha1.ExternalIPSpec{})
	w.AwaitReason("spare", v1alpha1.ReasonReserved)
	w.Fail(provider.OpAllocate, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
	w.AddIP("sip", v1alpha1.ExternalIPSpec{NodeName: "plain"})
	awaitWhy("extip/sip", "PermissionDenied: AllocateAddress: UnauthorizedOperation", "externalip-operator check")

	var status struct {
		Idle         int
		WaitingNodes []struct{ Name string }
	}
	w.Must(json.Unmarshal([]byte(run("kubectl-externalip", "status", "-o", "json")), &status))
	Expect(status.Idle).To(Equal(1))
	Expect(status.WaitingNodes).To(HaveLen(4))
	Expect(run("kubectl-externalip", "why", "sip", "-o", "yaml")).To(ContainSubstring("reason: PermissionDenied"))
	Expect(run("kubectl-externalip", "__complete", "why", "su")).To(HavePrefix("surplus\n"))
	_, err := w.Run(w.Ctx, "", "kubectl-externalip", "why", "nobody")
	Expect(err).To(MatchError(ContainSubstring(`no node or ExternalIP "nobody"`)))

	operator.End(syscall.SIGTERM)
	awaitWhy("sip", "no replica holds the Lease", "operator's pods")
})

var _ = It("The manual's server learns its address, and its manifests apply however they were saved", func() {
	begin(sim.AWS, cluster.Start)
	spawnOperator("operator")
	examples, err := filepath.Glob(cluster.Root("docs", "examples", "*.yaml"))
	w.Must(err)
	for _, path := range examples {
		saved := "\ufeff" + strings.ReplaceAll(w.Read("docs", "examples", filepath.Base(path)), "\n", "\r\n")
		Expect(w.Run(w.Ctx, saved, "kubectl", "apply", "--dry-run=client", "-o", "json", "-f", "-")).To(
			Equal(run("kubectl", "apply", "--dry-run=client", "-o", "json", "-f", path)))
	}

	By("playing the ReplicaSet controller, the scheduler and the kubelet")
	run("kubectl", "apply", "-f", cluster.Root("docs", "examples", "turn-server.yaml"))
	var server appsv1.Deployment
	w.Must(w.Client.Get(w.Ctx, client.ObjectKey{Namespace: "voip", Name: "turn"}, &server))
	pod := &corev1.Pod{ObjectMeta: server.Spec.Template.ObjectMeta, Spec: server.Spec.Template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = "voip", "turn-1", "node-a"
	item, waiter := pod.Spec.Volumes[0].DownwardAPI.Items[0], pod.Spec.InitContainers[0]
	Expect(item.FieldRef.FieldPath).To(Equal("metadata.annotations['" + v1alpha1.AnnotationAddress + "']"))
	Expect(run(operatorBinary, "wait-for-address", "--help")).To(ContainSubstring(filepath.Join(waiter.VolumeMounts[0].MountPath, item.Path)))
	file := filepath.Join(GinkgoT().TempDir(), item.Path)
	w.Must(os.WriteFile(file, nil, 0o600))
	waiting := spawn(operatorBinary, append(waiter.Args, "--file="+file), "KUBECONFIG="+os.DevNull)

	w.AddNode("node-a", nil)
	w.Create(pod)
	address := w.AwaitOn("turn", "node-a").Status.PublicIPAddress
	run("kubectl", "-n", "voip", "wait", "pod/turn-1", "--for=condition="+v1alpha1.ReadinessGate, "--timeout=1m")
	Expect(waiting.Exited).NotTo(BeClosed())
	w.Must(w.Client.Get(w.Ctx, client.ObjectKeyFromObject(pod), pod))
	w.Must(os.WriteFile(file, []byte(pod.Annotations[v1alpha1.AnnotationAddress]), 0o600))
	Eventually(waiting.Exited).WithTimeout(world.Patience).Should(BeClosed())
	Expect(waiting.Log()).To(Equal(address + "\n"))
})
