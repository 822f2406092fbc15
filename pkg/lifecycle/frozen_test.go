package lifecycle

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle/frozen"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func TestNextDecidesAsTheFrozenCopyDoes(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(40000) {
		r := rand.New(rand.NewPCG(seed, 0))
		rare := func() bool { return r.IntN(12) == 0 }
		ago := func() time.Time {
			return start.Add(-pick(r, 0, time.Second, 10*time.Second, 20*time.Second, 45*time.Second, 100*time.Second, time.Hour))
		}
		maybe := func() time.Time { return pick(r, time.Time{}, ago()) }
		micro := func() *metav1.MicroTime { return pick(r, nil, stamp(ago())) }
		observation := func(id string) inventory.Observation {
			o := inventory.Observation{Address: provider.Address{ID: id}, Released: rare(), ReadAt: ago(), CheckedAt: maybe(), PolledAt: maybe(), WrittenAt: maybe()}
			if rare() {
				o.ConfirmAt = start.Add(pick(r, -time.Second, time.Second))
			}
			if r.IntN(5) == 0 {
				o.AbsentAt = maybe()
				return o
			}
			o.Exists, o.IP, o.Busy, o.ReleasedOnUnbind, o.Tags = true, "ip-"+id, rare(), rare(), map[string]string{}
			if rare() {
				o.Unusable = "blocked"
			}
			for _, tag := range [][]string{
				{v1alpha1.TagCluster, "blue", "blue", "blue", "blue", "green", ""}, {v1alpha1.TagName, "sip", "sip", "sip", "other", ""},
				{v1alpha1.TagOrigin, "allocated", "adopted", ""}, {v1alpha1.TagReclaim, "Delete", "Retain", ""},
				{v1alpha1.TagAttempt, "s-1", "t-1", ""}, {"team", "a", "b", ""}, {"cost", "a", "b", ""},
			} {
				if value := pick(r, tag[1:]...); value != "" {
					o.Tags[tag[0]] = value
				}
			}
			o.Association = pick(r, provider.Association{}, provider.Association{}, provider.Association{ID: "x", InstanceID: "i-1"},
				provider.Association{ID: "x", InstanceID: "i-1"}, provider.Association{ID: "x", InstanceID: "i-2"}, provider.Association{ID: "x", InterfaceID: "nat"})
			return o
		}
		ip := &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: "sip", Generation: 2, CreationTimestamp: metav1.Time{Time: ago()}}}
		if !rare() {
			ip.Finalizers = []string{v1alpha1.Finalizer}
		}
		if id := pick(r, "a-1", "a-1", "a-1", "a-1", "a-1", "", "", "", "ip-a-1"); id != "" {
			ip.Annotations = map[string]string{v1alpha1.AnnotationAddressID: id}
		}
		if r.IntN(3) == 0 {
			ip.DeletionTimestamp = &metav1.Time{Time: start}
		}
		ip.Spec.Paused, ip.Spec.NodeName = rare() && rare(), pick(r, "", "n")
		ip.Spec.ReclaimPolicy = pick(r, "", v1alpha1.ReclaimRetain, v1alpha1.ReclaimDelete)
		ip.Spec.Tags = pick(r, nil, v1alpha1.Tags{"team": "a"})
		if r.IntN(3) == 0 {
			ip.Spec.Existing = &v1alpha1.ExistingAddress{Address: pick[v1alpha1.AddressRef](r, "a-1", "ip-a-1", "a-1", "a-9"), ObserveOnly: rare(), TakeOverFrom: pick[v1alpha1.ClusterID](r, "", "green", "red")}
		}
		ip.Status = v1alpha1.ExternalIPStatus{
			State:     pick(r, "", v1alpha1.StatePending, v1alpha1.StateAssociated, v1alpha1.StateReleasing, v1alpha1.StateLost),
			AddressID: pick(r, "", "", "a-1", "a-1", "a-1", "a-1", "a-9"), PublicIPAddress: pick(r, "", "ip-a-1"), InstanceID: pick(r, "", "i-1"),
			Origin: pick(r, "", v1alpha1.OriginAdopted, v1alpha1.OriginAllocated), ReclaimPolicy: pick(r, "", v1alpha1.ReclaimRetain),
			TagKeys: pick(r, nil, []string{"cost", "team"}), MissingSince: micro(), ObservedGeneration: pick[int64](r, 1, 2),
			Attempt:    pick(r, nil, &v1alpha1.Attempt{ID: "s-2", SentAt: micro(), AddressID: pick(r, "", "a-1")}),
			Binding:    pick(r, nil, &v1alpha1.Binding{NodeName: "n", InstanceID: pick(r, "i-1", "i-2"), Since: micro(), PodUID: "p"}),
			TakeOver:   pick(r, nil, &v1alpha1.TakeOver{From: "green", InstanceID: pick(r, "", "i-1"), Since: micro(), Spent: rare()}),
			Conditions: pick(r, nil, []metav1.Condition{{Type: "Ready", Status: "True"}, {Type: "Paused", Status: "True"}}),
		}
		in := Input{
			Settings: Settings{ClusterID: "blue", Timing: timing.Default(), DefaultTags: map[string]string{"cost": "a"}},
			Now:      start, Object: ip, EditSeenAt: ago(), Backoffs: Backoffs{}, Nonce: "n", Address: observation("a-1"), Outdated: rare(),
			Listing: inventory.Listing{At: ago()}, Location: pick(r, placement.Node{}, placement.Node{Name: "n"}), Rivals: map[string]Rival{},
		}
		old := frozen.Input{Holds: frozen.Holds{}, Rivals: map[string]frozen.Rival{}}
		if rare() {
			in.Listing.At = time.Time{}
		}
		if rare() {
			in.Listing.Err = errors.New("down")
		}
		if rare() {
			in.Invalid = errors.New("invalid")
		}
		if rare() {
			in.Occupant = "other"
		}
		if rare() {
			in.Pool.Template.Spec.ReclaimPolicy, in.Pool.Paused = v1alpha1.ReclaimRetain, rare()
		}
		for _, id := range []string{"a-1", "a-2", "a-3"} {
			if o := observation(id); o.Exists && r.IntN(5) == 0 {
				in.Named = append(in.Named, o)
			}
			if rare() {
				in.Rivals[id] = Rival{Name: "other", Recorded: r.IntN(2) == 0}
				old.Rivals[id] = frozen.Rival(in.Rivals[id])
			}
		}
		missing := placement.Because(v1alpha1.ReasonNodeNotFound, "no node").WithRemedy("add one")
		in.Choice = pick(r, placement.Choice{Problem: placement.Because(v1alpha1.ReasonNoNodeWanted, "none")}, placement.Choice{Problem: missing, Undecided: rare()},
			placement.Choice{Node: placement.Node{Name: "n", Instance: "i-1"}, Problem: pick(r, missing, placement.Problem{}), Recheck: pick(r, time.Time{}, start.Add(time.Second))},
			placement.Choice{Node: placement.Node{Name: "m", Instance: "i-2"}, Provisional: rare(), Pod: "q"})
		for range r.IntN(6) {
			action, target := pick(r, Read, Choose, RemoveFinalizer, Allocate, Adopt, Associate, Disassociate, Tag, Configure, Release), pick(r, placement.Choice{}, in.Choice)
			err, at := pick(r, inventory.ErrUnsettled, error(&provider.Error{Kind: pick(r, provider.Denied, provider.Throttled, provider.InstanceNotFound, provider.DailyQuota)})), ago()
			in.Backoffs.Fail(Step{Action: action, Target: target}, err, at, in.Timing)
			old.Holds.Fail(frozen.Step{Action: frozen.Action(action), Target: target}, err, at, in.Timing)
		}
		old.Settings, old.Now, old.Object, old.EditSeenAt, old.Pool, old.Invalid = frozen.Settings(in.Settings), in.Now, ip.DeepCopy(), in.EditSeenAt, in.Pool, in.Invalid
		old.Nonce, old.Listing, old.Address, old.Outdated, old.Named = in.Nonce, in.Listing, in.Address, in.Outdated, in.Named
		old.Location, old.Choice, old.Occupant = in.Location, in.Choice, in.Occupant

		got, was := Next(in), frozen.Next(old)
		want := Step{Object: was.Object, Action: Action(was.Action), Address: was.Address, Target: was.Target, Tags: was.Tags, Upcoming: was.Upcoming,
			Attempt: was.Attempt, Priority: was.Lane, Lane: was.Lane, Repair: was.Repair, WantsListing: was.WantsListing, Recheck: was.Recheck}
		if want.Action == Save {
			want.Address, want.Priority, want.Lane = inventory.Observation{}, 0, 0 // Left over from a read that it replaced.
		}
		options := []cmp.Option{cmpopts.EquateEmpty(), cmp.AllowUnexported(placement.Problem{}),
			cmpopts.IgnoreFields(v1alpha1.ExternalIPStatus{}, "Remedy", "LostAt", "ReleaseRequested"), cmpopts.IgnoreFields(v1alpha1.Binding{}, "Phase", "InterfaceID")}
		s := classify(in)
		if diff := cmp.Diff(want, got, options...) + cmp.Diff(old.Object, ip); diff != "" {
			t.Fatalf("seed %d, address %d, binding %d, deleting %t:\n%s", seed, s.addressState, s.bindingState, s.deleting, diff)
		}
		seen[fmt.Sprint("address", s.addressState)]++
		seen[string(got.Action)]++
		if got.Action.Operation() != "" {
			err := pick(r, nil, errors.New("lost"), error(&provider.Error{Kind: pick(r, provider.Denied, provider.Rejected, provider.TokenSpent)}))
			made := provider.Address{ID: "a-5", Busy: r.IntN(2) == 0}
			if diff := cmp.Diff(frozen.Record(frozen.Intend(was, "blue", start), was.Action, made, err, start), Record(Intend(got, "blue", start), got.Action, made, err, start), options...); diff != "" {
				t.Fatalf("seed %d: %s", seed, diff)
			}
		}
	}
	t.Log(seen)
}
