package world

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
)

// KarpenterLabel marks a node that Karpenter manages.
const KarpenterLabel = "karpenter.sh/nodepool"

// Opening returns the spec of a firewall that opens UDP ports to everybody, for the ExternalIPs with the labels.
func Opening(selected Labels, ports ...int32) (spec v1alpha1.ExternalIPFirewallSpec) {
	spec.ExternalIPSelector.MatchLabels = selected
	for _, port := range ports {
		spec.Ingress = append(spec.Ingress, v1alpha1.IngressRule{
			Protocol: v1alpha1.ProtocolUDP, Port: port, SourceRanges: []v1alpha1.CIDR{"0.0.0.0/0"},
		})
	}
	return spec
}

// Named selects one ExternalIP.
func Named(name string) Labels { return Labels{v1alpha1.SelectorKeyName: name} }

// ForeignRule returns somebody else's rule for a UDP port.
func ForeignRule(port int32) cloudmodel.Rule {
	return cloudmodel.Rule{Protocol: "udp", FromPort: port, ToPort: port, CIDR: "0.0.0.0/0", Description: ForeignTag}
}

// AddFirewall creates a firewall.
func (w *World) AddFirewall(name string, spec v1alpha1.ExternalIPFirewallSpec) {
	w.Create(&v1alpha1.ExternalIPFirewall{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
}

// Firewall returns a firewall, or nil.
func (w *World) Firewall(name string) *v1alpha1.ExternalIPFirewall {
	return find[v1alpha1.ExternalIPFirewall](w, name)
}

// Firewalls returns this world's firewalls. There are none without the CRD.
func (w *World) Firewalls() []v1alpha1.ExternalIPFirewall {
	var list v1alpha1.ExternalIPFirewallList
	if err := w.Client.List(w.Ctx, &list, w.mine()); !meta.IsNoMatchError(err) {
		w.Must(client.IgnoreNotFound(err))
	}
	return list.Items
}

// EditFirewall changes a firewall's spec if it exists.
func (w *World) EditFirewall(name string, change func(*v1alpha1.ExternalIPFirewallSpec)) {
	edit(w, name, func(fw *v1alpha1.ExternalIPFirewall) { change(&fw.Spec) })
}

// DeleteFirewall asks for a firewall's deletion.
func (w *World) DeleteFirewall(name string) { remove[v1alpha1.ExternalIPFirewall](w, name) }

// AwaitFirewall waits until a firewall's Ready condition has a reason, for its current spec.
func (w *World) AwaitFirewall(name string, reason v1alpha1.Reason) (fw *v1alpha1.ExternalIPFirewall) {
	w.Await(func(g gomega.Gomega) {
		fw = w.Firewall(name)
		g.Expect(fw).NotTo(gomega.BeNil(), "firewall %s", name)
		expectReason(g, fw, fw.Status.Conditions, reason)
	})
	return fw
}

// OpenPorts returns what the groups on an instance's primary interface let in, such as "udp 10000-20000".
func (w *World) OpenPorts(instance string) (open []string) {
	if w.Cloud.GCE != nil {
		return w.Cloud.GCE.OpenPorts(instance, 0)
	}
	for _, id := range w.Cloud.GroupsOf(instance, 0) {
		for _, rule := range w.Cloud.Group(id).Direction(false) {
			ports := strings.TrimSuffix(fmt.Sprint(rule.FromPort, "-", rule.ToPort), fmt.Sprint("-", rule.FromPort))
			open = append(open, rule.Protocol+" "+ports)
		}
	}
	slices.Sort(open)
	return slices.Compact(open)
}

// AwaitPorts waits until exactly these ports are open on a node.
func (w *World) AwaitPorts(node string, ports ...string) {
	instance := InstanceOf(w.Node(node))
	w.Await(func(g gomega.Gomega) {
		g.Expect(w.OpenPorts(instance)).To(gomega.ConsistOf(ports), "the ports of node %s", node)
	})
}
