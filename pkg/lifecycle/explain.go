package lifecycle

import (
	"errors"
	"fmt"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

const noActionNeeded = "no action is needed"

type explanation struct {
	reason v1alpha1.Reason
	remedy string
}

var explanations = map[provider.Kind]explanation{
	provider.Throttled: {v1alpha1.ReasonThrottled, "the operator slows down and retries"},
	provider.Quota:     {v1alpha1.ReasonQuotaExceeded, "raise the quota that the cloud names, or use less of it"},
	provider.DailyQuota: {v1alpha1.ReasonDailyQuota,
		"wait for the next day or raise the quota; a longer idleTimeout saves allocations"},
	provider.NotFound: {v1alpha1.ReasonCloudBusy, "the cloud may be lagging, so the operator retries"},
	provider.InstanceNotFound: {v1alpha1.ReasonInstanceNotFound,
		"delete the Node if its instance has ended, or else compare its providerID with the operator's --region"},
	provider.HasPublicIP: {v1alpha1.ReasonNodeHasPublicIP,
		"launch nodes without a public IP, or set tencent.replacePublicIP in the ExternalIP or its pool's template"},
	provider.Busy:      {v1alpha1.ReasonCloudBusy, "the operator retries"},
	provider.Unsettled: {v1alpha1.ReasonCloudBusy, "the operator retries"},
	provider.Denied: {v1alpha1.ReasonPermissionDenied,
		"check the operator's credentials and policy with `externalip-operator check`"},
	provider.Rejected: {
		v1alpha1.ReasonCloudRejected,
		"correct what the cloud's answer names, and the operator retries",
	},
	provider.TokenSpent: {v1alpha1.ReasonCloudUnavailable, "the operator retries"},
	provider.OutcomeUnknown: {v1alpha1.ReasonCloudUnavailable,
		"the operator retries; if this lasts, check its route to the cloud's API"},
}

// Explain gives the cloud's answer and what to do about it.
func Explain(err error) problems.Problem {
	if errors.Is(err, inventory.ErrCloudMismatch) {
		return problems.Because(v1alpha1.ReasonCloudMismatch, err.Error()).
			WithRemedy("nothing is changed until the operator's credentials and --region are those of the cluster; " +
				"if they already are, allow it to describe instances, so that it can find the nodes")
	}
	known := explanations[provider.KindOf(err)]
	return problems.Because(known.reason, err.Error()).WithRemedy(known.remedy)
}

// WithRegion adds the operator's region to a refusal whose remedy depends on it, unless the cloud has named it.
func WithRegion(problem problems.Problem, region string) problems.Problem {
	regional := problem.Reason == v1alpha1.ReasonDailyQuota || problem.Reason == v1alpha1.ReasonInstanceNotFound
	if !regional || strings.Contains(problem.Cause(), region) {
		return problem
	}
	return problem.WithCause("in region " + region + ": " + problem.Cause())
}

func podIPUnknown(step Step) problems.Problem {
	cause := fmt.Sprintf("the pod's IP %s is on no network interface of node %s",
		step.Target.PodIP, step.Target.Node.Name)
	return problems.Because(v1alpha1.ReasonPodIPUnusable, cause).WithRemedy(
		"use the VPC CNI with no overlay network, or set bindTo: Node")
}
