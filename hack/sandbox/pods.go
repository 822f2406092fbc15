package main

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/test/world"
)

const (
	controllers = "daemonset,deployment,replicaset,statefulset,garbagecollector,namespace,resourcequota," +
		"endpointslice,disruption"
	// podIP is from a range for documentation. No container runs, so the pods can share it.
	podIP           = "192.0.2.1"
	kubeletInterval = 250 * time.Millisecond
)

// runPods starts the real scheduler and workload controllers, and a stand-in for the kubelets.
func runPods(w *world.World, ports *openPorts) (stop func()) {
	scheduler, err := w.SpawnComponent("kube-scheduler")
	w.Must(err)
	manager, err := w.SpawnComponent("kube-controller-manager", "--controllers="+controllers)
	if err != nil {
		scheduler.Kill()
	}
	w.Must(err)
	go wait.UntilWithContext(w.Ctx, func(ctx context.Context) {
		playKubelets(ctx, w.Client, ports)
		showExternalIPs(ctx, w)
	}, kubeletInterval)
	return func() {
		scheduler.Kill()
		manager.Kill()
	}
}

// playKubelets reports scheduled pods as running, and finishes their deletion. What fails is done next time.
func playKubelets(ctx context.Context, cluster client.Client, ports *openPorts) {
	var pods corev1.PodList
	if cluster.List(ctx, &pods) != nil {
		return
	}
	ports.serve(ctx, pods.Items)
	for i := range pods.Items {
		pod := &pods.Items[i]
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		switch {
		case pod.DeletionTimestamp != nil:
			_ = cluster.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
		case pod.Spec.NodeName != "" && !ended && isTrue(pod, corev1.PodReady) != gatesPass(pod),
			pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending:
			setRunning(pod)
			_ = cluster.Status().Update(ctx, pod)
		}
	}
}

func setRunning(pod *corev1.Pod) {
	pod.Status.Phase, pod.Status.PodIP, pod.Status.ContainerStatuses = corev1.PodRunning, podIP, nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		})
	}
	setCondition(pod, corev1.ContainersReady, true)
	setCondition(pod, corev1.PodReady, gatesPass(pod))
}

func setCondition(pod *corev1.Pod, kind corev1.PodConditionType, value bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if value {
		condition.Status = corev1.ConditionTrue
	}
	others := slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	pod.Status.Conditions = slices.Concat(others, []corev1.PodCondition{condition})
}

func isTrue(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func gatesPass(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return !isTrue(pod, gate.ConditionType)
	})
}
