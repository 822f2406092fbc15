package world

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/kube"
)

// ForeignTag starts the keys of tags that are somebody else's.
const ForeignTag = "foreign"

// transit is how long a call may take to reach the cloud on a busy machine.
const transit = 2 * time.Second

// audit judges one write of an operator by the contract. It shares no logic with the operator.
type audit struct {
	*World
	operator      *Operator
	call          cloudmodel.Call
	before, after cloudmodel.Address
	// raced means that somebody else changed the address too recently for any read to show it.
	raced bool
}

func describe(address *cloudmodel.Address) string {
	if address == nil {
		return "gone"
	}
	tag := func(key string) string { return cmp.Or(address.Tags[key], "-") }
	return fmt.Sprintf("on=%q %s owner=%s/%s reclaim=%s", address.Instance, address.Phase, tag(v1alpha1.TagCluster), tag(v1alpha1.TagName), tag(v1alpha1.TagReclaim))
}

func (w *World) observeCloud(change cloudmodel.Change) {
	a := audit{World: w, operator: w.calling(change.Call), call: change.Call}
	if change.Before != nil {
		a.before = *change.Before
	}
	if change.After != nil {
		a.after = *change.After
	}
	id := cmp.Or(a.before.ID, a.after.ID)
	w.Logf("cloud: %s %s %s: %s", cmp.Or(change.Call.Caller, "by hand"), change.Call.Action, id, describe(change.After))

	w.mu.Lock()
	touchedAt, changedAt := w.ledger.touchedAt[id], w.ledger.changedAt[id]
	changed := !reflect.DeepEqual(a.before, a.after)
	if changed {
		w.ledger.changedAt[id] = time.Now()
	}
	if change.Before == nil {
		w.ledger.createdAt[id] = time.Now()
	}
	if a.operator == nil {
		w.ledger.touchedAt[id] = time.Now()
	}
	w.mu.Unlock()
	if a.operator == nil || change.Deferred {
		return
	}
	gapBegan := change.Call.At.Add(-a.operator.Options.Timing.Fresh - change.Lag - transit/10)
	a.raced = !w.Strict && touchedAt.After(gapBegan)

	// No client can recall a request, and these two name no state that would make a late one fail.
	a.raced = a.raced || change.Call.Late && (change.Call.Operation == cloudmodel.OpTag || change.Call.Operation == cloudmodel.OpDisassociate)

	switch change.Call.Operation {
	case cloudmodel.OpAllocate:
		a.allocation(change)
	case cloudmodel.OpAssociate:
		a.association()
	case cloudmodel.OpDisassociate:
		a.disassociation()
	case cloudmodel.OpRelease:
		a.release()
	default:
		// A repeat changes nothing, and after a crash no read may show the first yet.
		if changed || changedAt.Before(gapBegan) {
			a.tagging()
		}
	}
}

// warranted reports whether the API server showed the operator, just before the call, an object that allows it.
func (a audit) warranted(allows func(*v1alpha1.ExternalIP) bool) bool {
	since := a.call.At.Add(-a.operator.Options.Timing.Fresh - transit)
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, words := range a.ledger.words {
		if key.operator == a.operator && slices.ContainsFunc(words, func(w word) bool { return w.at.After(since) && !w.ip.Spec.Paused && allows(w.ip) }) {
			return true
		}
	}
	return false
}

func (a audit) has(ip *v1alpha1.ExternalIP) bool {
	return ip.Annotations[v1alpha1.AnnotationAddressID] == a.before.ID && !ip.ObserveOnly()
}

func (a audit) requireOurs(promise int) {
	if cluster := a.before.Tags[v1alpha1.TagCluster]; cluster != a.operator.Options.ClusterID && !a.raced {
		a.breaks(promise, "%s on %s, whose cluster tag is %q", a.call.Action, a.before.ID, cluster)
	}
}

func series(attempt string) string {
	prefix, _, _ := strings.Cut(attempt, "-")
	return prefix
}

func (a audit) allocation(change cloudmodel.Change) {
	tags := a.after.Tags
	for _, key := range []string{v1alpha1.TagCluster, v1alpha1.TagName, v1alpha1.TagOrigin, v1alpha1.TagReclaim, v1alpha1.TagAttempt} {
		if tags[key] == "" {
			a.breaks(1, "%s was allocated without the tag %s", a.after.ID, key)
		}
	}
	if !a.warranted(func(ip *v1alpha1.ExternalIP) bool {
		attempt := ip.Status.Attempt
		return ip.Name == tags[v1alpha1.TagName] && slices.Contains(ip.Finalizers, v1alpha1.Finalizer) && ip.AddressID() == "" &&
			ip.DeletionTimestamp == nil && attempt != nil && attempt.SentAt != nil && attempt.ID == tags[v1alpha1.TagAttempt]
	}) {
		a.breaks(1, "%s was allocated with no saved record of the attempt", a.after.ID)
	}
	// A second address is only forgiven if the first landed after the search for it had ended.
	for _, other := range change.Others() {
		a.mu.Lock()
		visibleAt, touched := a.ledger.createdAt[other.ID].Add(change.Lag), a.ledger.touchedAt[other.ID]
		a.mu.Unlock()
		if other.ID != a.after.ID && series(other.Tags[v1alpha1.TagAttempt]) == series(tags[v1alpha1.TagAttempt]) && touched.IsZero() &&
			(a.Strict || visibleAt.Before(a.call.At.Add(-a.operator.Options.Timing.Outcome/2))) {
			a.breaks(1, "%s has both %s and %s", tags[v1alpha1.TagName], other.ID, a.after.ID)
		}
	}
}

