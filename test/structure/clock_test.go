package structure

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// A plan skips time on the clock of timing.Timing. A decision made on the machine's clock would never see that.
func TestWhatAPlanRunsUsesItsClock(t *testing.T) {
	machineClock := regexp.MustCompile(`\b(time\.Now|time\.Since|metav1\.Now|metav1\.NowMicro)\(`)
	allowed := map[string]int{
		"pkg/inventory/listing.go":   1, // Start, which a plan does not call.
		"pkg/inventory/queue.go":     1, // A bucket begins full.
		"controllers/pool/status.go": 1, // The time of a condition, which is only shown.
	}
	for _, dir := range []string{
		"controllers/externalip", "controllers/internal/lookup", "controllers/node", "controllers/orphan",
		"controllers/pool", "pkg/inventory", "pkg/lifecycle", "pkg/placement", "controllers/firewall", "pkg/firewall",
	} {
		paths, _ := filepath.Glob("../../" + dir + "/*.go")
		NewWithT(t).Expect(paths).NotTo(BeEmpty())
		for _, path := range paths {
			text, err := os.ReadFile(path)
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			name := dir + "/" + filepath.Base(path)
			if !strings.HasSuffix(name, "_test.go") && len(machineClock.FindAll(text, -1)) > allowed[name] {
				t.Errorf("%s reads the machine's clock; use Timing.Now or Timing.Since", name)
			}
		}
	}
}
