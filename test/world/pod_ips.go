package world

import (
	"errors"
	"fmt"
	"slices"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
)

// ToPod binds an address to a pod's own IP, under the CNI's default settings.
var ToPod = v1alpha1.PodBinding{BindTo: v1alpha1.BindToPod, InboundOnly: true}

// SetPodIP does what a kubelet would once the CNI has given a pod an IP.
func (w *World) SetPodIP(name, ip string) {
	w.EditPodStatus(name, func(status *corev1.PodStatus) { status.PodIP, status.PodIPs = ip, nil })
}

// EditPodStatus changes the status of a pod that exists.
func (w *World) EditPodStatus(name string, change func(*corev1.PodStatus)) {
	w.Must(retry.RetryOnConflict(conflictBackoff, func() error {
		pod := w.Pod(name)
		change(&pod.Status)
		return w.Client.Status().Update(w.Ctx, pod)
	}))
}

// StartPodWithIP creates a Ready pod that has a new secondary IP of its node, and returns that IP.
func (w *World) StartPodWithIP(name, node string, labels Labels, edits ...func(*corev1.Pod)) string {
	return w.startPodAt(w.Cloud.AssignIP(InstanceOf(w.Node(node)), 1, false), name, node, labels, edits...)
}

// StartPodWithGroup does the same for a pod with a security group of its own, and so a branch interface.
func (w *World) StartPodWithGroup(name, node string, labels Labels) string {
	ip := w.Cloud.AddBranch(InstanceOf(w.Node(node)))
	return w.startPodAt(ip, name, node, labels, func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{"vpc.amazonaws.com/pod-eni": `[{"privateIp":"` + ip + `"}]`}
	})
}

func (w *World) startPodAt(ip, name, node string, labels Labels, edits ...func(*corev1.Pod)) string {
	w.AddPod(name, node, labels, edits...)
	w.SetPodIP(name, ip)
	w.SetPodCondition(name, corev1.PodReady, corev1.ConditionTrue)
	return ip
}

// SetEndpointPods makes these pods the ready endpoints of a Service, on its own ports.
func (w *World) SetEndpointPods(service client.ObjectKey, pods ...string) {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: service.Name,
			Labels: labels.Merge(labels.Set(w.mine()), labels.Set{discoveryv1.LabelServiceName: service.Name}),
		},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	for _, port := range w.Service(service).Spec.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Port: &port.Port})
	}
	for _, name := range pods {
		pod := w.Pod(name)
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{pod.Status.PodIP}, NodeName: &pod.Spec.NodeName,
			TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: name},
		})
	}
	if err := w.Client.Update(w.Ctx, slice); apierrors.IsNotFound(err) {
		w.Create(slice)
	} else {
		w.Must(err)
	}
}

// AwaitAt waits until the cloud has an ExternalIP's address on a private IP, or on nothing, and its status says so.
func (w *World) AwaitAt(name, privateIP string) (ip *v1alpha1.ExternalIP) {
	w.Await(func(g gomega.Gomega) {
		ip = w.IP(name)
		g.Expect(ip).NotTo(gomega.BeNil())
		g.Expect(ip.Status.PublicIPAddress).NotTo(gomega.BeEmpty())
		g.Expect(ip.Status.PrivateIPAddress).To(gomega.Equal(privateIP), Message(ip))
		g.Expect(w.Cloud.Address(ip.AddressID()).PrivateIP).To(gomega.Equal(privateIP))
	})
	return ip
}

// checkPodIPs looks for an address that the operator has put on a pod's own IP, which that pod has given up.
func (s snapshot) checkPodIPs() (err error) {
	for _, address := range s.addresses {
		if !address.Secondary || address.Tags[v1alpha1.TagCluster] != s.ID {
			continue
		}
		ip := first(s.ips, func(ip *v1alpha1.ExternalIP) bool {
			return ip.Annotations[v1alpha1.AnnotationAddressID] == address.ID && !ip.ObserveOnly()
		})
		if ip == nil || ip.Status.Binding == nil {
			continue // Its object was removed by force.
		}
		if !slices.ContainsFunc(s.pods, func(pod corev1.Pod) bool {
			ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
			return pod.UID == ip.Status.Binding.PodUID && pod.Status.PodIP == address.PrivateIP && !ended
		}) {
			err = errors.Join(err, fmt.Errorf("%s stays on %s, which its pod has given up (promise 13)",
				address.ID, address.PrivateIP))
		}
	}
	return err
}

// leavesPodIP reports whether a call takes the address off a pod's IP by a saved record, which no pause forbids.
func (a audit) leavesPodIP() bool {
	return a.before.Secondary && a.anyReply(func(r apiReply) bool {
		return a.has(r.ip) && r.ip.Status.Binding != nil && r.ip.Status.Binding.PodIP == a.before.PrivateIP
	})
}

// checkPodIPBinding fails a binding to a secondary IP that no saved record names.
func (a audit) checkPodIPBinding() {
	if a.after.Secondary && !a.authorized(func(ip *v1alpha1.ExternalIP) bool {
		return a.has(ip) && ip.Status.Binding != nil && ip.Status.Binding.PodIP == a.after.PrivateIP
	}) {
		a.breaks(13, "%s went to the private IP %s with no saved record of that", a.after.ID, a.after.PrivateIP)
	}
}

// hasPodIP reports whether a pod's IP is on an interface of its node.
func (s snapshot) hasPodIP(pod *corev1.Pod) (assigned bool) {
	if node := s.node(pod.Spec.NodeName); node != nil {
		s.Cloud.ByHand(func(tx *cloudmodel.Tx) {
			instance, _ := tx.Instance(InstanceOf(node))
			_, assigned = instance.InterfaceWith(pod.Status.PodIP)
		})
	}
	return assigned
}