func (a audit) association() {
	switch {
	case !a.after.Bound():
		if !a.raced {
			a.breaks(4, "%s was displaced from %s", a.before.ID, a.before.Instance)
		}
		return
	case a.before.Bound() && a.before.Instance != a.after.Instance:
		a.breaks(4, "%s was stolen from %s", a.before.ID, a.before.Instance)
	}
	a.requireOurs(4)
	if !a.warranted(func(ip *v1alpha1.ExternalIP) bool {
		return a.has(ip) && ip.DeletionTimestamp == nil && ip.Status.Binding != nil && ip.Status.Binding.InstanceID == a.after.Instance
	}) {
		a.breaks(4, "%s was bound to %s with no saved record of that", a.before.ID, a.after.Instance)
	}
}

func (a audit) disassociation() {
	a.requireOurs(4)
	if a.before.CascadeRelease && !a.raced {
		a.breaks(3, "%s was unbound, which releases it", a.before.ID)
	}
	var stillWanted *v1alpha1.ExternalIP
	if !a.raced && !a.warranted(func(ip *v1alpha1.ExternalIP) bool {
		binding, takeOver := ip.Status.Binding, ip.Status.TakeOver
		recorded := a.has(ip) && (binding != nil && binding.InstanceID == a.before.Instance || takeOver != nil && takeOver.InstanceID == a.before.Instance)
		if recorded && binding != nil && ip.DeletionTimestamp == nil && ip.Spec.NodeName == binding.NodeName && !a.ledger.deletedNodes.Has(binding.NodeName) {
			stillWanted = ip
			return false
		}
		return recorded
	}) {
		if stillWanted == nil {
			a.breaks(4, "%s was taken off %s, which no status records", a.before.ID, a.before.Instance)
		} else if node, _ := kube.Find[corev1.Node](a.Ctx, a.Client, stillWanted.Spec.NodeName); node != nil {
			a.breaks(4, "%s was taken off node %s, where it belongs", a.before.ID, node.Name)
		}
	}
}

func (a audit) release() {
	a.requireOurs(3)
	tags := a.before.Tags
	if a.before.Bound() && !a.raced {
		a.breaks(3, "%s was released while on %s", a.before.ID, a.before.Instance)
	}
	taggedDelete := tags[v1alpha1.TagReclaim] == string(v1alpha1.ReclaimDelete)
	byDefault := tags[v1alpha1.TagReclaim] == "" && tags[v1alpha1.TagOrigin] == string(v1alpha1.OriginAllocated)
	a.mu.Lock()
	published, listedAt := a.ledger.everPublished.Has(a.before.ID), a.ledger.listedAt[a.operator]
	a.mu.Unlock()
	if a.warranted(func(ip *v1alpha1.ExternalIP) bool {
		if a.has(ip) {
			return ip.DeletionTimestamp != nil && (ip.Spec.ReclaimPolicy == v1alpha1.ReclaimDelete || ip.Spec.ReclaimPolicy == "" && (taggedDelete || byDefault || a.raced))
		}
		return !published && ip.Status.Attempt != nil && series(ip.Status.Attempt.ID) == series(tags[v1alpha1.TagAttempt])
	}) {
		return
	}
	// An orphan is one that a list, made just now, shows to have no object.
	claimed := false
	a.mu.Lock()
	for key, words := range a.ledger.words {
		claimed = claimed || key.operator == a.operator && slices.ContainsFunc(words, func(w word) bool { return w.at.Equal(listedAt) && a.has(w.ip) })
	}
	a.mu.Unlock()
	if a.operator.Options.OrphanPolicy != orphan.Release || !taggedDelete && !a.raced || claimed || listedAt.Before(a.call.At.Add(-transit)) {
		a.breaks(3, "%s was released without the API server's word that it is unwanted", a.before.ID)
	}
}

func (a audit) tagging() {
	for key, value := range a.before.Tags {
		if strings.HasPrefix(key, ForeignTag) && a.after.Tags[key] != value {
			a.breaks(4, "somebody else's tag %s on %s was changed", key, a.before.ID)
		}
	}
	from, to := a.before.Tags[v1alpha1.TagCluster], a.after.Tags[v1alpha1.TagCluster]
	if from == to || to == "" {
		a.requireOurs(4)
		return
	}
	if !a.raced && !a.warranted(func(ip *v1alpha1.ExternalIP) bool {
		existing := ip.Spec.Existing
		named := existing != nil && !existing.ObserveOnly && slices.Contains([]string{a.before.ID, a.before.IP}, string(existing.Address))
		if attempt := ip.Status.Attempt; from == "" && attempt != nil && attempt.AddressID == a.before.ID {
			return true // The cloud has just delivered it to us, without our tag.
		}
		return named && (from == "" && !a.has(ip) || from != "" && string(existing.TakeOverFrom) == from)
	}) {
		a.breaks(4, "the cluster tag of %s went from %q to %q with no adoption or take-over", a.before.ID, from, to)
	}
}
