package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// OrphanGroups is set by the orphan sweep.
var OrphanGroups = registry.NewGauge(prometheus.GaugeOpts{
	Name: "externalip_orphan_groups",
	Help: "Security groups of this cluster that have had no firewall for the grace period.",
})

var (
	firewallReady = prometheus.NewDesc("externalip_firewall_ready",
		"1 if a firewall is Ready, and 0 if not. Paused ones are left out.", []string{"name"}, nil)
	firewallNodes = prometheus.NewDesc("externalip_firewall_nodes",
		"Nodes of a firewall's addresses, by whether its ports are open or closed.", []string{"name", "ports"}, nil)
)

func (s State) collectFirewalls(ctx context.Context, samples chan<- prometheus.Metric) error {
	var firewalls v1alpha1.ExternalIPFirewallList
	err := s.Cache.List(ctx, &firewalls, client.UnsafeDisableDeepCopy)
	for i := range firewalls.Items {
		fw := &firewalls.Items[i]
		if !s.Scope.Has(fw) || fw.Spec.Paused {
			continue
		}
		var ready, closed float64
		if meta.IsStatusConditionTrue(fw.Status.Conditions, v1alpha1.ConditionReady) {
			ready = 1
		}
		for _, node := range fw.Status.Nodes {
			if !node.Open && !node.Leaving {
				closed++
			}
		}
		samples <- gauge(firewallReady, ready, fw.Name)
		samples <- gauge(firewallNodes, float64(fw.Status.NodeCount), fw.Name, "open")
		samples <- gauge(firewallNodes, closed, fw.Name, "closed")
	}
	return err
}
