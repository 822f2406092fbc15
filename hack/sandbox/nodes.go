package main

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"externalip.dev/operator/test/world"
)

var (
	localhost   = netip.MustParseAddr("127.0.0.1")
	firstNodeIP = netip.MustParseAddr("127.18.0.1")
)

// machine is what a probe can reach of a node.
type machine struct {
	ip        netip.Addr
	silent    bool
	kubelet   *world.Port
	hostPorts map[int32]net.Listener
}

// openPorts holds the ports on loopback where the operator probes each node.
type openPorts struct {
	mu     sync.Mutex
	byNode map[string]*machine
	lastIP netip.Addr
}

// launch starts an instance, and registers its Node with what the scheduler and a probe look for.
func (ports *openPorts) launch(w *world.World, name string) {
	ports.mu.Lock()
	defer ports.mu.Unlock()
	ip := ports.takeIP(w.Ctx)
	m := &machine{ip: ip, kubelet: w.OpenPortOn(ip), hostPorts: map[int32]net.Listener{}}
	if earlier := ports.byNode[name]; earlier != nil {
		earlier.listenOn(w.Ctx, nil)
	}
	ports.byNode[name] = m
	w.AddNode(name, nil, m.kubelet.Kubelet, func(node *corev1.Node) {
		node.Labels[corev1.LabelHostname] = node.Name
		node.Status.Allocatable = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"),
			corev1.ResourcePods: resource.MustParse("110"),
		}
	})
}

// showExternalIPs does the part of the cloud controller manager. What fails is done next time.
func showExternalIPs(ctx context.Context, w *world.World) {
	var nodes corev1.NodeList
	if w.Client.List(ctx, &nodes) != nil {
		return
	}
	byProviderID := map[string]string{}
	for _, address := range w.Cloud.Addresses() {
		if address.Instance != "" {
			byProviderID[w.Cloud.ProviderID(address.Instance)] = address.IP
		}
	}
	isExternal := func(address corev1.NodeAddress) bool { return address.Type == corev1.NodeExternalIP }
	for i := range nodes.Items {
		node := &nodes.Items[i]
		shown := slices.DeleteFunc(slices.Clone(node.Status.Addresses), isExternal)
		if ip := byProviderID[node.Spec.ProviderID]; ip != "" {
			shown = append(shown, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: ip})
		}
		if !slices.Equal(shown, node.Status.Addresses) {
			node.Status.Addresses = shown
			_ = w.Client.Status().Update(ctx, node)
		}
	}
}

// takeIP gives each node its own address, so that all can have the same host port. macOS has only localhost.
func (ports *openPorts) takeIP(ctx context.Context) netip.Addr {
	ports.lastIP = ports.lastIP.Next()
	if !ports.lastIP.IsValid() {
		ports.lastIP = firstNodeIP
	}
	listener, err := listen(ctx, ports.lastIP, 0)
	if err != nil {
		return localhost
	}
	_ = listener.Close() // It was only a trial.
	return ports.lastIP
}

// setAnswering does nothing for a Node that was made with kubectl, which has no port.
func (ports *openPorts) setAnswering(name string, answers bool) {
	ports.mu.Lock()
	defer ports.mu.Unlock()
	m, launched := ports.byNode[name]
	if !launched {
		return
	}
	m.silent = !answers
	if answers {
		m.kubelet.Answer()
	} else {
		m.kubelet.Refuse()
	}
}

// serve makes each node answer on the TCP host ports of its running pods, and on no others.
func (ports *openPorts) serve(ctx context.Context, pods []corev1.Pod) {
	wanted := map[string][]int32{}
	for i := range pods {
		if pod := &pods[i]; pod.Status.Phase == corev1.PodRunning {
			wanted[pod.Spec.NodeName] = append(wanted[pod.Spec.NodeName], hostPortsOf(pod)...)
		}
	}
	ports.mu.Lock()
	defer ports.mu.Unlock()
	for name, m := range ports.byNode {
		if m.silent || m.ip == localhost {
			delete(wanted, name)
		}
		m.listenOn(ctx, wanted[name])
	}
}

// hostPortsOf includes the ports of a pod with hostNetwork, for which the API server has set hostPort.
func hostPortsOf(pod *corev1.Pod) (numbers []int32) {
	for i := range pod.Spec.Containers {
		for _, port := range pod.Spec.Containers[i].Ports {
			if port.HostPort != 0 && port.Protocol == corev1.ProtocolTCP {
				numbers = append(numbers, port.HostPort)
			}
		}
	}
	return numbers
}

// listenOn leaves a port closed if this user may not open it.
func (m *machine) listenOn(ctx context.Context, numbers []int32) {
	for number, listener := range m.hostPorts {
		if !slices.Contains(numbers, number) {
			_ = listener.Close() // Nothing was written.
			delete(m.hostPorts, number)
		}
	}
	for _, number := range numbers {
		if m.hostPorts[number] != nil {
			continue
		}
		if listener, err := listen(ctx, m.ip, int(number)); err == nil {
			m.hostPorts[number] = listener
			go acceptAndClose(listener)
		}
	}
}

func listen(ctx context.Context, ip netip.Addr, port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", (&net.TCPAddr{IP: ip.AsSlice(), Port: port}).String())
}

func acceptAndClose(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		_ = connection.Close() // Nothing was written.
	}
}
