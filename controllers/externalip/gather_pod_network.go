package externalip

import (
	"context"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// networkPlugin lets all objects share one read of the plugin's DaemonSet in each resync period.
type networkPlugin struct {
	mu         sync.Mutex
	readAt     time.Time
	containers []corev1.Container
}

// keepsSource reports whether the connections that a pod opens come from its own IP. It goes by the last read while
// the DaemonSet cannot be read, so that no unbinding waits for that.
func (r *Reconciler) keepsSource(ctx context.Context, pod *corev1.Pod) bool {
	network, plugin := r.Cloud.Parts().PodNetwork, &r.networkPlugin
	if network == nil {
		return false
	}
	plugin.mu.Lock()
	defer plugin.mu.Unlock()
	if r.Timing.Since(plugin.readAt) >= r.Timing.Resync {
		ctx, cancel := context.WithTimeout(ctx, r.Timing.Fresh)
		defer cancel()
		var daemons appsv1.DaemonSet
		if err := r.Live.Get(ctx, network.DaemonSet(), &daemons); client.IgnoreNotFound(err) != nil {
			log.FromContext(ctx).Error(err, "Cannot read the settings of the network plugin")
		} else {
			plugin.containers = daemons.Spec.Template.Spec.Containers
		}
		plugin.readAt = r.Timing.Now()
	}
	return network.KeepsSource(plugin.containers, pod)
}
