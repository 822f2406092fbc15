package externalip

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/pkg/problems"
)

// announce records an Event if the pass ends on another note than it began.
func (p *pass) announce(ctx context.Context, before *v1alpha1.ExternalIP) {
	if p.ip == nil {
		return
	}
	kinds := []string{
		v1alpha1.ConditionPaused, v1alpha1.ConditionDeletionBlocked, v1alpha1.ConditionReady,
		v1alpha1.ConditionFailoverReady, v1alpha1.ConditionMoveRefused,
	}
	for _, kind := range kinds {
		old := problems.Of(before.Status.Conditions, kind)
		news := problems.Of(p.ip.Status.Conditions, kind)
		if news == old || news.Reason == "" {
			continue
		}
		p.Events.AnnounceOn(p.ip, kind, problems.Stored(news.Reason, news.Message, p.ip.Status.Remedy))
		if !news.Routine() {
			log.FromContext(ctx).Info("Waiting", "reason", news.Reason, "message", news.Message)
		}
		hadAddress := before.Status.AddressID != ""
		if hadAddress && news.Reason != old.Reason && slices.Contains(metrics.DriftReasons, news.Reason) {
			metrics.Drift.WithLabelValues(string(news.Reason)).Inc()
		}
	}
}
