package diagnose

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// Explanation is the chain from a label to the cloud's answer.
type Explanation struct {
	Chain []Link `json:"chain"`
	// Reason is that of the broken link which gives the advice, if it has one.
	Reason v1alpha1.Reason `json:"reason,omitempty"`
	Advice string          `json:"advice"`

	// worst is the problem that gives the reason and the advice.
	worst problems.Problem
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

// addProblem adds a broken link. The first that needs attention gives the advice, or else the first of all.
func (e *Explanation) addProblem(subject string, problem problems.Problem) {
	detail := problem.Cause()
	if problem.Reason != "" {
		detail = string(problem.Reason) + ": " + detail
	}
	e.Chain = append(e.Chain, Link{Subject: subject, Detail: detail})
	e.consider(problem)
}

func (e *Explanation) consider(problem problems.Problem) {
	if e.Advice == "" || e.worst.Routine() && !problem.Routine() {
		e.worst, e.Reason, e.Advice = problem, problem.Reason, adviceFor(problem)
	}
}

// explain builds a chain. It begins with the operator if that is down, since every other link rests on its work.
func explain(operatorDown problems.Problem, addLinks func(*Explanation)) *Explanation {
	e := &Explanation{}
	if operatorDown.Reason != "" {
		e.addProblem("operator", operatorDown)
	}
	addLinks(e)
	e.Advice = cmp.Or(e.Advice, "nothing")
	return e
}

// adviceFor falls back on the whole message, which ends with the remedy where that is not stored apart.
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
