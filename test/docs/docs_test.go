// Package docs keeps the manual complete.
package docs

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/test/cluster"
)

func read(g Gomega, elements ...string) string {
	text, err := os.ReadFile(cluster.Root(elements...))
	g.Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func anchors(page string) (found []string) {
	for _, heading := range captures(`(?m)^#+ (.*)`, page) {
		words := regexp.MustCompile(`[^-\w ]`).ReplaceAllString(strings.ToLower(heading), "")
		found = append(found, strings.ReplaceAll(words, " ", "-"))
	}
	return found
}

func TestEveryReasonHasItsRemedy(t *testing.T) {
	g := NewWithT(t)
	reasons := captures(`Reason = "(\w+)"`, read(g, "api", "v1alpha1", "reasons.go"))
	rows := captures("(?m)^\\| `(\\w+)` \\| .+ \\| .+ \\|$", read(g, "docs", "troubleshooting.md"))
	g.Expect(rows).To(ConsistOf(reasons))
}

func TestEveryKeyIsListed(t *testing.T) {
	g := NewWithT(t)
	for _, key := range captures(`KeyPrefix \+ "(.*)"`, read(g, "api", "v1alpha1", "keys.go")) {
		g.Expect(read(g, "docs", "keys.md")).To(ContainSubstring("`externalip.dev/" + key + "`"))
	}
}

func TestTheArchitectureListsThePhasesInTheirOrder(t *testing.T) {
	g := NewWithT(t)
	_, section, _ := strings.Cut(read(g, "docs", "architecture.md"), "## Phases")
	section, _, _ = strings.Cut(section, "\n## ")
	documented := captures("`(\\w+)`", strings.Join(captures(`(?m)^\| ([^|]+) \|`, section), " "))
	lists := captures(`(?s)Phases = \[\]phase\{(.*?)\}`, read(g, "pkg", "lifecycle", "lifecycle.go"))
	g.Expect(lists).NotTo(BeEmpty())
	for _, list := range lists {
		phases := captures(`(\w+)`, list)
		others := func(phase string) bool { return !slices.Contains(phases, phase) }
		g.Expect(slices.DeleteFunc(slices.Clone(documented), others)).To(Equal(phases))
	}
}

func TestEveryAlertPointsToItsEntry(t *testing.T) {
	g := NewWithT(t)
	alerts := read(g, "charts", "externalip-operator", "files", "alerts.yaml")
	targets := captures(`troubleshooting.md#(\w+)`, alerts)
	g.Expect(targets).To(Equal(captures(`alert: (\w+)`, strings.ToLower(alerts))))
	g.Expect(anchors(read(g, "docs", "troubleshooting.md"))).To(ContainElements(targets))
}

func TestLinksLeadSomewhereAndManifestsAreTheTestedFiles(t *testing.T) {
	g := NewWithT(t)
	pages, _ := filepath.Glob(cluster.Root("docs", "*.md"))
	for _, path := range append(pages, cluster.Root("README.md"), cluster.Root("CONTRIBUTING.md")) {
		page, _ := filepath.Rel(cluster.Root(), path)
		text := read(g, page)
		for _, link := range captures(`\]\(([^):]+)\)`, text) {
			file, anchor, _ := strings.Cut(link, "#")
			target := read(g, filepath.Dir(page), cmp.Or(file, filepath.Base(page)))
			if anchor != "" {
				g.Expect(anchors(target)).To(ContainElement(anchor), "%s links to %s", page, link)
			}
		}
		examples, _ := filepath.Glob(cluster.Root("docs", "examples", "*.yaml"))
		for _, manifest := range captures("(?s)```yaml\n(apiVersion.*?)```", text) {
			g.Expect(examples).To(ContainElement(WithTransform(func(example string) string {
				return read(g, "docs", "examples", filepath.Base(example))
			}, Equal(manifest))), "a manifest in %s", page)
		}
	}
}
