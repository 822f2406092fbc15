package main

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

func indented(text string) {
	fmt.Println("   " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n   "))
}

func kubectl(w *world.World, stdin string, args ...string) {
	indented("$ kubectl " + strings.Join(args, " "))
	output, err := w.Run(w.Ctx, stdin, cluster.Tool("kubectl"), args...)
	w.Must(err)
	indented(output)
}

func tellStory(w *world.World) {
	chapters := []struct {
		title string
		show  func(*world.World)
	}{
		{"A manifest gets an address bound.", showManifest},
		{"A label gets a node served.", showLabel},
		{"node-b is replaced by node-d, which gets the same IP.", showReplacement},
		{"A firewall opens ports on the pool's nodes, and closes them when it is deleted.", showFirewall},
		{"A plan shows what moving sip to node-c would do, and changes nothing.", showPlan},
		{"A deletion can be undone, and the IP stays the same.", showUndo},
		{"Deleted addresses are kept for a day, unless you release them.", showRelease},
	}
	for i, chapter := range chapters {
		fmt.Printf("\n%d. %s\n", i+1, chapter.title)
		chapter.show(w)
	}
}

func example(w *world.World) string { return w.Read("docs", "examples", "externalip.yaml") }

func showManifest(w *world.World) {
	indented(example(w))
	kubectl(w, example(w), "apply", "-f", "-")
	w.AwaitOn("sip", "node-a")
	kubectl(w, "", "get", "extip")
}

func showLabel(w *world.World) {
	kubectl(w, "", "label", "node", "node-b", v1alpha1.LabelPool+"=default")
	w.AwaitServed("node-b")
	kubectl(w, "", "get", "extip")
}

func showReplacement(w *world.World) {
	before := w.AwaitServed("node-b")
	w.DeleteNode("node-b")
	w.AddNode("node-d", world.Asking("default"), world.Taint(v1alpha1.TaintNotReady))
	w.Expect(w.AwaitServed("node-d").IP).To(gomega.Equal(before.IP))
	kubectl(w, "", "get", "extip")
}

func showFirewall(w *world.World) {
	showPorts := func() {
		for _, node := range w.Nodes() {
			indented(fmt.Sprintf("The cloud lets in on %s: %v", node.Name, w.OpenPorts(world.InstanceOf(&node))))
		}
	}
	manifest := w.Read("docs", "examples", "firewall.yaml")
	indented(manifest)
	kubectl(w, manifest, "apply", "-f", "-")
	w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen)
	w.AwaitPorts("node-d", "udp 10000-20000")
	kubectl(w, "", "get", "extipfw")
	showPorts()
	kubectl(w, "", "delete", "extipfw/rtp", "--timeout=1m")
	w.Expect(w.Cloud.Groups()).To(gomega.BeEmpty())
	w.AwaitPorts("node-d")
	showPorts()
}

func showPlan(w *world.World) {
	const disruptive = 2
	writes := w.CloudWrites()
	indented("$ externalip-operator plan -f -")
	moved := strings.ReplaceAll(example(w), "node-a", "node-c")
	args := slices.Concat([]string{"plan", "-f", "-"}, w.OperatorArgs("plan"))
	output, err := w.Run(w.Ctx, moved, cluster.Root("bin", "externalip-operator"), args...)
	exit, exited := errors.AsType[*exec.ExitError](err)
	w.Expect(exited && exit.ExitCode() == disruptive).To(gomega.BeTrue(), output)
	w.Expect(w.CloudWrites()).To(gomega.Equal(writes))
	indented(output)
}

func showUndo(w *world.World) {
	sip, pooled := w.AwaitServed("node-a"), w.AwaitServed("node-d")
	deleted := w.IP("sip")
	kubectl(w, "", "delete", "extip/sip", "--timeout=1m")
	indented("The Event says: " + w.AwaitEvent(deleted, v1alpha1.ReasonReleaseScheduled))
	w.Expect(w.Cloud.Address(sip.ID).Bound()).To(gomega.BeFalse())
	kubectl(w, example(w), "apply", "-f", "-")
	w.Expect(w.AwaitOn("sip", "node-a").Status.PublicIPAddress).To(gomega.Equal(sip.IP))

	kubectl(w, "", "delete", "extippool/default", "--timeout=1m")
	w.Expect(w.Cloud.Address(pooled.ID).Bound()).To(gomega.BeFalse())
	kubectl(w, defaultPool, "apply", "-f", "-")
	w.Expect(w.AwaitOn("default-1", "node-d").Status.PublicIPAddress).To(gomega.Equal(pooled.IP))
	kubectl(w, "", "get", "extip")
}

const defaultPool = "{apiVersion: externalip.dev/v1alpha1, kind: ExternalIPPool, metadata: {name: default}, spec: {}}"

func showRelease(w *world.World) {
	kubectl(w, "", "delete", "extippool/default", "extip/sip", "--timeout=1m")
	w.Expect(w.Count(cloudmodel.OpRelease)).To(gomega.BeZero())
	indented("$ kubectl externalip release --all")
	output, err := w.Run(w.Ctx, "", cluster.Root("bin", "kubectl-externalip"), "release", "--all")
	w.Must(err)
	indented(output)
	w.Expect(w.Cloud.Addresses()).To(gomega.BeEmpty())
	indented(fmt.Sprintf("The cloud saw %d allocations and %d releases, and has %d addresses left.",
		w.Count(cloudmodel.OpAllocate), w.Count(cloudmodel.OpRelease), len(w.Cloud.Addresses())))
}
