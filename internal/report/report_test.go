package report

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
)

var longestID, longestName = strings.Repeat("i", 63), strings.Repeat("n", 255)

func TestTheLargestReportFitsAConfigMap(t *testing.T) {
	g := NewWithT(t)
	marked := Entry{ID: longestID, IP: "198.118.100.100", Name: longestName, Bound: true, ReleaseAt: time.RFC3339}
	addresses := append(slices.Repeat([]Entry{marked}, 10000), Entry{ID: "orphan"}, Entry{ID: "kept", Retained: true})
	written := New(addresses, slices.Repeat([]Group{{longestID, longestName}}, 10000))
	g.Expect(written.Addresses[:2]).To(HaveExactElements(HaveField("ID", "orphan"), HaveField("ID", "kept")))
	g.Expect(written.Unlisted).To(Equal(Unlisted{Marked: 10002 - MaxListed}))

	var configMap corev1.ConfigMap
	g.Expect(written.Write(&configMap)).To(Succeed())
	g.Expect(configMap.Size()).To(BeNumerically("<", corev1.MaxSecretSize))
	g.Expect(Read(&configMap)).To(Satisfy(written.Equal))
}

func TestTheLargestReleaseFitsAnAnnotation(t *testing.T) {
	g := NewWithT(t)
	item := ReleaseItem{IP: "198.118.100.100", ID: longestID, Due: time.Now(), Refusal: strings.Repeat("r", MaxRefusal)}
	var configMap corev1.ConfigMap
	g.Expect(WriteRelease(&configMap, &Release{
		IPs:    slices.Repeat([]string{item.IP}, MaxReleaseItems),
		Answer: &ReleaseAnswer{Items: slices.Repeat([]ReleaseItem{item}, MaxReleaseItems)},
	})).To(Succeed())
	g.Expect(validation.ValidateAnnotationsSize(configMap.Annotations)).To(Succeed())
}

func TestAReportOfAnEarlierVersionOpens(t *testing.T) {
	stored := &corev1.ConfigMap{Data: map[string]string{
		"unclaimed.json": `[{"id":"a","ip":"198.18.0.1","name":"sip"}]`,
	}}
	NewWithT(t).Expect(Read(stored)).To(Equal(Report{Addresses: []Entry{{ID: "a", IP: "198.18.0.1", Name: "sip"}}}))
}
