package provider

import "fmt"

// Verdict is the result of one check.
type Verdict string

// The verdicts.
const (
	Passed   Verdict = "ok"
	Failed   Verdict = "FAILED"
	Untested Verdict = "untested"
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
