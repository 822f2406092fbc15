package inventory

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/fake"
)

// TestMerge starts each row just after our own binding was accepted, and merges reads that begin later.
func TestMerge(t *testing.T) {
	var (
		free  = &provider.Address{ID: "a-1", IP: "198.18.0.1"}
		bound = &provider.Address{ID: "a-1", IP: "198.18.0.1", Association: provider.Association{InstanceID: "i-1"}}
		busy  = &provider.Address{ID: "a-1", IP: "198.18.0.1", Association: bound.Association, Busy: true}
	)
	type answer struct {
		after   time.Duration
		address *provider.Address
		byID    bool
	}
	type belief struct{ exists, bound, contradicted, checked, absent, failed bool }
	const soon, late = time.Second, 20 * time.Second
	for name, c := range map[string]struct {
		accepted *provider.Address
		answers  []answer
		want     belief
	}{
		"a listing that shows it": {bound, []answer{{soon, bound, false}}, belief{exists: true, bound: true}},
		"a read by id that does": {bound, []answer{{soon, bound, true}},
			belief{exists: true, bound: true, checked: true}},
		"one begun before it": {bound, []answer{{-soon, free, true}}, belief{exists: true, bound: true}},
		"one that lags": {bound, []answer{{soon, free, true}},
			belief{exists: true, bound: true, contradicted: true}},
		"a late listing": {bound, []answer{{late, nil, false}},
			belief{exists: true, bound: true, contradicted: true}},
		"a late read by id": {bound, []answer{{late, free, true}}, belief{exists: true, checked: true}},
		"that misses it":    {bound, []answer{{late, nil, true}}, belief{checked: true, absent: true}},
		"lag after it has shown": {bound, []answer{{soon, bound, false}, {2 * soon, free, false}},
			belief{exists: true, bound: true, contradicted: true}},
		"drift after the window": {bound, []answer{{late, bound, false}, {2 * late, free, false}},
			belief{exists: true}},
		"an overtaken read": {bound, []answer{{2 * late, bound, false}, {late, free, true}},
			belief{exists: true, bound: true, checked: true}},
		"a task that ends well": {busy, []answer{{soon, bound, true}},
			belief{exists: true, bound: true, checked: true}},
		"a slow task that fails": {busy, []answer{{late, busy, true}, {2 * late, free, true}},
			belief{exists: true, checked: true, failed: true}},
		"a task that fails": {busy, []answer{{late, free, true}}, belief{exists: true, checked: true, failed: true}},
	} {
		synctest.Test(t, func(t *testing.T) {
			cloud := fake.New(cloudmodel.New(fake.Style, cloudmodel.Settings{}), "test")
			inv := New(cloud, Options{Timing: timing.Default()})
			e, writtenAt := inv.addresses.entry("a-1"), time.Now()
			inv.addresses.addPendingWrite(e, associationField,
				func(a *provider.Address) bool { return a != nil && a.Bound() && !a.Busy })
			inv.addresses.set(e, *c.accepted, true)
			time.Sleep(time.Minute)
			for _, a := range c.answers {
				inv.addresses.merge("a-1", read{address: a.address, began: writtenAt.Add(a.after), byID: a.byID})
			}
			got := inv.Find("a-1")
			NewWithT(t).Expect(belief{
				exists: got.Exists, bound: got.Bound(), contradicted: !got.ConfirmAt.IsZero(),
				checked: !got.CheckedAt.IsZero(), absent: !got.AbsentAt.IsZero(), failed: !got.FailedAt.IsZero(),
			}).To(Equal(c.want), name)
		})
	}
}
