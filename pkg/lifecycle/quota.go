package lifecycle

import (
	"fmt"

	"externalip.dev/operator/pkg/problems"
)

// explainQuota adds to a refused allocation what counts against the quota, since the cloud's answer seldom says.
// That includes the marked addresses, which no object shows.
func explainQuota(s situation, problem problems.Problem) problems.Problem {
	if !s.Backoffs.OverQuota() {
		return problem
	}
	where := "the operator's region"
	if s.Region != "" {
		where = "region " + s.Region
	}
	cause := fmt.Sprintf("the cloud gives the account no more addresses in %s, where it has %d: %s",
		where, s.AddressCount, problem.Cause())
	remedy := "release an address there, or ask the cloud to raise the limit that `externalip-operator check` shows"
	if len(s.MarkedIPs) > 0 {
		cause += "; the quota also counts the addresses that wait for their release (" + nameIPs(s.MarkedIPs) + ")"
		remedy = "if nobody needs those back, run `kubectl externalip release --all`; or " + remedy
	}
	return problem.WithCause(cause).WithRemedy(remedy)
}
