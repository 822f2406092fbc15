package lifecycle

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

const (
	addressID = "a-1"
	addressIP = "198.18.0.1"
)

var (
	start   = time.Unix(1e9, 0)
	longAgo = start.Add(-time.Hour)
	nodeA   = facts.Node{Name: "a", Instance: "i-a", Ready: true}
	nodeB   = facts.Node{Name: "b", Instance: "i-b", Ready: true}
)

// fact is one thing that is true of an input.
type fact func(*Input)

// given returns the input for an object named sip that wants no node and has only its finalizer, but for the facts.
func given(facts ...fact) Input {
	in := Input{
		Settings: Settings{ClusterID: "blue", Timing: timing.Default()},
		Now:      start, Listing: inventory.Listing{At: start}, Backoffs: Backoffs{}, Nonce: "series",
		Rivals: map[string]Rival{},
		Choice: placement.Choice{Problem: problems.Because(v1alpha1.ReasonNoNodeWanted, "the spec names no node")},
		Object: &v1alpha1.ExternalIP{
			ObjectMeta: metav1.ObjectMeta{Name: "sip", Generation: 1, Finalizers: []string{v1alpha1.Finalizer}},
		},
	}
	all(facts...)(&in)
	return in
}

func all(facts ...fact) fact {
	return func(in *Input) {
		for _, apply := range facts {
			apply(in)
		}
	}
}

func ourTags() map[string]string {
	return ownership.Owner{
		Cluster: "blue", Name: "sip", Origin: v1alpha1.OriginAllocated, Reclaim: v1alpha1.ReclaimDelete,
	}.Change(nil).Set
}

func observed(id string, tags map[string]string) inventory.Observation {
	return inventory.Observation{
		Address: provider.Address{ID: id, IP: addressIP, Tags: tags}, Exists: true, ReadAt: start, CheckedAt: start,
	}
}

func inCloud(in *Input) { in.Address = observed(addressID, map[string]string{}) }

func annotated(id string) fact {
	return func(in *Input) { in.Object.Annotations = map[string]string{v1alpha1.AnnotationAddressID: id} }
}

func published(in *Input) {
	in.Object.Status.AddressID, in.Object.Status.PublicIPAddress = addressID, addressIP
	in.Object.Status.Origin = v1alpha1.OriginAllocated
}

func owned(in *Input) {
	all(annotated(addressID), published)(in)
	in.Address = observed(addressID, ourTags())
}

func tagged(key, value string) fact {
	return func(in *Input) {
		in.Address.Tags[key] = value
		if value == "" {
			delete(in.Address.Tags, key)
		}
	}
}

var (
	adopted = all(owned, existing(addressIP), tagged(v1alpha1.TagOrigin, "adopted"),
		tagged(v1alpha1.TagReclaim, "Retain"), func(in *Input) { in.Object.Status.Origin = v1alpha1.OriginAdopted })
	untagged  = tagged(v1alpha1.TagCluster, "")
	elsewhere = tagged(v1alpha1.TagCluster, "green")
	lost      = all(owned, absentSince(time.Hour), func(in *Input) { in.Object.Status.LostAt = stamp(longAgo) })
)

// absentSince makes the address one that reads by id have missed for that long.
func absentSince(duration time.Duration) fact {
	return func(in *Input) {
		in.Address = inventory.Observation{Address: provider.Address{ID: addressID}, AbsentAt: start, PolledAt: start}
		in.Object.Status.MissingSince = stamp(start.Add(-duration))
	}
}

func existing(address v1alpha1.AddressRef) fact {
	return func(in *Input) { in.Object.Spec.Existing = &v1alpha1.ExistingAddress{Address: address} }
}

func observeOnly(in *Input) { in.Object.Spec.Existing.ObserveOnly = true }
func takingOver(in *Input)  { in.Object.Spec.Existing.TakeOverFrom = "green" }
func deleted(in *Input)     { in.Object.DeletionTimestamp = &metav1.Time{Time: start} }
func busy(in *Input)        { in.Address.Busy = true }
func occupied(in *Input)    { in.Occupant = "ExternalIP other" }
func retained(in *Input)    { in.Object.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain }
func noFinalizer(in *Input) { in.Object.Finalizers = nil }
func invalid(in *Input)     { in.Invalid = refusal(provider.Rejected) }

func rival(in *Input) {
	in.Rivals[addressID] = Rival{Name: "other", Recorded: true}
	in.Address.Tags[v1alpha1.TagName] = "other"
}

func attempt(sentAgo time.Duration, promised string) fact {
	return func(in *Input) {
		sentAt := stamp(start.Add(-sentAgo))
		in.Object.Status.Attempt = &v1alpha1.Attempt{ID: "series-1", SentAt: sentAt, AddressID: promised}
	}
}

func wants(node facts.Node) fact {
	return func(in *Input) { in.Object.Spec.NodeName, in.Choice = node.Name, placement.Choice{Node: node} }
}

func wantsMissingNode(in *Input) {
	in.Object.Spec.NodeName = "typo"
	in.Choice = placement.Choice{Problem: problems.Because(v1alpha1.ReasonNodeNotFound, "there is no node typo")}
}

// on puts the address on a node in the cloud, whatever the status records.
func on(node facts.Node) fact {
	return func(in *Input) {
		in.Address.Association = provider.Association{
			ID: "x", InstanceID: node.Instance, InterfaceID: "eni-" + node.Name,
		}
		in.Location = node
	}
}

func binding(node facts.Node, phase v1alpha1.BindingPhase, since time.Time) fact {
	return func(in *Input) {
		in.Object.Status.Binding = &v1alpha1.Binding{
			NodeName: node.Name, InstanceID: node.Instance, Phase: phase, Since: stamp(since),
		}
	}
}

// boundTo is an address that we put on a node long ago.
func boundTo(node facts.Node) fact {
	return all(on(node), binding(node, v1alpha1.BindingBound, longAgo), func(in *Input) {
		in.Object.Status.InstanceID, in.Object.Status.Binding.InterfaceID = node.Instance, "eni-"+node.Name
	})
}

func takenOverOn(node facts.Node, since *metav1.MicroTime) fact {
	return all(adopted, takingOver, on(node), func(in *Input) {
		in.Object.Status.TakeOver = &v1alpha1.TakeOver{From: "green", InstanceID: node.Instance, Since: since}
	})
}

func refusal(kind provider.Kind) error {
	return &provider.Error{Kind: kind, Action: "Call", Message: "no"}
}

// failed makes a step one that has just failed.
func failed(action Action, target facts.Node, kind provider.Kind) fact {
	return func(in *Input) {
		in.Backoffs.Fail(Step{Action: action, Target: placement.Choice{Node: target}}, refusal(kind), start, in.Timing)
	}
}

func unsettled(action Action, target facts.Node) fact {
	return func(in *Input) {
		step := Step{Action: action, Target: placement.Choice{Node: target}}
		in.Backoffs.Fail(step, inventory.ErrUnsettled, start, in.Timing)
	}
}
