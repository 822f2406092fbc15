package lifecycle

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

func protected(in *Input) { in.Object.Spec.DeletionProtection = true }

func TestABlockedDeletionChangesNothingButOneCondition(t *testing.T) {
	for name, facts := range map[string]fact{
		"with no address":         all(),
		"beside a retained one":   named("a-2", ""),
		"to be adopted":           all(existing(addressIP), inCloud),
		"reserved":                owned,
		"to be bound":             all(owned, wants(nodeA)),
		"bound":                   all(owned, wants(nodeA), boundTo(nodeA)),
		"to be moved":             all(owned, wants(nodeB), boundTo(nodeA)),
		"lost":                    lost,
		"untagged":                all(owned, untagged),
		"adopted and untagged":    all(adopted, untagged),
		"owned elsewhere":         all(owned, elsewhere),
		"taken over":              takenOverOn(nodeA, stamp(longAgo)),
		"after a refused release": all(owned, func(in *Input) { in.Object.Status.ReleaseRequested = true }),
		"paused":                  all(owned, func(in *Input) { in.Object.Spec.Paused = true }),
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			live, blocked := Next(given(facts, protected)), Next(given(facts, protected, deleted))
			conditions := &blocked.Object.Status.Conditions
			g.Expect(problems.Of(*conditions, v1alpha1.ConditionDeletionBlocked).Message).
				To(MatchRegexp("cannot be cancelled.*first set spec.reclaimPolicy to Retain"))

			meta.RemoveStatusCondition(conditions, v1alpha1.ConditionDeletionBlocked)
			if len(*conditions) == 0 {
				*conditions = nil
			}
			blocked.Object.DeletionTimestamp = nil
			g.Expect(blocked).To(Equal(live))
		})
	}
}

func TestADeletionGoesOnOnceNothingBlocksIt(t *testing.T) {
	lifted := func(in *Input) {
		in.Object = Next(*in).Object
		in.Object.Spec.DeletionProtection = false
	}
	wasBlocked := all(owned, protected, deleted, lifted)
	check(t, []row{
		{"the field is unset", wasBlocked, Release, "Releasing", "Releasing"},
		{"after Retain was set", all(wasBlocked, retained, tagged(v1alpha1.TagReclaim, "Retain")),
			RemoveFinalizer, "Reserved", "Deleting"},
		{"the finalizer was removed", all(owned, protected, deleted, noFinalizer), Wait, "", ""},
	})
	NewWithT(t).Expect(Next(given(wasBlocked)).Object.Status.Conditions).
		NotTo(ContainElement(HaveField("Type", v1alpha1.ConditionDeletionBlocked)))
}
