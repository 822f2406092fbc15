package ownership

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
)

func TestAMarkIsNeverEarlyAndHasFewTimesOfDay(t *testing.T) {
	g, times := NewWithT(t), map[string]bool{}
	start := time.Date(2026, 1, 31, 0, 0, 0, 1, time.FixedZone("", 5*60*60+45*60))
	for from := start; from.Before(start.Add(48 * time.Hour)); from = from.Add(37 * time.Second) {
		tags := NewMark(from, time.Hour).Tags()
		times[tags[v1alpha1.TagReleaseTime]] = true
		g.Expect(MarkOf(tags).Due.Sub(from)).To(And(BeNumerically(">=", time.Hour), BeNumerically("<", 62*time.Minute)))
	}
	g.Expect(times).To(HaveLen(720))
	g.Expect(NewMark(start, 5*time.Second).Due).To(BeTemporally("==", start.Add(6*time.Second-1)))
}

func TestOnlyAMarkThatCanBeReadFallsDue(t *testing.T) {
	const date, timeOfDay = v1alpha1.TagReleaseDate, v1alpha1.TagReleaseTime
	now := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		tags         map[string]string
		present, due bool
	}{
		"none":         {nil, false, false},
		"due":          {map[string]string{date: "2026-01-31", timeOfDay: "12:00:00Z"}, true, true},
		"not yet":      {map[string]string{date: "2026-01-31", timeOfDay: "12:00:01Z"}, true, false},
		"another zone": {map[string]string{date: "2026-01-31", timeOfDay: "11:00:00-02:00"}, true, false},
		"no zone":      {map[string]string{date: "2026-01-30", timeOfDay: "11:00:00"}, true, false},
		"half":         {map[string]string{date: "2026-01-30"}, true, false},
		"emptied":      {map[string]string{date: "", timeOfDay: ""}, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, mark := NewWithT(t), MarkOf(test.tags)
			g.Expect(mark.Present).To(Equal(test.present))
			g.Expect(mark.IsDue(now)).To(Equal(test.due))
		})
	}
}
