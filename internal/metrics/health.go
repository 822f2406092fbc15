package metrics

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
)

// recently is the period that externalip_recent_moves counts.
const recently = 30 * time.Minute

var (
	ready = prometheus.NewDesc("externalip_ready",
		"1 if an ExternalIP, pool, claim or firewall is Ready, and 0 if not.",
		[]string{"kind", "namespace", "name", "reason"}, nil)
	wasWorking = prometheus.NewDesc("externalip_was_working",
		"1 for an ExternalIP or a claim whose address has been on a node, unless it is paused or being deleted.",
		[]string{"kind", "namespace", "name"}, nil)
	failoverReady = prometheus.NewDesc("externalip_failover_ready",
		"1 if an ExternalIP or a claim with spec.failover can fail over, and 0 if not.",
		[]string{"kind", "namespace", "name"}, nil)
	recentMoves = prometheus.NewDesc("externalip_recent_moves",
		"How often the address of an ExternalIP or a claim has left a node in the last 30 minutes.",
		[]string{"kind", "namespace", "name"}, nil)
)

// collectHealth reports the Ready condition of every object. It reports the rest of a claim's member under the claim's
// name, so that one fault is one alert.
func (s State) collectHealth(ctx context.Context, samples chan<- prometheus.Metric) error {
	var (
		ips       v1alpha1.ExternalIPList
		pools     v1alpha1.ExternalIPPoolList
		claims    v1alpha1.ExternalIPClaimList
		firewalls v1alpha1.ExternalIPFirewallList
		err       error
	)
	for _, list := range []client.ObjectList{&ips, &pools, &claims, &firewalls} {
		err = errors.Join(err, s.Cache.List(ctx, list, client.UnsafeDisableDeepCopy))
	}
	members, othersPools := map[client.ObjectKey]*v1alpha1.ExternalIP{}, map[string]bool{}
	for i := range ips.Items {
		ip := &ips.Items[i]
		if !s.Scope.Has(ip) {
			continue
		}
		samples <- readiness("ExternalIP", ip, ip.Status.Conditions)
		if ip.Claimed() {
			members[ip.Claim()] = ip
		} else {
			collectAddressHealth(samples, "ExternalIP", ip, ip)
		}
	}
	for i := range pools.Items {
		pool := &pools.Items[i]
		if othersPools[pool.Name] = !s.Scope.Has(pool); !othersPools[pool.Name] {
			samples <- readiness("ExternalIPPool", pool, pool.Status.Conditions)
		}
	}
	for i := range claims.Items {
		claim := &claims.Items[i]
		if othersPools[claim.Spec.PoolName] {
			continue
		}
		samples <- readiness("ExternalIPClaim", claim, claim.Status.Conditions)
		if member := members[client.ObjectKeyFromObject(claim)]; member != nil {
			collectAddressHealth(samples, "ExternalIPClaim", claim, member)
		}
	}
	for i := range firewalls.Items {
		if fw := &firewalls.Items[i]; s.Scope.Has(fw) {
			samples <- readiness("ExternalIPFirewall", fw, fw.Status.Conditions)
		}
	}
	return err
}

func readiness(kind string, object client.Object, conditions []metav1.Condition) prometheus.Metric {
	var condition metav1.Condition
	if found := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); found != nil {
		condition = *found
	}
	return gauge(ready, truth(&condition), kind, object.GetNamespace(), object.GetName(), condition.Reason)
}

func truth(condition *metav1.Condition) float64 {
	if condition.Status == metav1.ConditionTrue {
		return 1
	}
	return 0
}

// collectAddressHealth reports on ip under the name of its user, which is itself or its claim.
func collectAddressHealth(samples chan<- prometheus.Metric, kind string, user client.Object, ip *v1alpha1.ExternalIP) {
	if ip.Deleting() || meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionPaused) {
		return
	}
	labels := []string{kind, user.GetNamespace(), user.GetName()}
	history := records.HistoryOf(&ip.Status)
	if ip.Claimed() { // What the member did before does not count for the claim.
		history = slices.DeleteFunc(history, func(entry v1alpha1.HistoryEntry) bool {
			return entry.Until != nil && entry.From != nil && entry.From.Time.Before(user.GetCreationTimestamp().Time)
		})
	}
	if len(history) > 0 {
		samples <- gauge(wasWorking, 1, labels...)
	}
	if condition := meta.FindStatusCondition(ip.Status.Conditions, v1alpha1.ConditionFailoverReady); condition != nil {
		samples <- gauge(failoverReady, truth(condition), labels...)
	}
	moves := slices.DeleteFunc(history, func(entry v1alpha1.HistoryEntry) bool {
		return entry.Until == nil || time.Since(entry.Until.Time) > recently
	})
	// A member that serves nodes moves whenever they come and go.
	if ip.Pool() == "" || ip.Claimed() {
		samples <- gauge(recentMoves, float64(len(moves)), labels...)
	}
}
