package plan

import (
	"context"
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// quotaProblems says whether the account has room for the most addresses that the actions add at any one time. The
// copy of the cloud has no quota, so that the plan shows all that is asked for.
func quotaProblems(ctx context.Context, cloud provider.Reader, actions []*Action) ([]Problem, error) {
	added, most := 0, 0
	for _, action := range actions {
		if action.Verb == Allocate && !action.ownRange {
			added++
		} else if action.Verb == Release {
			added--
		}
		most = max(most, added)
	}
	if most == 0 {
		return nil, nil
	}
	problem := Problem{Kind: "Quota", Name: "addresses", Reason: v1alpha1.ReasonQuotaExceeded}
	switch usage, err := cloud.AddressQuota(ctx); {
	case provider.KindOf(err) == provider.Denied:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read the quota of addresses: %w", err)
	case usage.Limit == 0 || usage.Used+most <= usage.Limit:
		return nil, nil
	default:
		problem.Message = fmt.Sprintf("the account has %d of the %d that it may have, and the plan needs %d more; "+
			"ask the cloud for a quota of %d", usage.Used, usage.Limit, most, usage.Used+most)
		return []Problem{problem}, nil
	}
}
