package frozen

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

var explanations = map[provider.Kind]placement.Problem{
	provider.Throttled:        {Reason: v1alpha1.ReasonThrottled, Message: "the operator slows down and retries"},
	provider.Quota:            {Reason: v1alpha1.ReasonQuotaExceeded, Message: "raise the quota or release an address"},
	provider.DailyQuota:       {Reason: v1alpha1.ReasonDailyQuota, Message: "wait for the next day or raise the quota; a longer idleTimeout saves allocations"},
	provider.NotFound:         {Reason: v1alpha1.ReasonCloudBusy, Message: "the cloud may be lagging, so the operator retries"},
	provider.InstanceNotFound: {Reason: v1alpha1.ReasonInstanceNotFound, Message: "check the region and the node's providerID, or delete the Node if its instance is gone"},
	provider.HasPublicIP:      {Reason: v1alpha1.ReasonNodeHasPublicIP, Message: "launch nodes without one, or set replacePublicIP"},
	provider.Busy:             {Reason: v1alpha1.ReasonCloudBusy, Message: "the operator retries"},
	provider.Denied:           {Reason: v1alpha1.ReasonPermissionDenied, Message: "check the operator's credentials and policy with `externalip-operator check`"},
	provider.Rejected:         {Reason: v1alpha1.ReasonCloudRejected, Message: "mend that cause, and the operator retries"},
	provider.TokenSpent:       {Reason: v1alpha1.ReasonCloudUnavailable, Message: "the operator retries"},
	provider.OutcomeUnknown:   {Reason: v1alpha1.ReasonCloudUnavailable, Message: "the operator retries; if this lasts, check its route to the cloud's API"},
}

// Explain gives the cloud's answer and what to do about it.
func Explain(err error) placement.Problem {
	explanation := explanations[provider.KindOf(err)]
	explanation.Message = err.Error() + "; " + explanation.Message
	return explanation
}
