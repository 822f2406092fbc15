package main

import (
	"fmt"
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
	manifest := w.Read("docs", "examples", "externalip.yaml")
	fmt.Print("\n1. A manifest gets an address bound.\n")
	indented(manifest)
	kubectl(w, manifest, "apply", "-f", "-")
	w.AwaitOn("sip", "node-a")
	kubectl(w, "", "get", "extip")

	fmt.Print("\n2. A label gets a node served.\n")
	kubectl(w, "", "label", "node", "node-b", v1alpha1.LabelPool+"=default")
	first := w.AwaitServed("node-b")
	kubectl(w, "", "get", "extip")

	fmt.Print("\n3. node-b is replaced by node-d, which gets the same IP.\n")
	w.DeleteNode("node-b")
	w.AddNode("node-d", world.Asking("default"), world.Taint(v1alpha1.TaintNotReady))
	w.Expect(w.AwaitServed("node-d").IP).To(gomega.Equal(first.IP))
	kubectl(w, "", "get", "extip")

	fmt.Print("\n4. Deleting the objects releases everything.\n")
	kubectl(w, "", "delete", "extippool/default", "extip/sip", "--timeout=1m")
	w.Expect(w.Cloud.Addresses()).To(gomega.BeEmpty())
	indented(fmt.Sprintf("The cloud saw %d allocations and %d releases, and has %d addresses left.",
		w.Count(cloudmodel.OpAllocate), w.Count(cloudmodel.OpRelease), len(w.Cloud.Addresses())))
}
