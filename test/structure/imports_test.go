// Package structure keeps the layers of the code apart.
package structure

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const module = "externalip.dev/operator/"

// layers orders the top-level folders. Code may import from its own layer and from lower ones.
var layers = map[string]int{"api": 1, "internal": 2, "pkg": 3, "controllers": 4, "cmd": 5, "test": 6, "hack": 7}

// goList returns the lines that `go list` prints. It leaves out test files.
func goList(t *testing.T, args ...string) []string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	command.Stderr = t.Output()
	output, err := command.Output()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func layerOf(t *testing.T, path string) int {
	t.Helper()
	folder, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
	NewWithT(t).Expect(layers).To(HaveKey(folder), "%s is in a folder that has no layer", path)
	return layers[folder]
}

func TestImportsRunOneWay(t *testing.T) {
	checked := 0
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		importer, imports, _ := strings.Cut(line, " ")
		for imported := range strings.FieldsSeq(imports) {
			if !strings.HasPrefix(imported, module) {
				continue
			}
			checked++
			if layerOf(t, imported) > layerOf(t, importer) {
				t.Errorf("%s imports %s, which is in a higher layer", importer, imported)
			}
		}
	}
	NewWithT(t).Expect(checked).NotTo(BeZero())
}

func TestDecisionsNeedNoClientManagerOrMetrics(t *testing.T) {
	forbidden := regexp.MustCompile(`^(k8s\.io/client-go|sigs\.k8s\.io/controller-runtime|github\.com/prometheus)/`)
	for _, decisions := range []string{"pkg/lifecycle", "pkg/placement", "pkg/poolplan", "pkg/firewall"} {
		dependencies := goList(t, "-deps", module+decisions)
		NewWithT(t).Expect(dependencies).To(ContainElement(module + decisions))
		for _, dependency := range dependencies {
			if forbidden.MatchString(dependency + "/") {
				t.Errorf("%s depends on %s", decisions, dependency)
			}
		}
	}
}
