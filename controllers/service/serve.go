package service

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/problems"
)

// serve carries out the decision for a Service. The Service shows an IP only while it has a companion, because
// companions are what keeps the caches running, and so the status current.
func (r *Reconciler) serve(ctx context.Context, in input) error {
	if in.claimIsOutdated() {
		replacing := problems.Because(v1alpha1.ReasonMemberPending,
			"waiting for the outdated ExternalIPClaim "+in.claim.Name+" to go")
		return errors.Join(r.removeOutdatedClaim(ctx, in), r.withdraw(ctx, in, decision{state: replacing}))
	}
	key, d := client.ObjectKeyFromObject(in.service), decide(in)
	var (
		sources  []discoveryv1.EndpointSlice
		claimErr error
	)
	if d.wantsClaim {
		var err error
		if sources, err = r.caches.sourcesOf(ctx, key); err != nil {
			return err
		}
		// A tenant can make the writes to a claim fail, which must not leave the companion behind the address.
		claimErr = r.saveClaim(ctx, in, sources)
		if isRefusal(claimErr) {
			d.unserved, d.ready, claimErr = claimRefused(claimErr), false, nil
		}
	} else {
		r.caches.forgetSources(key)
	}

	if len(d.ports) == 0 || in.companion != nil && !servesClaim(in.companion, in.claim) {
		return errors.Join(claimErr, r.withdraw(ctx, in, d))
	}
	exists, err := r.saveCompanion(ctx, in, d, sources)
	if isRefusal(err) {
		d.state, d.ready = companionRefused(r.Namespace, err), false
		if !exists {
			d.publicIP = ""
		}
	} else if err != nil {
		return err
	}
	return errors.Join(claimErr, r.report(ctx, in.service, d))
}

// withdraw first gives the node its ports back, which is the urgent part.
func (r *Reconciler) withdraw(ctx context.Context, in input, d decision) error {
	if in.companion != nil {
		if err := r.saveVirtualIP(ctx, in.companion, ""); err != nil {
			return err
		}
	}
	d.publicIP, d.ready = "", false
	if err := r.report(ctx, in.service, d); err != nil {
		return err
	}
	return r.removeCompanion(ctx, client.ObjectKeyFromObject(in.service), in.companion)
}

// report saves the Service's status and announces what is news.
func (r *Reconciler) report(ctx context.Context, old *corev1.Service, d decision) error {
	service := old.DeepCopy()
	// In the mode Proxy, kube-proxy leaves this IP alone. No packet arrives for it.
	service.Status.LoadBalancer = ingress(d.publicIP, corev1.LoadBalancerIPModeProxy)
	meta.SetStatusCondition(&service.Status.Conditions,
		d.summary().Condition(v1alpha1.ConditionServiceReady, d.ready, service.Generation, r.Timing.Now()))
	if err := r.saveStatus(ctx, old, service); err != nil {
		return err
	}
	// The condition is what makes a state news, so that a new leader does not announce every Service again.
	before := problems.Of(old.Status.Conditions, v1alpha1.ConditionServiceReady)
	if before.Message != d.summary().Message && (d.ready || !d.state.Routine()) {
		r.Events.Record(service, d.state)
	}
	if d.unserved.Reason != "" {
		r.Events.Announce(service, d.unserved)
	} else {
		r.Events.Forget(service)
	}
	return nil
}

func (r *Reconciler) saveStatus(ctx context.Context, old, changed *corev1.Service) error {
	if equality.Semantic.DeepEqual(old.Status, changed.Status) {
		return nil
	}
	return r.Client.Status().Patch(ctx, changed, client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{}))
}

// isRefusal reports whether a quota, a policy or a lack of permission stands in the way, so that a retry will not help.
func isRefusal(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) }

// behindIfExists retries a creation whose object the cache has yet to show.
func behindIfExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return kube.ErrBehind
	}
	return err
}

func claimRefused(err error) problems.Problem {
	return problems.Because(v1alpha1.ReasonClaimRefused, "the API server refuses the Service's claim: "+err.Error()).
		WithRemedy("check the namespace's quota and admission policies")
}

func companionRefused(namespace string, err error) problems.Problem {
	cause := "the API server refuses the companion Service or its endpoints: " + err.Error()
	return problems.Because(v1alpha1.ReasonCompanionRefused, cause).
		WithRemedy("ask an administrator to check the quota and admission policies of namespace " + namespace)
}
