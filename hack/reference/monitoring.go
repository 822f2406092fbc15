package main

import (
	"fmt"
	"go/ast"
	"log"
	"regexp"
	"slices"
	"strings"
)

// printMetrics finds the calls that define a metric, by a description or by options.
func printMetrics(paths []string) {
	fmt.Print("Only the leader reports the metrics that describe objects. " +
		"Scrape with `honorLabels`, so that the label `namespace` is a claim's own.\n\n" +
		"| Metric | Labels | Meaning |\n|---|---|---|\n")
	var rows []string
	for _, path := range paths {
		ast.Inspect(parse(path), func(node ast.Node) bool {
			call, ok := node.(*ast.CallExpr)
			if !ok {
				return true
			}
			// Either way, the strings among its arguments are the name, the help and then the labels.
			texts := literalsIn(call.Args)
			if len(texts) < 2 || !strings.HasPrefix(texts[0], "externalip_") {
				return true
			}
			var labels string
			if len(texts) > 2 {
				labels = "`" + strings.Join(texts[2:], "`, `") + "`"
			}
			rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", texts[0], labels, texts[1]))
			return false
		})
	}
	slices.Sort(rows)
	fmt.Print(strings.Join(rows, ""))
}

func literalsIn(expressions []ast.Expr) (texts []string) {
	for _, expression := range expressions {
		for node := range ast.Preorder(expression) {
			if basic, ok := node.(*ast.BasicLit); ok && literal(basic) != "" {
				texts = append(texts, literal(basic))
			}
		}
	}
	return texts
}

// printAlerts takes what to do from the comment above each rule.
func printAlerts(paths []string) {
	fmt.Println("The chart value `metrics.rules` installs these alerts. " +
		"[Reasons](reasons.md) explains the reasons that they name.")
	rule := regexp.MustCompile(`(?m)((?:^ *#.*\n)*)^ *- alert: (\w+)`)
	for _, path := range paths {
		for _, match := range rule.FindAllStringSubmatch(string(read(path)), -1) {
			if match[1] == "" {
				log.Fatalf("No comment says what to do about the alert %s", match[2])
			}
			fmt.Printf("\n## %s\n\n%s", match[2], regexp.MustCompile(`(?m)^ *# ?`).ReplaceAllString(match[1], ""))
		}
	}
}
