package pool

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
)

// refusal is the API server's refusal of a claim's member. The pool then leaves the claim out for a while, since the
// cause may be in the claim, and its writes would otherwise hold up those of all others.
type refusal struct {
	backoff.Delay
	// generation is the claim's. An edit ends the delay.
	generation int64
}

type refusals map[types.UID]refusal

// holding returns the claims that are left out now.
func (r refusals) holding(now time.Time) sets.Set[types.UID] {
	held := sets.New[types.UID]()
	for uid, last := range r {
		if last.Holds(now) {
			held.Insert(uid)
		}
	}
	return held
}

// next returns the delay that ends first, or zero if none holds.
func (r refusals) next(now time.Time) (first backoff.Delay) {
	for _, last := range r {
		if last.Holds(now) && (first.Until.IsZero() || last.Until.Before(first.Until)) {
			first = last.Delay
		}
	}
	return first
}

// stillTrue returns those about claims that exist and have not been edited since.
func (r refusals) stillTrue(claims []v1alpha1.ExternalIPClaim) refusals {
	kept := refusals{}
	for i := range claims {
		if last, refused := r[claims[i].UID]; refused && last.generation == claims[i].Generation {
			kept[claims[i].UID] = last
		}
	}
	return kept
}

// noteOutcomes records what came of the writes for claims, and returns the first error that is not the refusal of one.
func (r *Reconciler) noteOutcomes(in poolplan.Input, writes []poolplan.Write, outcomes []error) (err error) {
	refused, claims := r.memories[in.Pool.Name].refused, map[types.UID]*v1alpha1.ExternalIPClaim{}
	for i := range in.Claims.Items {
		claims[in.Claims.Items[i].UID] = &in.Claims.Items[i]
	}
	for i, write := range writes {
		var claim *v1alpha1.ExternalIPClaim
		if write.New != nil && write.New.Claimed() {
			claim = claims[write.New.Spec.ClaimRef.UID]
		}
		switch outcome := outcomes[i]; {
		case claim != nil && kube.IsRefusal(outcome):
			earlier := refused[claim.UID].Failures
			until := r.Timing.Now().Add(backoff.Refused(r.Timing).Delay(earlier))
			refused[claim.UID] = refusal{backoff.Delay{Until: until, Err: outcome, Failures: earlier + 1},
				claim.Generation}
			r.Events.AnnounceOn(claim, "member", poolplan.PoolProblemForTenant(memberRefused(outcome), in.Pool.Name))
		case claim != nil && outcome == nil:
			delete(refused, claim.UID)
		default:
			err = cmp.Or(err, outcome)
		}
	}
	return err
}

func memberRefused(err error) problems.Problem {
	return problems.Because(v1alpha1.ReasonMemberRefused, "the API server refuses a member: "+err.Error()).
		WithRemedy("check admission policies and quotas")
}
