package provider

import "fmt"

// Verdict is the result of one check.
type Verdict string

// The verdicts.
const (
	Passed   Verdict = "ok"
	Failed   Verdict = "FAILED"
	Untested Verdict = "untested"
	// Warning means that something optional is missing.
	Warning Verdict = "warning"
)

// CheckRequest says what a Check can test with.
type CheckRequest struct {
	ClusterID string
	// InstanceIDs are those of at most BatchSize nodes.
	InstanceIDs []string
	// ToAdopt are addresses that the cluster's objects name, and that do not have its id yet.
	ToAdopt []Address
}

// LeftToTrial is the detail of what only a real write can test.
const LeftToTrial = "only a real write can test this; run externalip-operator trial"

// Finding is one line of a Check.
type Finding struct {
	Subject string  `json:"subject"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail,omitempty"`
}

// CallFinding is for a read that was made to test a permission. An error that may pass leaves it untested.
func CallFinding(subject string, err error) Finding {
	switch KindOf(err) {
	case "":
		return Finding{Subject: subject, Verdict: Passed}
	case Throttled, OutcomeUnknown:
		return Finding{Subject: subject, Verdict: Untested, Detail: err.Error()}
	}
	return Finding{Subject: subject, Verdict: Failed, Detail: err.Error()}
}

// QuotaFinding fails if a quota is used up.
func QuotaFinding(what string, used, limit int) Finding {
	finding := Finding{Subject: "quota of " + what, Verdict: Passed, Detail: fmt.Sprintf("%d of %d used", used, limit)}
	if used >= limit {
		finding.Verdict = Failed
	}
	return finding
}

// AccountFinding names the account in use. The operator works without knowing it, so this never fails.
func AccountFinding(identity Identity, err error) Finding {
	if err != nil {
		return Finding{Subject: "account", Verdict: Untested, Detail: err.Error()}
	}
	return Finding{Subject: "account", Verdict: Passed, Detail: identity.Account}
}
