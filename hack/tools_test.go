// Package hack tests the scripts in its folder.
package hack

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

// runTools runs a copy of tools.sh whose PATH has nothing that could reach a network: go and curl are stubs.
// It returns the names in the copy's .tools/bin.
func runTools(t *testing.T, setupEnvtest, checksum string) (output string, installed []string, err error) {
	t.Helper()
	g, root, path := NewWithT(t), t.TempDir(), t.TempDir()
	write := func(file, text string) {
		g.Expect(os.MkdirAll(filepath.Dir(file), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(file, []byte(text), 0o700)).To(Succeed()) //nolint:gosec // They are programs.
	}
	for _, name := range []string{"bash", "chmod", "dirname", "ln", "mkdir", "mv", "rm", "sha256sum", "shasum"} {
		if program, err := exec.LookPath(name); err == nil {
			g.Expect(os.Symlink(program, filepath.Join(path, name))).To(Succeed())
		}
	}
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		write(filepath.Join(root, "assets", name), "")
	}
	write(filepath.Join(path, "go"), `#!/bin/sh
case "$1 $2" in
"env GOOS") echo linux ;;
"env GOARCH") echo amd64 ;;
run*) `+setupEnvtest+` ;;
esac`)
	write(filepath.Join(path, "curl"), `#!/bin/sh
case "$*" in
*.sha256) printf `+checksum+` ;;
*) while [ "$1" != --output ]; do shift; done; printf program >"$2" ;;
esac`)
	script, err := os.ReadFile("tools.sh")
	g.Expect(err).NotTo(HaveOccurred())
	write(filepath.Join(root, "hack", "tools.sh"), string(script))

	command := exec.CommandContext(t.Context(), filepath.Join(root, "hack", "tools.sh"), "cluster")
	command.Env = []string{"PATH=" + path}
	printed, runErr := command.CombinedOutput()
	entries, err := os.ReadDir(filepath.Join(root, ".tools", "bin"))
	g.Expect(err).NotTo(HaveOccurred())
	for _, entry := range entries {
		installed = append(installed, entry.Name())
	}
	return string(printed), installed, runErr
}

func TestToolsAreInstalledOnlyWhenEveryStepSucceeds(t *testing.T) {
	const works = `echo "$PWD/assets"`
	matching := fmt.Sprintf("%x", sha256.Sum256([]byte("program")))
	envtest := []string{"etcd", "kube-apiserver", "kubectl"}
	for name, test := range map[string]struct {
		setupEnvtest, checksum, failure string
		installed                       []string
	}{
		"all is well":            {works, matching, "", append(envtest, "kube-scheduler", "kube-controller-manager")},
		"setup-envtest fails":    {"exit 1", matching, "setup-envtest failed", nil},
		"it names no folder":     {"true", matching, "/etcd was not installed", nil},
		"a download is damaged":  {works, "0123", "does not match its published checksum", envtest},
		"the checksum is absent": {works, "''", "does not match its published checksum", envtest},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			output, installed, err := runTools(t, test.setupEnvtest, test.checksum)
			g.Expect(err != nil).To(Equal(test.failure != ""), output)
			g.Expect(output).To(ContainSubstring(test.failure))
			g.Expect(installed).To(ConsistOf(test.installed))
		})
	}
}
