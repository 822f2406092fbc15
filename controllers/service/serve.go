package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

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

// serve carries out the decisions for the Services of a claim. One that fails does not hold up the others.
func (r *Reconciler) serve(ctx context.Context, g group) error {
	decisions, sources := g.decide(), make([]sources, len(g.services))
	var common *endpointSets
	for i, in := range g.services {
		key := client.ObjectKeyFromObject(in.service)
		if !decisions[i].wantsClaim {
			r.caches.forgetSources(key)
			continue
		}
		var err error
		if sources[i], err = r.caches.sourcesOf(ctx, key); err != nil {
			return err
		}
		if in.toPod() {
			common = common.and(podsOf(in.service, sources[i].slices))
		} else {
			common = common.and(endpointSetsOf(in.service, sources[i].slices))
		}
	}

	// A tenant can make the writes to a claim fail, which must not leave a companion behind the address.
	err := r.saveClaim(ctx, g, slices.ContainsFunc(decisions, func(d decision) bool { return d.wantsClaim }), common)
	var refusal problems.Problem
	if kube.IsRefusal(err) {
		refusal, err = claimRefused(err), nil
	}
	users := len(g.users())
	for i, in := range g.services {
		d := decisions[i]
		switch {
		case users > 1:
			d = d.withoutCommonNode(in, endpointSetsOf(in.service, sources[i].slices))
		case users == 0 && g.replacesClaim():
			d.state = problems.Because(v1alpha1.ReasonMemberPending,
				"waiting for the outdated ExternalIPClaim "+in.claim.Name+" to go")
		}
		if unserved := cmp.Or(refusal, sources[i].overflow); unserved.Reason != "" {
			d.unserved, d.ready = unserved, false
		}
		err = errors.Join(err, r.serveOne(ctx, in, d, sources[i].slices))
	}
	return err
}

// serveOne lets a Service show an IP only while it has a companion, or a member that follows its endpoint, because
// those are what keeps the caches running, and so the status current.
func (r *Reconciler) serveOne(ctx context.Context, in input, d decision, sources []discoveryv1.EndpointSlice) error {
	if len(d.ports) == 0 || in.companion != nil && (in.toPod() || !servesClaim(in.companion, in.claim)) {
		return r.withdraw(ctx, in, d)
	}
	if in.toPod() {
		return r.report(ctx, in.service, d)
	}
	exists, err := r.saveCompanion(ctx, in, d, sources)
	if kube.IsRefusal(err) {
		d.state, d.ready = companionRefused(r.Namespace, err), false
		if !exists {
			d.publicIP = ""
		}
	} else if err != nil {
		return err
	}
	return r.report(ctx, in.service, d)
}

// withdraw first gives the node its ports back, which is the urgent part.
func (r *Reconciler) withdraw(ctx context.Context, in input, d decision) error {
	if in.companion != nil {
		if err := r.saveVirtualIP(ctx, in.companion, ""); err != nil {
			return err
		}
	}
	if d.ready {
		d.state = problems.Because(v1alpha1.ReasonMemberPending, "changing to ExternalIPClaim "+in.claim.Name)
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
