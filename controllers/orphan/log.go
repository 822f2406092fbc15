package orphan

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
)

// logRelease logs a release that was sent, with the messages and keys of every other cloud write.
func logRelease(ctx context.Context, call inventory.Call, result inventory.Result) {
	if !result.Confirmed {
		return
	}
	logger := log.FromContext(ctx,
		"action", lifecycle.Release, "ip", call.Address.IP, "address", call.Address.ID, "object", call.Owner,
		"oldNode", "", "node", "", "cause", "the address had no ExternalIP")
	if result.Err != nil {
		logger.Info("A cloud call failed", "error", result.Err.Error())
		return
	}
	logger.Info("Wrote to the cloud")
}
