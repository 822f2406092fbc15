package externalip

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
)

// stepLogger returns a logger whose lines say what a step does, to which address, and why.
func stepLogger(ctx context.Context, step lifecycle.Step) logr.Logger {
	logger := log.FromContext(ctx,
		"action", step.Action, "ip", step.Address.IP, "address", step.Address.ID, "object", step.Object.Name)
	if step.Action.Operation() == "" {
		return logger
	}
	return logger.WithValues("oldNode", step.OldNode, "node", step.Target.Node.Name, "cause", step.Why())
}

// announceRemoval tells a Node why it has lost its address, if that is what a change of the status says.
func (p *pass) announceRemoval(ctx context.Context, before, after *v1alpha1.ExternalIP) {
	ended := records.Ended(&before.Status, &after.Status)
	// An address that is given up is still on the node, and one on a pod's IP was never the node's.
	if ended == nil || ended.EndCause == v1alpha1.CauseGivenUp || before.OnPod() {
		return
	}
	metrics.Moves.WithLabelValues(string(ended.EndCause)).Inc()
	node, err := kube.Find[corev1.Node](ctx, p.Client, ended.NodeName)
	if err != nil || node == nil || lookup.NodeOf(node, p.Cloud).Instance != ended.InstanceID {
		return
	}
	cause := fmt.Sprintf("lost %s of ExternalIP %s: %s", ended.IP, after.Name, ended.EndCause.Describe())
	p.Events.Record(node, problems.Because(v1alpha1.ReasonAddressRemoved, cause).
		WithRemedy("to see where it went, run kubectl externalip history "+ended.IP))
}
