package e2e

import (
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

// tutorialStep is a line to type, and the output that the page promises.
type tutorialStep struct {
	inSandbox       bool
	command, output string
}

func tutorialSteps(page string) (steps []tutorialStep) {
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[1]) {
			prompt, command, _ := strings.Cut(strings.TrimSpace(line), " ")
			if prompt == "$" || prompt == "sandbox>" {
				steps = append(steps, tutorialStep{inSandbox: prompt != "$", command: command})
			} else {
				steps[len(steps)-1].output += line
			}
		}
	}
	return steps
}

// outputPattern matches a promised output with any spacing and any ages. "..." stands for any text within a line.
func outputPattern(output string) string {
	words := strings.Fields(output)
	for i, word := range words {
		switch {
		case word == "...":
			words[i] = `.+`
		case regexp.MustCompile(`^\d+s$`).MatchString(word):
			words[i] = `\w+`
		default:
			words[i] = regexp.QuoteMeta(word)
		}
	}
	return `^\s*` + strings.Join(words, `\s+`) + `\s*$`
}

var onlyReads = regexp.MustCompile(`^kubectl (get|externalip) |externalip-operator plan`)

var _ = It("The tutorial's commands print what it says, and every example works in the sandbox", func(ctx SpecContext) {
	s := startSandbox(ctx)
	page, err := os.ReadFile(cluster.Root("docs", "get-started", "tutorial.md"))
	Expect(err).NotTo(HaveOccurred())
	steps := tutorialSteps(string(page))
	Expect(steps).NotTo(BeEmpty())
	for _, step := range steps {
		By(step.command)
		switch {
		case step.inSandbox:
			s.enter(step.command, "^"+regexp.QuoteMeta(step.output))
		case onlyReads.MatchString(step.command):
			Eventually(s.shell).WithArguments(step.command).WithTimeout(world.Patience).WithPolling(world.Quick.Fresh).
				Should(MatchRegexp(outputPattern(step.output)))
		default:
			Expect(s.shell(step.command)).To(MatchRegexp(outputPattern(step.output)))
		}
	}
	Expect(s.shell("externalip-operator check")).To(MatchRegexp(`(?m)^ok +quota`))

	By("running the other examples")
	tryOtherExamples(s, steps)
})
