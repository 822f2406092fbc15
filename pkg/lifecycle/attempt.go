package lifecycle

import (
	"fmt"
	"strconv"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// An attempt is the record of a call that allocates or adopts. Its id has the form <series>-<n>.

// attemptID stays the same after an unknown outcome, so that a cloud with client tokens gives the same address again.
func attemptID(s situation) string {
	if s.status.Attempt != nil {
		return s.status.Attempt.ID
	}
	return s.Nonce + "-1"
}

func nextAttemptID(id string) string {
	series, count, _ := strings.Cut(id, "-")
	n, _ := strconv.Atoi(count)
	return fmt.Sprintf("%s-%d", series, n+1)
}

// inSeries reports whether an id is of the same series as an attempt.
func inSeries(id string, attempt *v1alpha1.Attempt) bool {
	series, _, _ := strings.Cut(attempt.ID, "-")
	return strings.HasPrefix(id, series+"-")
}

// outcomeUnknown reports whether an unanswered call may still turn out to have worked.
func outcomeUnknown(in Input) bool {
	attempt := in.Object.Status.Attempt
	return attempt != nil && attempt.SentAt != nil && !in.Listing.At.After(attempt.SentAt.Add(in.Timing.Outcome))
}

// awaitOutcome asks for listings until one shows the result of an unanswered call, or is late enough to rule it out.
func awaitOutcome(s situation) result {
	const minListings = 4
	problem := problems.Because(v1alpha1.ReasonOutcomeUnknown,
		"a call went unanswered, so the operator looks for its result before going on").WithRemedy(noActionNeeded)
	if s.Listing.Err != nil {
		problem = Explain(s.Listing.Err)
	}
	interval := min(s.Timing.Fresh, s.Timing.Outcome/minListings)
	return result{problem: problem, wantsListing: true, recheck: s.Now.Add(interval)}
}

// withAttemptEnded returns a status in which no call is in flight.
func withAttemptEnded(status v1alpha1.ExternalIPStatus) v1alpha1.ExternalIPStatus {
	if status.Attempt != nil {
		status.Attempt = &v1alpha1.Attempt{ID: status.Attempt.ID, AddressID: status.Attempt.AddressID}
	}
	return status
}
