package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

// sandbox is a running hack/sandbox, with the two terminals of its user.
type sandbox struct {
	keyboard io.Writer
	console  *gbytes.Buffer
	// shell returns what a command prints in the second terminal. Some are meant to fail, and the output shows which.
	shell func(command string) string
}

func startSandbox(ctx context.Context) sandbox {
	dir := GinkgoT().TempDir()
	binary, envFile, console := filepath.Join(dir, "sandbox"), filepath.Join(dir, "env"), gbytes.NewBuffer()
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, cluster.Root("hack", "sandbox"))
	Expect(build.CombinedOutput()).To(BeEmpty())

	process := exec.CommandContext(ctx, binary, "-env", envFile)
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
	process.Stdout, process.Stderr = console, console
	keyboard, err := process.StdinPipe()
	Expect(err).NotTo(HaveOccurred())
	Expect(process.Start()).To(Succeed())
	DeferCleanup(func() {
		_ = process.Cancel() // It may have been cancelled with the spec.
		_ = process.Wait()
		Expect(envFile).NotTo(BeAnExistingFile())
	})
	Eventually(console).WithTimeout(world.Patience).Should(gbytes.Say("allow them again\n"))
	return sandbox{keyboard: keyboard, console: console, shell: func(command string) string {
		sh := exec.CommandContext(ctx, "sh", "-c", `. "$0"; `+command, envFile)
		sh.Dir, sh.Env = cluster.Root(), append(os.Environ(), "KUBECACHEDIR="+dir)
		output, _ := sh.CombinedOutput()
		return string(output)
	}}
}

// enter types a line into the console, and waits for a reply that matches a pattern.
func (s sandbox) enter(line, reply string) {
	GinkgoHelper()
	fmt.Fprintln(s.keyboard, line)
	Eventually(s.console).WithTimeout(world.Patience).Should(gbytes.Say(reply))
}
