package lifecycle

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/ephemeral"
	"externalip.dev/operator/pkg/problems"
)

func waitingFor(kind v1alpha1.WaitKind, duration time.Duration) fact {
	return func(in *Input) {
		in.Object.Status.Wait = &v1alpha1.Wait{For: kind, Since: *stamp(start.Add(-duration))}
	}
}

func TestAWaitThatPassesItsDeadlineIsAWarning(t *testing.T) {
	for kind, c := range map[v1alpha1.WaitKind]struct {
		known    fact
		deadline time.Duration
		blocks   bool
	}{
		v1alpha1.WaitAllocation: {all(attempt(time.Second, addressID), inCloud, busy), 2 * time.Minute, true},
		v1alpha1.WaitOutcome:    {attempt(time.Second, ""), 150 * time.Second, true},
		v1alpha1.WaitBinding: {
			all(owned, wants(nodeA), binding(nodeA, v1alpha1.BindingRequested, justNow), busy), time.Minute, true},
		v1alpha1.WaitUnbinding: {
			all(owned, on(nodeA), binding(nodeA, v1alpha1.BindingUnbinding, longAgo), busy), time.Minute, true},
		v1alpha1.WaitCloud:  {all(owned, busy), 2 * time.Minute, true},
		v1alpha1.WaitUpdate: {all(owned, tagged(v1alpha1.TagReclaim, "")), 2 * time.Minute, false},
		v1alpha1.WaitWithdrawal: {
			all(owned, deleted, func(in *Input) { in.Published.Endpoint = "default/sip" }), time.Minute, true},
	} {
		t.Run(string(kind), func(t *testing.T) {
			g := NewWithT(t)
			begins := Next(given(c.known, waitingFor(v1alpha1.WaitTurn, time.Hour))).Object.Status
			g.Expect(begins.Wait).To(Equal(&v1alpha1.Wait{For: kind, Since: *stamp(start)}))

			early := Next(given(c.known, waitingFor(kind, c.deadline-time.Millisecond)))
			g.Expect(early.Object.Status).To(And(HaveField("Wait.Overdue", false), HaveField("Blocked", false)))
			g.Expect(early.Recheck).To(Equal(start.Add(time.Millisecond)))

			late := Next(given(c.known, waitingFor(kind, c.deadline))).Object.Status
			g.Expect(late).To(And(HaveField("Wait.Overdue", true), HaveField("Blocked", c.blocks)))
			ready := problems.Of(late.Conditions, v1alpha1.ConditionReady)
			g.Expect(ready.Reason).To(Equal(v1alpha1.ReasonOverdue))
			g.Expect(ready.Routine()).To(BeFalse())
			g.Expect(ready.Message).NotTo(ContainSubstring(noActionNeeded))
		})
	}
}

func TestANodeWhoseBindingHangsGetsAnEphemeralIP(t *testing.T) {
	g := NewWithT(t)
	hangs := all(owned, wants(nodeA), binding(nodeA, v1alpha1.BindingRequested, longAgo), replaced(nodeA, longAgo),
		showing(nodeA, noIP), instanceOf(nodeA, func(i *ephemeral.Instance) { i.Busy = true }), on(nodeA), busy,
		waitingFor(v1alpha1.WaitBinding, time.Hour), func(in *Input) { in.Address.PolledAt = start })
	overdue := func(in *Input) { in.Object.Status.Wait.Overdue = true }
	justTried := instanceOf(nodeA, func(i *ephemeral.Instance) { i.WrittenAt = justNow })
	g.Expect(Next(given(hangs)).Action).To(Equal(Wait))
	g.Expect(Next(given(hangs, overdue)).Call()).To(HaveField("BesideBinding", true))
	g.Expect(Next(given(hangs, overdue, justTried)).Action).To(Equal(Wait))
	g.Expect(Next(given(hangs, overdue, showing(nodeA, ephemeralIP))).Action).To(Equal(Wait))
}

// atRest are the reasons that need no attention and are no wait either.
var atRest = strings.Fields(`Reserved Associated Released Retained Served Resolves Handover NoNodeWanted Paused
	ProbeAnswered NoAddress ReleaseScheduled ReleaseCancelled PortsOpen NothingSelected`)

func TestTheManualListsEveryWaitWithItsDeadline(t *testing.T) {
	g := NewWithT(t)
	read := func(pattern string) (text string) {
		paths, err := filepath.Glob(pattern)
		g.Expect(err).NotTo(HaveOccurred())
		for _, path := range paths {
			content, err := os.ReadFile(path)
			g.Expect(err).NotTo(HaveOccurred())
			text += string(content)
		}
		return text
	}
	_, section, _ := strings.Cut(read("../../docs/design/promises.md"), "\n## Waits\n")
	section, _, _ = strings.Cut(section, "\n## ")
	deadlines := map[v1alpha1.Reason]string{}
	rows := regexp.MustCompile(`(?m)^\| (.+?) \| (.+?) \| .+ \|$`)
	for _, row := range rows.FindAllStringSubmatch(section, -1) {
		for reason := range strings.SplitSeq(row[1], ", ") {
			deadlines[v1alpha1.Reason(strings.Trim(reason, "`"))] = row[2]
		}
	}

	declared := regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(read("../../api/v1alpha1/*.go"), -1)
	g.Expect(len(declared)).To(BeNumerically(">", len(waits)))
	for _, match := range declared {
		reason := v1alpha1.Reason(match[1])
		if problems.Because(reason, "").Routine() && !slices.Contains(atRest, match[1]) {
			g.Expect(deadlines).To(HaveKey(reason), "a reason that is no warning is at rest, or has a deadline")
		}
	}
	for reason, row := range waits {
		if limit := row.deadline(timing.Default()); limit > 0 {
			g.Expect(deadlines).To(HaveKeyWithValue(reason, fmt.Sprint(limit.Minutes(), " min")))
		} else {
			g.Expect(problems.Because(reason, "").Routine()).To(BeFalse(), "%s has no deadline", reason)
		}
	}
}
