package world

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/internal/cloudmodel"
)

// ForeignTag starts the keys of tags that are somebody else's.
const ForeignTag = "foreign"

// transit is how long a call may take to reach the cloud on a busy machine.
const transit = 2 * time.Second

// audit judges one write of an operator by the contract. It shares no logic with the operator.
type audit struct {
	*World
	operator      *Operator
	change        cloudmodel.Change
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
	return fmt.Sprintf(
		"on=%q %s owner=%s/%s reclaim=%s",
		address.Instance,
		address.Phase,
		tag(v1alpha1.TagCluster),
		tag(v1alpha1.TagName),
		tag(v1alpha1.TagReclaim),
	)
}

func (w *World) observeCloud(change cloudmodel.Change) {
	a := audit{World: w, operator: w.calling(change.Call), change: change, call: change.Call}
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
	w.ledger.addresses[id] = w.ledger.addresses[id].after(change, a.operator != nil)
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
	a.noteExternalIPs()
	if a.operator == nil || change.Deferred {
		return
	}
	gapBegan := change.Call.At.Add(-a.operator.Options.Timing.Fresh - change.Lag - transit/10)
	a.raced = !w.Strict && touchedAt.After(gapBegan)

	// No client can recall a request, and a tag write, an unbinding and a move name no state that would make a late
	// one fail.
	unconditional := change.Call.Operation == cloudmodel.OpTag || change.Call.Operation == cloudmodel.OpDisassociate ||
		change.Call.Operation == cloudmodel.OpAssociate && a.before.Bound()
	a.raced = a.raced || change.Call.Late && unconditional

	a.requireSight()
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

// authorized reports whether the API server showed the operator, just before the call, an object that allows it.
func (a audit) authorized(allows func(*v1alpha1.ExternalIP) bool) bool {
	since := a.call.At.Add(-a.operator.Options.Timing.Fresh - transit)
	return a.anyReply(func(r apiReply) bool { return r.at.After(since) && !r.ip.Spec.Paused && allows(r.ip) })
}

// anyReply reports whether a reply to this operator passes a test, which runs under World.mu.
func (a audit) anyReply(test func(apiReply) bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, replies := range a.ledger.replies {
		if key.operator == a.operator && slices.ContainsFunc(replies, test) {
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
	attemptID := a.Cloud.AttemptOf(a.after)
	if attemptID == "" {
		a.breaks(1, "%s was allocated without the id of its attempt", a.after.ID)
	}
	for _, key := range []string{v1alpha1.TagCluster, v1alpha1.TagName, v1alpha1.TagOrigin, v1alpha1.TagReclaim} {
		// Where only the description carries tags, the policy is left out, since that could never be changed there.
		described := key == v1alpha1.TagReclaim && a.Cloud.GCE != nil && a.Cloud.GCE.DropsLabelsAtInsert
		if tags[key] == "" && !described {
			a.breaks(1, "%s was allocated without the tag %s", a.after.ID, key)
		}
	}
	if !a.authorized(func(ip *v1alpha1.ExternalIP) bool {
		attempt := ip.Status.Attempt
		saved := attempt != nil && attempt.SentAt != nil && attempt.ID == attemptID
		needsAddress := ip.AddressID() == "" && !ip.Deleting()
		hasFinalizer := slices.Contains(ip.Finalizers, v1alpha1.Finalizer)
		return ip.Name == tags[v1alpha1.TagName] && hasFinalizer && needsAddress && saved
	}) {
		a.breaks(1, "%s was allocated with no saved record of the attempt", a.after.ID)
	}
	// A second address is only forgiven if the first landed after the search for it had ended.
	for _, other := range change.Others() {
		a.mu.Lock()
		visibleAt, touched := a.ledger.createdAt[other.ID].Add(change.Lag), a.ledger.touchedAt[other.ID]
		a.mu.Unlock()
		if other.ID != a.after.ID && series(a.Cloud.AttemptOf(other)) == series(attemptID) && touched.IsZero() &&
			(a.Strict || visibleAt.Before(a.call.At.Add(-a.operator.Options.Timing.Outcome/2))) {
			a.breaks(1, "%s has both %s and %s", tags[v1alpha1.TagName], other.ID, a.after.ID)
		}
	}
}

func (a audit) association() {
	if !a.after.Bound() {
		if !a.raced {
			a.breaks(4, "%s was displaced from %s", a.before.ID, a.before.Instance)
		}
		return
	}
	a.checkPodIPBinding()
	moves := a.before.Bound() && a.before.Instance != a.after.Instance
	if moves {
		a.disassociation()
	} else {
		a.requireOurs(4)
	}
	// Only a call that was meant as a move may take an address from anything, however it came to be there.
	recorded := func(ip *v1alpha1.ExternalIP) bool {
		binding, move := ip.Status.Binding, ip.Status.Move
		asMove := move != nil && move.SingleCall && move.To.InstanceID == a.after.Instance
		asBinding := !moves && binding != nil && binding.InstanceID == a.after.Instance
		return a.has(ip) && !ip.Deleting() && (asMove || asBinding)
	}
	if !a.authorized(recorded) {
		a.breaks(4, "%s went from %q to %s with no saved record of that",
			a.before.ID, a.before.Instance, a.after.Instance)
	}
}

func (a audit) disassociation() {
	a.requireOurs(4)
	if a.before.CascadeRelease && !a.raced {
		a.breaks(3, "%s was unbound, which releases it", a.before.ID)
	}
	if a.raced || a.leavesPodIP() {
		return
	}
	recorded := func(ip *v1alpha1.ExternalIP) bool {
		binding, takeOver := ip.Status.Binding, ip.Status.TakeOver
		boundByUs := binding != nil && binding.InstanceID == a.before.Instance
		leftBehind := binding != nil && a.before.BareInterface && binding.InterfaceID == a.before.Interface
		takenOver := takeOver != nil && takeOver.InstanceID == a.before.Instance
		return a.has(ip) && (boundByUs || leftBehind || takenOver)
	}
	if !a.authorized(recorded) {
		a.breaks(4, "%s was taken off %s, which no status records", a.before.ID, a.before.Instance)
		return
	}
	if !a.authorized(func(ip *v1alpha1.ExternalIP) bool { return recorded(ip) && a.mayLeave(ip) }) {
		a.breaks(8, "%s was taken off the working instance %s with nowhere to go", a.before.ID, a.before.Instance)
	}
}

// mayLeave reports whether an object has cause to take its address off its holder. It runs under World.mu.
func (a audit) mayLeave(ip *v1alpha1.ExternalIP) bool {
	spec, status := ip.Spec, ip.Status
	placed := spec.NodeName != "" || spec.NodeSelector != nil
	working := !a.before.BareInterface && !a.ledger.deletedNodes.Has(a.before.Instance)
	if ip.Deleting() || !working || !placed && status.Move == nil {
		return true // An address that follows a pod also yields its node once that pod has gone.
	}
	if status.Move == nil || status.Move.To.InstanceID == a.before.Instance && status.Move.PodIP == "" {
		return false
	}
	// A destination can end just after it was checked, and not every role may check it.
	_, exists := a.change.Instance(status.Move.To.InstanceID)
	return exists || !a.Strict || a.Cloud.Tencent != nil && a.Cloud.Tencent.DeniesDescribeInstances
}

// requireSight fails a write by an operator that has had the time to notice that it cannot read the cloud.
func (a audit) requireSight() {
	a.mu.Lock()
	since := a.ledger.blindSince
	a.mu.Unlock()
	if !since.IsZero() && a.call.At.After(since.Add(a.operator.Options.Timing.Resync+transit)) {
		a.breaks(9, "%s went out although no read has worked since %s", a.call.Action, since.Format(time.TimeOnly))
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
	published := a.ledger.everPublished.Has(a.before.ID)
	var listedAt time.Time
	for _, at := range a.ledger.listedAt[a.operator] {
		if at.Before(a.call.At) { // An operation can end long after its call.
			listedAt = at
		}
	}
	a.mu.Unlock()
	unwanted := func(ip *v1alpha1.ExternalIP) bool {
		if !a.has(ip) {
			// It may be a duplicate from one of this object's attempts.
			attempt := ip.Status.Attempt
			return !published && attempt != nil && series(attempt.ID) == series(a.Cloud.AttemptOf(a.before))
		}
		policy := ip.Spec.ReclaimPolicy
		deletes := policy == v1alpha1.ReclaimDelete || policy == "" && (taggedDelete || byDefault || a.raced)
		return ip.Deleting() && deletes
	}
	namedByAnother := a.anyReply(func(r apiReply) bool {
		return r.at.Equal(listedAt) && !r.ip.Deleting() && namesExisting(r.ip, &a.before)
	})
	if namedByAnother {
		a.breaks(3, "%s was released although another ExternalIP names it", a.before.ID)
	}
	var ips v1alpha1.ExternalIPList
	if err := a.Client.List(a.Ctx, &ips, a.mine()); err != nil {
		a.breaks(3, "the release of %s cannot be checked: %v", a.before.ID, err)
	}
	// An orphan is one that has had no object for a moment, as a list that was made just now confirms.
	hasObject := a.anyReply(func(r apiReply) bool { return r.at.Equal(listedAt) && a.has(r.ip) }) ||
		slices.ContainsFunc(ips.Items, func(ip v1alpha1.ExternalIP) bool {
			return a.has(&ip) && ip.CreationTimestamp.Add(time.Second+transit).Before(a.call.At)
		})
	isOrphan := !hasObject && !listedAt.Before(a.call.At.Add(-transit))
	wanted := a.operator.Options.OrphanPolicy == orphan.Release
	if Marked(a.before) {
		wanted = a.waitIsOver() || a.raced // A mark decides, whatever the orphan policy is.
	}
	maySweep := isOrphan && wanted && (taggedDelete || a.raced)
	switch {
	case maySweep: // Its object has gone, however recent the last reply about that is.
	case a.authorized(unwanted):
		a.requireNoDelay()
	default:
		a.breaks(3, "%s was released although the API server had not shown it to be unwanted", a.before.ID)
	}
}

func (a audit) tagging() {
	a.marking()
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
	if !a.raced && !a.authorized(func(ip *v1alpha1.ExternalIP) bool {
		existing := ip.Spec.Existing
		named := namesExisting(ip, &a.before) && !existing.ObserveOnly
		if attempt := ip.Status.Attempt; from == "" && attempt != nil && attempt.AddressID == a.before.ID {
			return true // The cloud has just delivered it to us, without our tag.
		}
		mayAdopt := !a.has(ip) || ip.Status.Origin == v1alpha1.OriginAdopted
		return named && (from == "" && mayAdopt || from != "" && string(existing.TakeOverFrom) == from)
	}) {
		a.breaks(4, "the cluster tag of %s went from %q to %q with no adoption or take-over", a.before.ID, from, to)
	}
}
