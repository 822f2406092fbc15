package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

const consoleHelp = `Type here to act in the cloud by hand:
  list | launch NODE | terminate NODE | create | attach IP NODE | detach IP | release IP | untag IP | deny | allow`

// serveConsole returns on Ctrl-C.
func serveConsole(w *world.World, operator *cluster.Process) {
	path := cluster.Root("bin") + ":" + filepath.Dir(cluster.Tool("kubectl"))
	fmt.Printf(`
The sandbox is up, with three nodes, a pool named default and a quota of %d addresses. In another terminal:

  export KUBECONFIG=%q PATH=%q:"$PATH"
  kubectl label node node-a %s=default
  kubectl externalip status

The operator logs to %s. Ctrl-C ends it all.
%s
`, quota, w.Kubeconfig, path, v1alpha1.LabelPool, operator.LogFile, consoleHelp)

	lines := make(chan string)
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
	}()
	for {
		select {
		case <-w.Ctx.Done():
			return
		case line := <-lines:
			fmt.Println(obey(w, line))
		}
	}
}

func obey(w *world.World, line string) (reply string) {
	var verb, name, node string
	_, _ = fmt.Sscan(line, &verb, &name, &node) // Missing words stay empty.
	switch verb {
	case "list":
		for _, address := range w.Cloud.Addresses() {
			reply += fmt.Sprintf("%s  %s  on %q  for %q\n",
				address.ID, address.IP, address.Instance, address.Tags[v1alpha1.TagName])
		}
		return reply + fmt.Sprint(len(w.Cloud.Addresses()), " addresses")
	case "create":
		return w.Cloud.Create(nil).IP
	case "deny":
		w.Inject(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
			if call.Write() {
				fault.Err = cloudmodel.ErrDenied
			}
			return fault
		})
		return "writes are denied"
	case "allow":
		w.Heal()
		return "writes are allowed"
	case "launch":
		if len(validation.IsDNS1123Subdomain(name)) > 0 || w.Node(name) != nil {
			return "give a new node's name, in lower case"
		}
		return w.AddNode(name, nil)
	case "terminate":
		return onInstance(w, name, w.Cloud.Terminate)
	case "attach", "detach", "release", "untag":
		return onAddress(w, verb, name, node)
	}
	return consoleHelp
}

func onInstance(w *world.World, name string, do func(instance string)) string {
	for _, node := range w.Nodes() {
		if node.Name == name {
			do(world.InstanceOf(&node))
			return "done"
		}
	}
	return fmt.Sprintf("there is no node %q", name)
}

func onAddress(w *world.World, verb, ip, node string) string {
	addresses := w.Cloud.Addresses()
	at := slices.IndexFunc(addresses, func(a cloudmodel.Address) bool { return a.IP == ip })
	if at < 0 {
		return fmt.Sprintf("there is no address %q", ip)
	}
	switch id := addresses[at].ID; verb {
	case "attach":
		return onInstance(w, node, func(instance string) { w.Cloud.Attach(id, instance) })
	case "detach":
		w.Cloud.Detach(id)
	case "release":
		w.Cloud.Destroy(id)
	default:
		w.Cloud.Edit(id, func(a *cloudmodel.Address) { clear(a.Tags) })
	}
	return "done"
}
