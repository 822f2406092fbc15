package metrics

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
)

const collectTimeout = 5 * time.Second

var (
	addresses = prometheus.NewDesc("externalip_addresses",
		"ExternalIPs by state and pool.", []string{"state", "pool"}, nil)
	addressInfo = prometheus.NewDesc("externalip_address_info",
		"The ExternalIP, pool and node of each IP. Always 1.", []string{"ip", "name", "pool", "node"}, nil)
	refusedNodes = prometheus.NewDesc("externalip_nodes_refused_external_ip",
		"Nodes that have lost their external IP, and that the cloud gives none back.", nil, nil)
	waitingNodes = prometheus.NewDesc("externalip_waiting_nodes",
		"Nodes that ask for an address and have none. The pool is empty if it does not exist.", []string{"pool"}, nil)
)

// State counts objects in the cache when it is scraped, so that no series outlives its object.
type State struct {
	Cache client.Reader
	Scope kube.Scope
	Quota *Quota
	// Elected is closed on the leader. A standby reports nothing, so that sums count each object once.
	Elected <-chan struct{}
}

// Describe implements prometheus.Collector.
func (State) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- quotaUsed
	descriptions <- quotaLimit
	descriptions <- addresses
	descriptions <- addressInfo
	descriptions <- refusedNodes
	descriptions <- waitingNodes
	descriptions <- ready
	descriptions <- wasWorking
	descriptions <- failoverReady
	descriptions <- recentMoves
	descriptions <- firewallReady
	descriptions <- firewallNodes
}

// Collect implements prometheus.Collector.
func (s State) Collect(samples chan<- prometheus.Metric) {
	select {
	case <-s.Elected:
	default:
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), collectTimeout)
	defer cancel()
	if err := s.collectAddresses(ctx, samples); err != nil {
		samples <- prometheus.NewInvalidMetric(addresses, err)
	}
	if err := s.collectHealth(ctx, samples); err != nil {
		samples <- prometheus.NewInvalidMetric(ready, err)
	}
	if err := s.collectFirewalls(ctx, samples); err != nil {
		samples <- prometheus.NewInvalidMetric(firewallReady, err)
	}
	if err := s.collectWaiting(ctx, samples); err != nil {
		samples <- prometheus.NewInvalidMetric(waitingNodes, err)
	}
	s.Quota.collect(ctx, samples)
}

func (s State) collectAddresses(ctx context.Context, samples chan<- prometheus.Metric) error {
	var ips v1alpha1.ExternalIPList
	if err := s.Cache.List(ctx, &ips, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	type series struct {
		state v1alpha1.State
		pool  string
	}
	counts, refused := map[series]float64{}, 0
	for i := range ips.Items {
		ip := &ips.Items[i]
		if !s.Scope.Has(ip) {
			continue
		}
		counts[series{cmp.Or(ip.Status.State, v1alpha1.StatePending), ip.Pool()}]++
		refused += records.RefusedNodes(&ip.Status)
		// A lost IP may be somebody else's by now.
		if ip.Status.PublicIPAddress != "" && !records.Lost(&ip.Status) {
			samples <- gauge(addressInfo, 1, ip.Status.PublicIPAddress, ip.Name, ip.Pool(), ip.Status.NodeName)
		}
	}
	samples <- gauge(refusedNodes, float64(refused))
	for labels, count := range counts {
		samples <- gauge(addresses, count, string(labels.state), labels.pool)
	}
	return nil
}

func (s State) collectWaiting(ctx context.Context, samples chan<- prometheus.Metric) error {
	var pools v1alpha1.ExternalIPPoolList
	if err := s.Cache.List(ctx, &pools); err != nil {
		return err
	}
	exists := map[string]bool{}
	for _, pool := range pools.Items {
		exists[pool.Name] = true
		if s.Scope.Has(&pool) {
			samples <- gauge(waitingNodes, float64(pool.Status.WaitingNodes), pool.Name)
		}
	}
	var nodes corev1.NodeList
	err := s.Cache.List(ctx, &nodes, client.HasLabels{v1alpha1.LabelPool}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	withoutPool := 0.0
	for i := range nodes.Items {
		node := &nodes.Items[i]
		if !exists[node.Labels[v1alpha1.LabelPool]] && node.Annotations[v1alpha1.AnnotationWaitingSince] != "" {
			withoutPool++
		}
	}
	samples <- gauge(waitingNodes, withoutPool, "")
	return nil
}

func gauge(description *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
}
