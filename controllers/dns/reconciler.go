// Package dns publishes dnsName through external-dns and checks that it resolves, and that a withdrawn name stops
// resolving. It writes only DNSEndpoints and the DNSReady condition, so a slow resolver delays no binding.
package dns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/prose"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
)

const (
	// workers spend their time waiting for the resolver, and each member of a pool may have a name.
	workers       = 64
	lookupTimeout = 5 * time.Second
	// listedIPs keeps the message of a large pool readable.
	listedIPs = 5
	// pendingLimit, times Timing.Overdue, is how long beyond its TTL a name may take to resolve.
	pendingLimit = 10
)

// Reconciler handles both kinds. A request's namespace is the kind, as the objects have none.
type Reconciler struct {
	kube.Cluster
	lifecycle.Settings
	Inventory *inventory.Inventory
	// Namespace is where DNSEndpoints go.
	Namespace string
	Resolver  *net.Resolver

	withdrawals withdrawals
}

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		return r.checkWithdrawals(log.IntoContext(ctx, mgr.GetLogger()))
	}))
	if err != nil {
		return err
	}
	cache := mgr.GetCache()
	return kube.NewController(mgr, "dns", workers, r.Timing).
		WatchesRawSource(kube.Watch(cache, kube.LocationChanged, r.concernedByIP)).
		WatchesRawSource(kube.Watch(cache, kube.SpecChanged, r.concernedByPool)).
		WatchesRawSource(kube.Watch(cache, healthChanged, r.concernedByNode)).
		Complete(r)
}

// Reconcile publishes and checks one object's name.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	n, err := r.find(ctx, request)
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case n == nil:
		return reconcile.Result{}, r.unpublish(ctx, request, n)
	case !r.Scope.Has(n.object) || n.paused:
		return reconcile.Result{}, nil
	case n.deleted:
		return reconcile.Result{}, r.unpublish(ctx, request, n)
	case n.name == "":
		if err := r.unpublish(ctx, request, n); err != nil {
			return reconcile.Result{}, err
		}
		return r.report(ctx, n, problems.Problem{})
	}

	targets, why, err := r.targets(ctx, n)
	if err != nil {
		return reconcile.Result{}, err
	}
	// The condition comes before the DNSEndpoint: it is how one is found again once dnsName is unset.
	if why.Reason == "" && meta.FindStatusCondition(*n.conditions, v1alpha1.ConditionDNSReady) == nil {
		_, err := r.report(ctx, n, problems.Because(v1alpha1.ReasonDNSPending, "checking "+n.name))
		return kube.Result(time.Time{}, cmp.Or(err, kube.ErrBehind))
	}
	publishErr := r.publish(ctx, n, targets)
	if why.Reason == "" {
		why = cmp.Or(invalidLabels(n.options.Labels), r.resolve(ctx, n.name, targets, publishErr))
	}
	n.noteWaitStart(why, r.Timing.Now())
	return r.report(ctx, n, n.withDeadline(why, r.Timing))
}

// noteWaitStart gives the condition the time at which a wait for the name begins. It may have been false before, for
// another cause.
func (n *named) noteWaitStart(why problems.Problem, now time.Time) {
	stored := meta.FindStatusCondition(*n.conditions, v1alpha1.ConditionDNSReady)
	if why.Reason != v1alpha1.ReasonDNSPending || stored == nil {
		return
	}
	if reason := v1alpha1.Reason(stored.Reason); reason != why.Reason && reason != v1alpha1.ReasonOverdue {
		stored.LastTransitionTime = metav1.NewTime(now)
	}
}

// withDeadline turns a wait for the name into a warning once it has lasted.
func (n *named) withDeadline(why problems.Problem, intervals timing.Timing) problems.Problem {
	stored := meta.FindStatusCondition(*n.conditions, v1alpha1.ConditionDNSReady)
	limit := pendingLimit*intervals.Overdue + n.options.RecordTTL()
	if why.Reason != v1alpha1.ReasonDNSPending || stored == nil ||
		intervals.Since(stored.LastTransitionTime.Time) < limit {
		return why
	}
	return why.Overdue(limit)
}

func (r *Reconciler) resolve(ctx context.Context, name string, targets []string, publishErr error) problems.Problem {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := r.Resolver.LookupIP(ctx, "ip4", name+".")
	var answers []string
	for _, ip := range found {
		answers = append(answers, ip.String())
	}
	slices.Sort(answers)
	if slices.Equal(slices.Compact(answers), targets) {
		return problems.Because(v1alpha1.ReasonResolves, name+" resolves to "+prose.List(targets, listedIPs))
	}

	state := "resolves to " + prose.List(answers, listedIPs)
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok && dnsErr.IsNotFound {
		state = "does not exist"
	} else if err != nil {
		state = "gets no answer from the resolver"
	}
	cause := fmt.Sprintf("%s %s, and should give %s", name, state, prose.List(targets, listedIPs))
	advice := "if that lasts, check that external-dns reads the source crd"
	if errors.Is(publishErr, errNoExternalDNS) {
		advice = "set the record yourself, or install external-dns with its DNSEndpoint CRD"
	} else if publishErr != nil {
		cause += ", and its DNSEndpoint cannot be written: " + publishErr.Error()
		advice = "correct what the API server's answer names, and the operator retries"
	}
	return problems.Because(v1alpha1.ReasonDNSPending, cause).WithRemedy(advice)
}

// report saves the condition, or removes it if why is zero.
func (r *Reconciler) report(ctx context.Context, n *named, why problems.Problem) (reconcile.Result, error) {
	var result reconcile.Result
	var changed bool
	if why.Reason == "" {
		changed = meta.RemoveStatusCondition(n.conditions, v1alpha1.ConditionDNSReady)
	} else {
		resolves := why.Reason == v1alpha1.ReasonResolves
		condition := why.Condition(v1alpha1.ConditionDNSReady, resolves, n.object.GetGeneration(), time.Now())
		changed = meta.SetStatusCondition(n.conditions, condition)
		result.RequeueAfter = r.Timing.DNS
		if resolves {
			result.RequeueAfter = r.Timing.Resync
		}
	}
	if !changed {
		return result, nil
	}
	if err := r.Client.Status().Update(ctx, n.object); err != nil {
		return kube.Result(time.Time{}, err)
	}
	if why.Reason != "" {
		r.Events.Announce(n.object, why)
	}
	return result, nil
}
