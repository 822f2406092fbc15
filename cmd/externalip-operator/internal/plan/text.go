package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/internal/prose"
)

const shownPorts = 10

// Text returns the plan for people to read.
func (p *Plan) Text() string {
	paragraphs := []string{p.objectsText(), tableOf(p.Actions), p.regardlessText(), p.problemsText(), p.totalsText()}
	return strings.Join(slices.DeleteFunc(paragraphs, func(text string) bool { return text == "" }), "\n")
}

func (p *Plan) objectsText() string {
	var (
		text    strings.Builder
		skipped []string
	)
	fmt.Fprintf(&text, "Plan for the cluster with the id %s. Nothing has been changed.\n", p.ClusterID)
	for _, object := range p.Objects {
		if object.Outcome == manifest.Skipped {
			skipped = append(skipped, object.Kind+" ("+object.APIVersion+")")
			continue
		}
		fmt.Fprintf(&text, "  %s %s: %s", object.Kind, object.Name, object.Outcome)
		if object.Note != "" {
			fmt.Fprintf(&text, " (%s)", object.Note)
		}
		text.WriteString("\n")
	}
	if len(skipped) > 0 {
		slices.Sort(skipped)
		fmt.Fprintf(&text, "  Other kinds are skipped: %s\n", strings.Join(slices.Compact(skipped), ", "))
	}
	return text.String()
}

func (p *Plan) regardlessText() string {
	if len(p.Regardless) == 0 {
		return ""
	}
	return "This would happen with or without the files:\n" + tableOf(p.Regardless)
}

func tableOf(actions []*Action) string {
	if len(actions) == 0 {
		return ""
	}
	const padding = 2
	var padded, text strings.Builder
	table := tabwriter.NewWriter(&padded, 0, 0, padding, ' ', 0)
	fmt.Fprintln(table, "WHEN\tACTION\tEXTERNALIP\tIP\tNODE\tNOTE")
	for _, action := range actions {
		node := cmp.Or(action.Node, "-")
		if action.FromNode != "" {
			node = action.FromNode + " -> " + node
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", when(action.AfterSeconds), action.Verb,
			cmp.Or(action.ExternalIP, "-"), cmp.Or(action.IP, "-"), node, action.note())
	}
	_ = table.Flush() // A strings.Builder never fails.
	for line := range strings.Lines(padded.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

func when(afterSeconds int64) string {
	if afterSeconds == 0 {
		return "now"
	}
	delay := (time.Duration(afterSeconds) * time.Second).String()
	return "in " + strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(delay)
}

func (a *Action) note() string {
	var notes []string
	if a.Firewall != "" {
		notes = append(notes, "firewall "+a.Firewall+" ("+a.GroupID+")")
	}
	if a.Detail != "" {
		notes = append(notes, a.Detail)
	}
	if a.Replaces != "" {
		notes = append(notes, "replaces "+a.Replaces)
	}
	if len(a.Disrupts) > 0 {
		notes = append(notes, "disrupts "+strings.Join(a.Disrupts, " and "))
	}
	return strings.Join(notes, "; ")
}

func (p *Plan) problemsText() string {
	if len(p.Problems) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("Not Ready in the end:\n")
	for _, problem := range p.Problems {
		fmt.Fprintf(&text, "  %s %s: %s: %s\n", problem.Kind, problem.Name, problem.Reason, problem.Message)
	}
	return text.String()
}

func (p *Plan) totalsText() string {
	var totals []string
	for _, verb := range verbs {
		if p.Totals[verb] > 0 {
			totals = append(totals, fmt.Sprintf("%d to %s", p.Totals[verb], verb))
		}
	}
	text := "Total: " + cmp.Or(strings.Join(totals, ", "), "nothing to do") + ".\n"
	if !p.Disruptive {
		return text + "No working node would lose or change its public IP, and nothing would be released.\n"
	}
	if len(p.DisruptedNodes) > 0 {
		text += "Working nodes that would lose or change their public IP: " +
			strings.Join(p.DisruptedNodes, ", ") + "\n"
	}
	if len(p.ClosedPorts) > 0 {
		var ports []string
		for _, port := range p.ClosedPorts {
			ports = append(ports, port.Traffic+" on "+port.Node)
		}
		text += "Ports that would close: " + prose.List(ports, shownPorts) + "\n"
	}
	var released []string
	for _, action := range p.Actions {
		if action.Verb == Release {
			released = append(released, action.IP)
		}
	}
	if len(released) > 0 {
		text += "Addresses that would be released: " + strings.Join(released, ", ") + "\n"
	}
	return text
}
