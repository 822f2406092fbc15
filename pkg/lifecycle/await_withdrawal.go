package lifecycle

import (
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// Publication is a DNSEndpoint that has an address's IP, or that could not be read. It is zero if there is none.
type Publication struct {
	// Endpoint is its namespace and name.
	Endpoint string
	Err      error
}

// awaitWithdrawal holds a release back, so that no record is left to point at an IP that anybody may get.
func awaitWithdrawal(s situation) result {
	cause := fmt.Sprintf("the deletion goes on once %s is no longer in DNSEndpoint %s",
		s.Address.IP, s.Published.Endpoint)
	if s.Published.Err != nil {
		cause += ", which cannot be read: " + s.Published.Err.Error()
	}
	problem := problems.Because(v1alpha1.ReasonDNSWithdrawing, cause).
		WithRemedy("if that lasts, check that the operator may read and change it, and that it has no finalizer")
	// Nothing watches DNSEndpoints.
	waited := s.Now.Sub(s.Object.DeletionTimestamp.Time)
	interval := min(max(waited/pollsPerWait, s.Timing.Poll), maxPollInterval*s.Timing.Poll)
	return result{
		problem: orRetain(problem), about: aboutBinding, blocked: waited >= s.Timing.Resync,
		recheck: s.Now.Add(interval),
	}.last()
}
