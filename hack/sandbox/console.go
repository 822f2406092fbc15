package main

import (
	"bufio"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

const consoleHelp = `Type here to act as the cloud's console, or as a failure:
  list                              show the account's addresses, and the ports that firewalls have opened
  launch NODE, terminate NODE       start an instance with its Node, or end the instance
  fail NODE, recover NODE           make a Node not Ready, or Ready again
  hang NODE                         make a node stop answering probes, while its Node stays Ready
  refuse NODE, accept NODE          make the cloud refuse to bind addresses to a node, or accept them again
  create [IP], release IP           allocate or release an address
  attach IP NODE, detach IP         bind or unbind an address
  tag IP KEY=VALUE, untag IP        set one tag, or remove all
  quota NUMBER                      change how many addresses the account may have
  deny, allow                       refuse the operator's writes, or allow them again`

// serveConsole returns on Ctrl-C.
func serveConsole(w *world.World, ports *openPorts, envFile string, operator *cluster.Process) {
	fmt.Printf(`
The sandbox is up, with three nodes and a pool named default. In another terminal, run:

  . %s
  kubectl get nodes

docs/get-started/tutorial.md goes on from there. The operator logs to %s. Ctrl-C ends it all.
%s
`, envFile, operator.LogFile, consoleHelp)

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
			fmt.Println(obey(w, ports, line))
		}
	}
}

func obey(w *world.World, ports *openPorts, line string) (reply string) {
	var verb, first, second string
	line = strings.TrimPrefix(strings.TrimSpace(line), "sandbox>") // It is easily pasted from the tutorial.
	_, _ = fmt.Sscan(line, &verb, &first, &second)                 // Missing words stay empty.
	switch verb = strings.ToLower(verb); verb {
	case "list":
		return list(w)
	case "create":
		return create(w, first)
	case "quota":
		quota, err := strconv.Atoi(first)
		if err != nil || quota < 1 {
			return fmt.Sprintf("%q is not a number from 1 up", first)
		}
		w.Cloud.Tune(func(settings *cloudmodel.Settings) { settings.Quota = quota })
		return "done"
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
		if len(validation.IsDNS1123Label(first)) > 0 {
			return fmt.Sprintf("%q is not a node's name; use lower-case letters, digits and -", first)
		}
		if w.Node(first) != nil {
			return fmt.Sprintf("node %s exists; use another name, or first run kubectl delete node %[1]s", first)
		}
		ports.launch(w, first)
		return "done"
	case "terminate":
		ports.setAnswering(first, false)
		return onInstance(w, first, w.Cloud.Terminate)
	case "refuse", "accept":
		return onInstance(w, first, func(id string) {
			w.Cloud.EditInstance(id, func(instance *cloudmodel.Instance) { instance.RefusesBinding = verb == "refuse" })
		})
	case "hang":
		return onInstance(w, first, func(string) { ports.setAnswering(first, false) })
	case "fail", "recover":
		ports.setAnswering(first, verb == "recover")
		return onInstance(w, first, func(string) { w.SetReady(first, verb == "recover") })
	case "attach", "detach", "release", "tag", "untag":
		return onAddress(w, verb, first, second)
	case "", "help":
		return consoleHelp
	}
	return fmt.Sprintf("%q is not a command of this console; type help, or run it in the other terminal", verb)
}

func list(w *world.World) string {
	var lines []string
	for _, address := range w.Cloud.Addresses() {
		lines = append(lines, fmt.Sprintf("%s  %s  on %q  for %q",
			address.ID, address.IP, address.Instance, address.Tags[v1alpha1.TagName]))
	}
	for _, node := range w.Nodes() {
		instance := world.InstanceOf(&node)
		if ephemeral := w.Ephemeral(instance); ephemeral.IP != "" {
			lines = append(lines, node.Name+" has the ephemeral IP "+ephemeral.IP)
		}
		if ports := w.OpenPorts(instance); len(ports) > 0 {
			lines = append(lines, node.Name+" has the open ports "+strings.Join(ports, ", "))
		}
	}
	return strings.Join(append(lines, fmt.Sprint(len(w.Cloud.Addresses()), " addresses")), "\n")
}

// create allocates an address, which has a particular IP unless that is empty.
func create(w *world.World, ip string) string {
	if ip == "" {
		return w.Cloud.Create(nil).IP
	}
	parsed, err := netip.ParseAddr(ip)
	if _, exists := findAddress(w, ip); err != nil || !parsed.Is4() || exists {
		return fmt.Sprintf("%q is not an IPv4 address, or the account already has it", ip)
	}
	w.Cloud.Edit(w.Cloud.Create(nil).ID, func(address *cloudmodel.Address) { address.IP = ip })
	return ip
}

func findAddress(w *world.World, ip string) (id string, found bool) {
	addresses := w.Cloud.Addresses()
	at := slices.IndexFunc(addresses, func(a cloudmodel.Address) bool { return a.IP == ip })
	if at < 0 {
		return "", false
	}
	return addresses[at].ID, true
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

func onAddress(w *world.World, verb, ip, argument string) string {
	id, found := findAddress(w, ip)
	if !found {
		return fmt.Sprintf("there is no address %q", ip)
	}
	switch verb {
	case "attach":
		return onInstance(w, argument, func(instance string) { w.Cloud.Attach(id, instance) })
	case "detach":
		w.Cloud.Detach(id)
	case "release":
		w.Cloud.Destroy(id)
	case "tag":
		key, value, isPair := strings.Cut(argument, "=")
		if !isPair || key == "" {
			return fmt.Sprintf("%q is not KEY=VALUE", argument)
		}
		w.Cloud.Edit(id, func(address *cloudmodel.Address) {
			tags := map[string]string{}
			maps.Copy(tags, address.Tags)
			tags[key] = value
			address.Tags = tags
		})
	default:
		w.Cloud.Edit(id, func(address *cloudmodel.Address) { clear(address.Tags) })
	}
	return "done"
}
