package diagnose

import (
	"fmt"
	"io"
	"text/tabwriter"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// Explanation is the chain from a label to the cloud's answer.
type Explanation struct {
	Chain []Link `json:"chain"`
	// Reason is that of the first broken link, if it has one.
	Reason v1alpha1.Reason `json:"reason,omitempty"`
	Advice string          `json:"advice"`
}

// Link is one step of the chain.
type Link struct {
	Subject string `json:"subject"`
	OK      bool   `json:"ok"`
	Detail  string `json:"detail"`
}

func (e *Explanation) addOK(subject, detail string) {
	e.Chain = append(e.Chain, Link{Subject: subject, OK: true, Detail: detail})
}

// addProblem adds a broken link. The first one gives the advice.
func (e *Explanation) addProblem(subject string, problem problems.Problem) {
	detail := problem.Cause()
	if problem.Reason != "" {
		detail = string(problem.Reason) + ": " + detail
	}
	e.Chain = append(e.Chain, Link{Subject: subject, Detail: detail})
	if e.Advice == "" {
		e.Reason, e.Advice = problem.Reason, adviceFor(problem)
	}
}

// adviceFor falls back on the whole message, which ends with the remedy where that is not stored apart: on the
// DNSReady and Paused conditions, and under an older operator or CRD.
func adviceFor(problem problems.Problem) string {
	if problem.Remedy() != "" {
		return problem.Remedy()
	}
	mayNeedHelp := problem.Reason == v1alpha1.ReasonDNSPending || problem.Reason == v1alpha1.ReasonPaused
	if problem.Routine() && !mayNeedHelp {
		return "wait, since this passes by itself"
	}
	return problem.Message
}

// Print writes the chain, and then what to do.
func (e *Explanation) Print(to io.Writer) error {
	const padding = 2
	table := tabwriter.NewWriter(to, 0, 0, padding, ' ', 0)
	for _, link := range e.Chain {
		verdict := "NO"
		if link.OK {
			verdict = "ok"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", verdict, link.Subject, link.Detail)
	}
	fmt.Fprintf(table, "\nWhat to do: %s\n", e.Advice)
	return table.Flush()
}
