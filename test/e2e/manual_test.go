package e2e

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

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
	Expect(run(operatorBinary, "wait-for-address", "--help")).To(
		ContainSubstring(filepath.Join(waiter.VolumeMounts[0].MountPath, item.Path)))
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
