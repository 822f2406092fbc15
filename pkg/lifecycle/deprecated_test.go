package lifecycle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

func TestReleasedNamesKeepWorking(t *testing.T) {
	g, in := NewWithT(t), given()
	in.Backoffs, in.Holds = nil, Holds{}
	in.Holds.Fail(Next(in), refusal(provider.Quota), start, in.Timing)
	g.Expect(Next(in).Action).To(Equal(Wait))
	in.Now = start.Add(time.Minute)
	g.Expect(Next(in).Lane).To(Equal(inventory.Probe))
	g.Expect(Next(given(deleted)).Action).To(Equal(LetGo))

	in = given(owned, wants(nodeA), binding(nodeA, "", start.Add(-time.Minute)))
	g.Expect(Next(in).Action).To(Equal(Associate))
	in.Timing.Distrust = time.Hour
	g.Expect(Next(in).Action).To(Equal(Read))
}
