package dns

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/dnsendpoint"
	"externalip.dev/operator/pkg/problems"
)

const (
	// syncAllowance, times Timing.DNS, is two minutes. By default external-dns syncs once a minute.
	syncAllowance = 8
	// maxLookups is how often a withdrawn name is tried on a resolver that does not answer.
	maxLookups = 4
)

// target is an IP under a name.
type target struct{ name, ip string }

// withdrawal is a target that has left a DNSEndpoint, and is yet to be looked up.
type withdrawal struct {
	// object published it, and may be gone.
	object client.Object
	// due is when external-dns and the resolvers' caches should have caught up.
	due     time.Time
	lookups int
}

// withdrawals are in memory, so a restart loses the warning for those of the last minutes.
type withdrawals struct {
	mu      sync.Mutex
	pending map[target]withdrawal
}

func (w *withdrawals) add(t target, next withdrawal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending == nil {
		w.pending = map[target]withdrawal{}
	}
	w.pending[t] = next
}

func (w *withdrawals) takeDue(now time.Time) map[target]withdrawal {
	w.mu.Lock()
	defer w.mu.Unlock()
	due := maps.Clone(w.pending)
	maps.DeleteFunc(due, func(_ target, next withdrawal) bool { return now.Before(next.due) })
	maps.DeleteFunc(w.pending, func(_ target, next withdrawal) bool { return !now.Before(next.due) })
	return due
}

// noteWithdrawn remembers the targets that an object's DNSEndpoint has just lost.
func (r *Reconciler) noteWithdrawn(object client.Object, before, after []dnsendpoint.Record) {
	for t, ttl := range withdrawn(before, after) {
		due := r.Timing.Now().Add(ttl + syncAllowance*r.Timing.DNS)
		r.withdrawals.add(t, withdrawal{object: object, due: due})
	}
}

// withdrawn returns the targets that only before has, with their TTLs.
func withdrawn(before, after []dnsendpoint.Record) map[target]time.Duration {
	lost := map[target]time.Duration{}
	for _, record := range before {
		for _, ip := range record.Targets {
			lost[target{record.DNSName, ip}] = time.Duration(record.RecordTTL) * time.Second
		}
	}
	for _, record := range after {
		for _, ip := range record.Targets {
			delete(lost, target{record.DNSName, ip})
		}
	}
	return lost
}

// subjectOf returns enough of an object for an Event about it. n is nil if it has gone.
func subjectOf(request reconcile.Request, n *named) client.Object {
	var object client.Object = &v1alpha1.ExternalIP{}
	if request.Namespace == kindPool {
		object = &v1alpha1.ExternalIPPool{}
	}
	object.SetName(request.Name)
	if n != nil {
		object.SetUID(n.object.GetUID())
	}
	return object
}

// checkWithdrawals looks up each withdrawn name once it is due, until ctx ends.
func (r *Reconciler) checkWithdrawals(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(r.Timing.DNS):
		}
		for t, w := range r.withdrawals.takeDue(r.Timing.Now()) {
			stale, err := r.isStale(ctx, t)
			w.lookups++
			if err != nil && w.lookups < maxLookups {
				r.withdrawals.add(t, w)
			} else if stale {
				r.warnOfStale(ctx, t, w.object)
			}
		}
	}
}

// isStale reports whether a name resolves to an IP that no object publishes under it.
func (r *Reconciler) isStale(ctx context.Context, t target) (bool, error) {
	owners, err := r.withName(ctx, t.name)
	if err != nil {
		return false, err
	}
	for _, owner := range owners {
		if ips, err := r.published(ctx, owner); err != nil || slices.Contains(ips, t.ip) {
			return false, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := r.Resolver.LookupIP(ctx, "ip4", t.name+".")
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok && dnsErr.IsNotFound {
		return false, nil
	}
	return slices.ContainsFunc(found, func(ip net.IP) bool { return ip.String() == t.ip }), err
}

func (r *Reconciler) warnOfStale(ctx context.Context, t target, object client.Object) {
	cause := fmt.Sprintf("%s still resolves to %s, which was withdrawn from it, and which anybody may get once it is "+
		"released", t.name, t.ip)
	stale := problems.Because(v1alpha1.ReasonDNSRecordStale, cause).
		WithRemedy("delete the record, and run external-dns with --policy=sync")
	r.Events.Record(object, stale)
	log.FromContext(ctx).Info("A withdrawn name still resolves",
		"reason", stale.Reason, "name", t.name, "ip", t.ip, "object", object.GetName())
}
