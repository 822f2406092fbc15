package main

import (
	"fmt"
	"go/ast"
	"go/types"
	"log"
	"regexp"
	"slices"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
)

// printReasons takes each reason's meaning and remedy from its comment, and a heading from that of its block.
func printReasons(paths []string) {
	fmt.Println("Every condition and Event has one of these reasons.")
	var heading string
	for _, c := range constants(paths) {
		meaning, remedy, complete := strings.Cut(strings.TrimPrefix(c.doc, c.name+" means: "), " What to do: ")
		if !complete {
			log.Fatalf("The comment of %s must have the form %q", c.name, c.name+" means: ... What to do: ...")
		}
		if c.group != heading {
			heading = c.group
			fmt.Printf("\n## %s\n\n", strings.TrimSuffix(heading, "."))
			fmt.Print("| Reason | Meaning | What to do |\n|---|---|---|\n")
		}
		fmt.Printf("| `%s` | %s | %s |\n", literal(c.value), meaning, remedy)
	}
}

// keyOf returns the value of a constant that is KeyPrefix and a name, or "".
func keyOf(c constant) string {
	sum, ok := c.value.(*ast.BinaryExpr)
	if !ok || !strings.HasSuffix(types.ExprString(sum.X), "KeyPrefix") {
		return ""
	}
	return v1alpha1.KeyPrefix + literal(sum.Y)
}

// printKeys prints each key's comment, with the key in place of the constant's name.
func printKeys(paths []string) {
	fmt.Println("These are the labels, annotations and cloud tags that the operator reads and writes. " +
		"A *member* is an ExternalIP that a pool manages.")
	keys := slices.DeleteFunc(constants(paths), func(c constant) bool { return keyOf(c) == "" })
	quoted := map[string]string{}
	for _, c := range keys {
		quoted[c.name] = "`" + keyOf(c) + "`"
	}
	var described string
	for _, section := range [][2]string{
		{"label", "Labels"}, {"annotation", "Annotations"}, {"tag", "Cloud tags"}, {"", "Others"},
	} {
		fmt.Printf("\n## %s\n\n", section[1])
		keys = slices.DeleteFunc(keys, func(c constant) bool {
			if !strings.HasPrefix(strings.ToLower(c.name), section[0]) {
				return false
			}
			if c.doc != "" {
				described = c.doc
				fmt.Println("-", replaceWords(c.doc, quoted))
			}
			if !strings.Contains(described, c.name) {
				log.Fatalf("No comment describes %s", c.name)
			}
			return true
		})
	}
}

func replaceWords(text string, replacements map[string]string) string {
	return regexp.MustCompile(`\w+`).ReplaceAllStringFunc(text, func(word string) string {
		if replacement, found := replacements[word]; found {
			return replacement
		}
		return word
	})
}
