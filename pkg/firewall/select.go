package firewall

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/provider"
)

// Selector returns a test for the ExternalIPs that a firewall's selector matches. With an error, it passes none.
func Selector(fw *v1alpha1.ExternalIPFirewall) (func(*v1alpha1.ExternalIP) bool, error) {
	selector, err := metav1.LabelSelectorAsSelector(&fw.Spec.ExternalIPSelector)
	return func(ip *v1alpha1.ExternalIP) bool {
		seen := make(labels.Set, len(ip.Labels)+1)
		maps.Copy(seen, ip.Labels)
		seen[v1alpha1.SelectorKeyName] = ip.Name
		return err == nil && selector.Matches(seen)
	}, err
}

// TargetsOf returns where an address is, and where a call is binding it. So the ports open while that call is made.
// seen is the association as the cloud last showed it.
func TargetsOf(ip *v1alpha1.ExternalIP, seen provider.Association) (targets []Target) {
	deviceIndex := ip.Spec.DeviceIndex()
	if ip.OnPod() {
		deviceIndex = 0
	}
	status := &ip.Status
	if status.InstanceID != "" && !records.Lost(status) {
		holder := Target{InstanceID: status.InstanceID, DeviceIndex: deviceIndex}
		if seen.InstanceID == status.InstanceID {
			holder.InterfaceID, holder.PrivateIP, holder.Network = seen.InterfaceID, seen.PrivateIP, seen.Network
			if ip.OnPod() {
				holder.InterfaceID, holder.PodInterfaceID = "", seen.InterfaceID
			}
		}
		targets = append(targets, holder)
	}
	binding := records.BindingOf(status)
	stuck := records.Lost(status) || meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionPaused)
	if binding.Phase == v1alpha1.BindingRequested && status.InstanceID == "" && !stuck {
		targets = append(targets, Target{InstanceID: binding.InstanceID, DeviceIndex: deviceIndex, Arriving: true})
	}
	return targets
}

// Concerns reports whether a firewall is to open its ports on the node of an ExternalIP.
func Concerns(fw *v1alpha1.ExternalIPFirewall, ip *v1alpha1.ExternalIP) bool {
	selects, _ := Selector(fw)
	return fw.DeletionTimestamp == nil && selects(ip) && !Reassigned(fw, ip)
}

// OpenOn reports whether a firewall's status shows the ports of its current spec open on an instance.
func OpenOn(fw *v1alpha1.ExternalIPFirewall, instance string) bool {
	return fw.Status.ObservedGeneration == fw.Generation &&
		slices.ContainsFunc(fw.Status.Nodes, func(node v1alpha1.FirewallNode) bool {
			return node.InstanceID == instance && node.Open
		})
}
