package main

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"externalip.dev/operator/test/world"
)

// kubeletPorts holds, by the name of each node, the port on loopback where the operator probes it.
type kubeletPorts map[string]*world.Port

// launch starts an instance, and registers its Node with what the scheduler and a probe look for.
func (ports kubeletPorts) launch(w *world.World, name string) {
	ports[name] = w.OpenPort()
	w.AddNode(name, nil, ports[name].Kubelet, func(node *corev1.Node) {
		node.Labels[corev1.LabelHostname] = node.Name
		node.Status.Allocatable = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"),
			corev1.ResourcePods: resource.MustParse("110"),
		}
	})
}

// setAnswering does nothing for a Node that was made with kubectl, which has no port.
func (ports kubeletPorts) setAnswering(name string, answers bool) {
	port, launched := ports[name]
	if !launched {
		return
	}
	if answers {
		port.Answer()
	} else {
		port.Refuse()
	}
}
