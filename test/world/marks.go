package world

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/report"
)

// Marked reports whether an address has a mark for a later release, readable or not.
func Marked(address cloudmodel.Address) bool {
	return address.Tags[v1alpha1.TagReleaseDate] != "" || address.Tags[v1alpha1.TagReleaseTime] != ""
}

// DueAt returns when an address is marked to be released, or zero if its tags do not say.
func DueAt(address cloudmodel.Address) time.Time {
	due, _ := time.Parse(time.RFC3339, address.Tags[v1alpha1.TagReleaseDate]+"T"+address.Tags[v1alpha1.TagReleaseTime])
	return due
}

func isDue(address cloudmodel.Address, now time.Time) bool {
	return !DueAt(address).IsZero() && !now.Before(DueAt(address))
}

// SetDue rewrites the mark of an address by hand.
func (w *World) SetDue(id string, due time.Time) {
	w.Cloud.Edit(id, func(address *cloudmodel.Address) {
		address.Tags[v1alpha1.TagReleaseDate] = due.UTC().Format(time.DateOnly)
		address.Tags[v1alpha1.TagReleaseTime] = due.UTC().Format(time.TimeOnly) + "Z"
	})
}

// RequestRelease does what `kubectl externalip release` does, and does not wait. It needs an operator that has run.
func (w *World) RequestRelease(ips ...string) {
	w.mu.Lock()
	w.ledger.releaseRequested.Insert(ips...)
	w.mu.Unlock()
	key := client.ObjectKey{Namespace: Namespace, Name: w.scope().Name(report.InstallationName)}
	w.Must(client.IgnoreNotFound(retry.RetryOnConflict(conflictBackoff, func() error {
		var record corev1.ConfigMap
		if err := w.Client.Get(w.Ctx, key, &record); err != nil {
			return err
		}
		w.Must(report.WriteRelease(&record, &report.Release{IPs: ips, Expires: time.Now().Add(Patience)}))
		return w.Client.Update(w.Ctx, &record)
	})))
}

// waitIsOver reports whether a marked address is due, or a user has asked for its release.
func (a audit) waitIsOver() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return isDue(a.before, a.call.At) || a.ledger.releaseRequested.Has(a.before.IP)
}

// allowsDelay reports whether a deleted object had the address, and its releaseAfter passes a test. A member that is
// being deleted is no longer edited, so its pool's template can answer for it.
func (a audit) allowsDelay(test func(ip *v1alpha1.ExternalIP, delay time.Duration) bool) bool {
	passesWith := func(template *v1alpha1.Duration) bool {
		return a.authorized(func(ip *v1alpha1.ExternalIP) bool {
			delay := template.Or(ip.Spec.ReleaseAfter.Or(a.operator.Options.ReleaseAfter))
			return a.has(ip) && ip.DeletionTimestamp != nil && test(ip, delay)
		})
	}
	if passesWith(nil) {
		return true
	}
	var pool v1alpha1.ExternalIPPool
	err := a.Client.Get(a.Ctx, client.ObjectKey{Name: a.before.Tags[v1alpha1.TagPool]}, &pool)
	return err == nil && passesWith(pool.Spec.Template.Spec.ReleaseAfter)
}

// requireNoDelay fails the release, on its object's deletion, of an address that should have been marked.
func (a audit) requireNoDelay() {
	if !a.authorized(a.has) {
		return // It is a duplicate, which nobody has ever seen.
	}
	if !a.allowsDelay(func(_ *v1alpha1.ExternalIP, delay time.Duration) bool { return delay == 0 }) {
		a.breaks(3, "%s was released at once in spite of releaseAfter", a.before.ID)
	}
}

// marking fails a new mark that no deletion calls for, or that is due too soon.
func (a audit) marking() {
	due := DueAt(a.after)
	if !Marked(a.after) || due.Equal(DueAt(a.before)) || a.raced {
		return
	}
	longEnough := func(ip *v1alpha1.ExternalIP, delay time.Duration) bool {
		return delay > 0 && !due.Before(ip.DeletionTimestamp.Add(delay))
	}
	if a.after.Bound() || !a.allowsDelay(longEnough) {
		a.breaks(3, "%s was marked for release at %s, which no deletion calls for", a.before.ID, due)
	}
}

// overdue reports whether a marked address should have been released by now.
func (s snapshot) overdue(address cloudmodel.Address) bool {
	kept := slices.ContainsFunc(s.pools, func(pool v1alpha1.ExternalIPPool) bool {
		return pool.Name == address.Tags[v1alpha1.TagPool] && pool.Spec.Paused
	})
	return isDue(address, time.Now()) && !kept && !s.hasObject(address) && !s.idIsShared()
}

func (a eventAudit) checkReleaseScheduled() string {
	if !slices.ContainsFunc(a.address.dueTimes, func(due time.Time) bool {
		return a.mentioned.Has(due.Format(time.RFC3339))
	}) {
		return "the address was never marked with that time"
	}
	return ""
}
