package frozen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

var allocating = placement.Because(v1alpha1.ReasonAllocating, "the cloud is allocating an address")

// reserve reports whether the object has an address that it may act on.
func (d *decision) reserve() bool {
	switch {
	case d.restoreRecord():
	case d.recorded():
		return d.present() && d.owned()
	case d.ip.Spec.Existing != nil:
		d.adopt()
	case !d.findResult():
		d.allocate()
	}
	return false
}

func (d *decision) recorded() bool { return d.ip.Annotations[v1alpha1.AnnotationAddressID] != "" }

// restoreRecord reconciles the annotation with the status, and reports whether that calls for a new decision.
func (d *decision) restoreRecord() bool {
	status, annotated := d.status, d.ip.Annotations[v1alpha1.AnnotationAddressID]
	switch {
	case annotated != "" && annotated == d.Address.IP:
		d.annotate(d.Address.ID)
		return true
	case status.AddressID == "" || status.AddressID == annotated:
		if !d.recorded() {
			status.State = v1alpha1.StatePending
		}
		return false
	case annotated != "" || status.State == v1alpha1.StateLost:
		// The user has chosen another address, or given this one up. It was published, so the attempt ids
		// that would make it a duplicate go too.
		*status = v1alpha1.ExternalIPStatus{State: v1alpha1.StatePending, Conditions: status.Conditions}
	case d.ip.Spec.Existing != nil && d.Address.Exists && d.Address.ID == status.AddressID:
		return false // It is adopted anew, which also mends lost tags.
	default:
		// The annotation went missing by accident, as with kubectl replace.
		d.annotate(status.AddressID)
		return true
	}
	d.step.Action, d.unreserved = Save, allocating
	return true
}

func (d *decision) annotate(id string) {
	metav1.SetMetaDataAnnotation(&d.ip.ObjectMeta, v1alpha1.AnnotationAddressID, id)
	d.step.Action, d.unchanged = Save, true
}

// findResult looks for an address from an earlier call or an earlier object of this name. It reports whether
// there is one, or may yet be.
func (d *decision) findResult() bool {
	attempt := d.status.Attempt
	if attempt != nil && attempt.AddressID != "" && attempt.SentAt != nil {
		return d.awaitDelivery(attempt)
	}
	candidates := slices.DeleteFunc(slices.Clone(d.Named), func(a inventory.Observation) bool { return d.Rivals[a.ID].Recorded })
	if len(candidates) > 0 {
		found := slices.MinFunc(candidates, func(a, b inventory.Observation) int {
			return cmp.Or(cmp.Compare(b.Association.ID, a.Association.ID), cmp.Compare(a.ID, b.ID))
		})
		if found.Busy {
			d.unreserved = d.poll(found, found.WrittenAt, allocating)
		} else {
			d.unreserved = d.propose(Step{Action: Choose, Address: found}, allocating)
		}
		return true
	}
	return d.awaitOutcome()
}

// awaitOutcome reports whether an unanswered call may still turn out to have worked.
func (d *decision) awaitOutcome() bool {
	attempt := d.status.Attempt
	if attempt == nil || attempt.SentAt == nil {
		return false
	}
	if d.Listing.At.After(attempt.SentAt.Add(d.Timing.Outcome)) {
		attempt.SentAt = nil
		return false
	}
	d.step.WantsListing = true
	d.recheck(d.Now.Add(min(d.Timing.Fresh, d.Timing.Outcome/4)))
	d.unreserved = placement.Because(v1alpha1.ReasonOutcomeUnknown, "a call went unanswered, so the operator looks for its result before going on; no action is needed")
	if d.Listing.Err != nil {
		d.unreserved = Explain(d.Listing.Err)
	}
	return true
}

// awaitDelivery follows an address that the cloud has promised, and reports whether it may still come.
func (d *decision) awaitDelivery(attempt *v1alpha1.Attempt) bool {
	switch address := d.Address; {
	case address.AbsentAt.After(attempt.SentAt.Add(d.Timing.Outcome)):
		d.status.Attempt = &v1alpha1.Attempt{ID: nextAttemptID(attempt.ID)}
		d.step.Action, d.unreserved = Save, allocating
	case !address.Exists || address.Busy:
		d.unreserved = d.poll(address, attempt.SentAt.Time, allocating)
	case d.owner.Cluster == "" && d.Now.Before(attempt.SentAt.Add(d.Timing.ConsistencyWindow)):
		d.unreserved = d.poll(address, attempt.SentAt.Time, allocating)
	case d.owner.Cluster == "":
		// Its tags never arrived, but the cloud's reply proves that it is ours.
		d.unreserved = d.propose(Step{Action: Tag, Address: address, Tags: d.firstTags()}, allocating)
	default:
		d.unreserved = d.propose(Step{Action: Choose, Address: address}, allocating)
	}
	return true
}

func (d *decision) allocate() {
	if d.Invalid != nil {
		d.unreserved = placement.Because(v1alpha1.ReasonInvalidSpec, d.Invalid.Error())
		return
	}
	d.unreserved = d.propose(Step{Action: Allocate, Tags: d.firstTags(), Attempt: d.attemptID(), Lane: d.lane(), Upcoming: d.Choice.Node.Instance}, allocating)
}

// lane puts spares behind the addresses that a node waits for.
func (d *decision) lane() inventory.Priority {
	if d.Choice.Node.Name == "" {
		return inventory.Bulk
	}
	return inventory.Urgent
}

func (d *decision) firstTags() provider.TagChange {
	change := ownership.Owner{
		Cluster: d.ClusterID, Name: d.ip.Name, Pool: d.ip.Pool(), Attempt: d.attemptID(),
		Origin: v1alpha1.OriginAllocated, Reclaim: cmp.Or(d.ip.Spec.ReclaimPolicy, v1alpha1.ReclaimDelete),
	}.Change(nil)
	maps.Copy(change.Set, d.DefaultTags)
	maps.Copy(change.Set, d.ip.Spec.Tags)
	return provider.TagChange(change)
}

// attemptID has the form <series>-<n>. It stays the same after an unknown outcome, so that a cloud with client
// tokens gives the same address again.
func (d *decision) attemptID() string {
	if d.status.Attempt != nil {
		return d.status.Attempt.ID
	}
	return d.Nonce + "-1"
}

func nextAttemptID(id string) string {
	series, count, _ := strings.Cut(id, "-")
	n, _ := strconv.Atoi(count)
	return fmt.Sprintf("%s-%d", series, n+1)
}

// releaseDuplicate reports whether a call of ours made a second address that is still there.
func (d *decision) releaseDuplicate() bool {
	if d.status.Attempt == nil {
		return false
	}
	series, _, _ := strings.Cut(d.status.Attempt.ID, "-")
	for _, other := range d.Named {
		ours := strings.HasPrefix(ownership.Of(other.Tags).Attempt, series+"-")
		if !ours || other.ID == d.Address.ID || other.Bound() || d.Rivals[other.ID].Recorded {
			continue
		}
		progress := placement.Because(v1alpha1.ReasonReleasing, "releasing "+other.ID+", a duplicate from a call that was answered late")
		if other.Busy {
			d.unmet = cmp.Or(d.unmet, d.poll(other, other.WrittenAt, progress))
		} else {
			d.unmet = cmp.Or(d.unmet, d.propose(Step{Action: Release, Address: other, Lane: inventory.Bulk}, progress))
		}
		return true
	}
	return false
}
