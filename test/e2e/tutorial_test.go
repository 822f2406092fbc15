package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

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

// otherExamples goes on from the end of the tutorial.
const otherExamples = `set -e; cd docs/examples
kubectl delete node node-g
kubectl label node sip role=edge
kubectl apply -f claim-failover.yaml
kubectl run sip -n voip --image=sip -l externalip.dev/use=sip --override-type=strategic --overrides='{"spec":
  {"nodeName":"sip","containers":[{"name":"sip","ports":[{"containerPort":5060,"hostPort":5060}]}]}}'
sed 's/name: media/name: default/' dns-pool.yaml | kubectl apply -f -
kubectl wait -n voip extipclaim/sip --for=condition=Ready --timeout=1m
[ "$(uname)" != Linux ] || kubectl wait -n voip extipclaim/sip --for=condition=FailoverReady --timeout=1m
kubectl label node ingress role=edge
kubectl apply -f ingress.yaml
kubectl wait -n ingress service/ingress --for=condition=externalip.dev/ready --timeout=1m
kubectl wait externalippool/default --for=condition=DNSReady --timeout=1m
echo all are ready`

var onlyReads = regexp.MustCompile(`^kubectl (get|externalip) |externalip-operator plan`)

var _ = It("The tutorial's commands print what it says", func(ctx SpecContext) {
	dir := GinkgoT().TempDir()
	binary, envFile, console := filepath.Join(dir, "sandbox"), filepath.Join(dir, "env"), gbytes.NewBuffer()
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, cluster.Root("hack", "sandbox"))
	Expect(build.CombinedOutput()).To(BeEmpty())

	sandbox := exec.CommandContext(ctx, binary, "-env", envFile)
	sandbox.Cancel = func() error { return sandbox.Process.Signal(syscall.SIGTERM) }
	sandbox.Stdout, sandbox.Stderr = console, console
	keyboard, err := sandbox.StdinPipe()
	Expect(err).NotTo(HaveOccurred())
	Expect(sandbox.Start()).To(Succeed())
	DeferCleanup(func() {
		_ = sandbox.Cancel() // It may have been cancelled with the spec.
		_ = sandbox.Wait()
		Expect(envFile).NotTo(BeAnExistingFile())
	})
	Eventually(console).WithTimeout(world.Patience).Should(gbytes.Say("allow them again\n"))
	shell := func(command string) string {
		sh := exec.CommandContext(ctx, "sh", "-c", `. "$0"; `+command, envFile)
		sh.Dir, sh.Env = cluster.Root(), append(os.Environ(), "KUBECACHEDIR="+dir)
		output, _ := sh.CombinedOutput() // Some commands are meant to fail, and the output shows which.
		return string(output)
	}

	page, err := os.ReadFile(cluster.Root("docs", "tutorial.md"))
	Expect(err).NotTo(HaveOccurred())
	steps := tutorialSteps(string(page))
	Expect(steps).NotTo(BeEmpty())
	for _, step := range steps {
		By(step.command)
		switch {
		case step.inSandbox:
			fmt.Fprintln(keyboard, step.command)
			Eventually(console).WithTimeout(world.Patience).Should(gbytes.Say("^" + regexp.QuoteMeta(step.output)))
		case onlyReads.MatchString(step.command):
			Eventually(shell).WithArguments(step.command).WithTimeout(world.Patience).WithPolling(world.Quick.Fresh).
				Should(MatchRegexp(outputPattern(step.output)))
		default:
			Expect(shell(step.command)).To(MatchRegexp(outputPattern(step.output)))
		}
	}
	Expect(shell("externalip-operator check")).To(MatchRegexp(`(?m)^ok +quota`))

	By("running the examples that need a host port, a DNS server and a Service's endpoints")
	for _, node := range []string{"sip", "ingress"} {
		fmt.Fprintln(keyboard, "sandbox> launch", node)
		Eventually(console).WithTimeout(world.Patience).Should(gbytes.Say("^done\n"))
	}
	Expect(shell(otherExamples)).To(HaveSuffix("all are ready\n"))
})
