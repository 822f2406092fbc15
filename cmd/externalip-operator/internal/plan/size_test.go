package plan

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
)

// BenchmarkMake plans for many new addresses, which should cost the same each at any size.
func BenchmarkMake(b *testing.B) {
	claims := func(count int) string {
		text := pool("claims: {namespaceSelector: {}, "+edge+"}").String() +
			"\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: voip}}"
		for n := range count {
			text += fmt.Sprintf("\n---\n{apiVersion: externalip.dev/v1alpha1, kind: ExternalIPClaim, "+
				"metadata: {name: c%d, namespace: voip}, spec: {poolName: p}}", n)
		}
		return text
	}
	spares := func(count int) string { return pool(fmt.Sprint("spareAddresses: ", count)).String() }
	for _, c := range []struct {
		name  string
		count int
		files func(int) string
	}{{"claims", 100, claims}, {"claims", 1000, claims}, {"spares", 200, spares}, {"spares", 2000, spares}} {
		b.Run(fmt.Sprint(c.count, " ", c.name), func(b *testing.B) {
			s := newSite(b, nil)
			request := s.request(false)
			var err error
			request.Files, err = manifest.Read([]string{"-"}, false, strings.NewReader("---\n"+c.files(c.count)))
			s.must(err)
			for b.Loop() {
				p, err := Make(s.ctx, request)
				s.must(err)
				s.Expect(p.Totals).To(HaveKeyWithValue(Allocate, c.count))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*c.count), "µs/address")
		})
	}
}
