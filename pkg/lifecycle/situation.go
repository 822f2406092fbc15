package lifecycle

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// A long wait is polled four times in the time that it has already lasted, and at least every 20 Timing.Poll.
const (
	pollsPerWait    = 4
	maxPollInterval = 20
	// pollsPerOperation is more, since a binding can be three operations in a row, and a node may be cut off meanwhile.
	pollsPerOperation = 32
)

// situation is the input, and what follows from it at once.
type situation struct {
	Input
	addressState addressState
	bindingState bindingState
	deleting     bool
	// owner is what the address's tags say.
	owner  ownership.Owner
	origin v1alpha1.Origin
	policy v1alpha1.ReclaimPolicy
	// status is as the earlier phases left it. It is the phase's own copy, to change and to return.
	status v1alpha1.ExternalIPStatus
}

func classify(in Input) situation {
	owner := ownership.Of(in.Address.Tags)
	// With no record that we made it, it is not ours to release by default.
	origin := cmp.Or(owner.Origin, in.Object.Status.Origin, v1alpha1.OriginAdopted)
	return situation{
		Input:        in,
		addressState: classifyAddress(in),
		bindingState: classifyBinding(in),
		deleting:     in.Object.Deleting(),
		owner:        owner,
		origin:       origin,
		policy:       reclaimPolicy(in, owner, origin),
	}
}

func reclaimPolicy(in Input, owner ownership.Owner, origin v1alpha1.Origin) v1alpha1.ReclaimPolicy {
	switch {
	case in.Pool.Template.Spec.ReclaimPolicy == v1alpha1.ReclaimRetain:
		return v1alpha1.ReclaimRetain // A pool's switch counts at once, and not only when it has reached this member.
	case in.Object.Spec.ReclaimPolicy != "":
		return in.Object.Spec.ReclaimPolicy
	case owner.Cluster == in.ClusterID && owner.Reclaim != "":
		return owner.Reclaim
	case origin == v1alpha1.OriginAdopted || in.Object.Status.ReclaimPolicy == v1alpha1.ReclaimRetain:
		return v1alpha1.ReclaimRetain // The loss of the tag may make us keep an address, but never release one.
	}
	return v1alpha1.ReclaimDelete
}

// try returns a result that takes a step, unless that is in backoff. Its problem says why the step is not done
// yet: the last failure if there was one, so that a reason does not flicker with each retry.
func (s situation) try(step Step, progress problems.Problem) result {
	delayed := s.Backoffs[step.key()]
	r := result{problem: cmp.Or(WithRegion(delayed.problem, s.Region), progress)}
	r.blocked = delayed.likelyToRecur() && delayed.kind() != provider.Unsettled
	if delayed.Holds(s.Now) {
		r.recheck = delayed.Until
		return r
	}
	if delayed.Lasting() {
		step.Priority = inventory.Retrial
	}
	r.step = step
	return r
}

// tryUpdate is try for a change of tags or options. A binding has to wait until reads show such a change, so one that
// the cloud never shows would starve the binding if it did not give way.
func (s situation) tryUpdate(step Step, progress problems.Problem) result {
	r := s.try(step, progress)
	if retry := s.Backoffs.unsettledBindingRetry(s.Now); !retry.IsZero() {
		r.step, r.recheck = Step{}, timing.Earliest(r.recheck, retry)
	}
	return r
}

// tagsMustWait reports whether the cloud is working on the address, or a node with no external IP is about to get it.
func (s situation) tagsMustWait() bool {
	return s.Address.Busy || slices.ContainsFunc(s.status.ReplacedIPs, s.isAboutToReplace)
}

// poll returns a result that reads an address by id, less often the longer the wait has lasted.
func (s situation) poll(address inventory.Observation, since time.Time, progress problems.Problem) result {
	interval := s.pollInterval(since, pollsPerWait)
	if address.Unfinished {
		interval = s.pollInterval(since, pollsPerOperation)
	}
	due := timing.Latest(address.PolledAt, address.WrittenAt).Add(interval)
	if s.Now.Before(due) {
		return result{problem: progress, recheck: due}
	}
	return s.try(Step{Action: Read, Address: address}, progress)
}

func (s situation) pollInterval(since time.Time, polls time.Duration) time.Duration {
	return min(max(s.Now.Sub(since)/polls, s.Timing.Poll), maxPollInterval*s.Timing.Poll)
}

// holder names what the address is on.
func (s situation) holder() string {
	association := s.Address.Association
	if association.InstanceID == "" {
		return cmp.Or(association.InterfaceID, "a resource that is not an instance")
	}
	return nameOf(s.Location.Name, association.InstanceID)
}

// nameOf names a node, or its instance if it has none.
func nameOf(node, instance string) string {
	if node != "" {
		return "node " + node
	}
	return "instance " + instance
}

func (s situation) invalidSpec() problems.Problem {
	remedy := "correct that in the spec of ExternalIP " + s.Object.Name
	if pool := s.Object.Pool(); pool != "" {
		remedy = "correct that in the template of pool " + pool
	}
	return problems.Because(v1alpha1.ReasonInvalidSpec, s.Invalid.Error()).WithRemedy(remedy)
}

// orNameTheHolder adds the step of leaving the address where it is, if an edit of spec.nodeName would do that.
func (s situation) orNameTheHolder(remedy string) string {
	if s.Location.Name == "" || s.deleting || s.Object.Pool() != "" ||
		s.Object.Spec.NodeSelector != nil || s.Object.Spec.FollowPod != nil {
		return remedy
	}
	return remedy + ", or set spec.nodeName to " + s.Location.Name
}

// recordedID returns the id that the object's annotation records, or "".
func recordedID(ip *v1alpha1.ExternalIP) string { return ip.Annotations[v1alpha1.AnnotationAddressID] }

// stamp has the precision that the API server stores, so that a saved status equals the one that was decided.
func stamp(at time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: at.Truncate(time.Microsecond)}
}
