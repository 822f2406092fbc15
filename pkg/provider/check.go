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

// Finding is one line of a Check.
type Finding struct {
	Subject string
	Verdict Verdict
	Detail  string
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
