package poolplan

import (
	"cmp"
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// claimReports shows a claim no member before that member is stored as its own.
func (r reporter) claimReports() (reports []ClaimReport) {
	byIP := map[string]*member{}
	for _, m := range r.members {
		if r.x.namedByClaims.Has(m.address.IP) {
			byIP[m.address.IP] = m
		}
	}
	for _, claim := range r.x.claims {
		m, wait := r.byClaim[claim.UID], r.waits.claims[claim.UID]
		if wait.lack == awaitsOffer {
			m = wait.offer.member
		}
		report := ClaimReport{Claim: claim, Pending: m != nil || wait.lack == awaitsOffer || wait.lack == notConsidered}
		switch {
		case m == nil || m.old == nil || !m.old.Claimed() || m.old.Spec.ClaimRef.UID != claim.UID:
			report.Problem = r.whyClaimWaits(claim, byIP[claim.Spec.Address])
		case m.stalled() && len(r.kept) > 0:
			report.Member, report.Problem = m.old, withKept(forTenant(m.readyProblem(), "ExternalIP "+m.name), r.kept)
		default:
			report.Member = m.old
		}
		reports = append(reports, report)
	}
	return reports
}

// whyClaimWaits takes the member that has the IP which the claim names, or nil.
func (r reporter) whyClaimWaits(claim *v1alpha1.ExternalIPClaim, named *member) problems.Problem {
	pool := r.x.Pool.Name
	switch m := r.byClaim[claim.UID]; {
	case r.x.mode == modePaused:
		return problems.Because(v1alpha1.ReasonPaused, "pool "+pool+" is paused").
			WithRemedy("ask an administrator to unset its spec.paused")
	case r.x.mode == modeDeleting:
		return problems.Because(v1alpha1.ReasonDeleting, "pool "+pool+" is being deleted").
			WithRemedy("make a claim on another pool")
	case m != nil:
		return memberPending(m.name)
	}
	switch wait := r.waits.claims[claim.UID]; wait.lack {
	case refusedByRules:
		return wait.refusal
	case refusedByAPIServer:
		return PoolProblemForTenant(problems.Because(v1alpha1.ReasonMemberRefused, ""), pool)
	case awaitsOffer:
		return whyNotYet(wait.offer, pool)
	case lacksRoomInNamespace:
		return r.namespaceFull(claim.Namespace)
	case lacksAnyAddress:
		return r.nothingForClaims()
	case lacksNamedAddress:
		return r.unavailable(claim, named)
	default:
		return PoolProblemForTenant(cmp.Or(invalidSpec(r.x), r.x.ListingProblem), pool)
	}
}

// whyNotYet words the wait for an address that is set aside for a claim.
func whyNotYet(o *offer, pool string) problems.Problem {
	cause := "pool " + pool + " is deleting a member, and then has an address for this claim"
	switch m := o.member; {
	case m == nil && o.source == fromDeletion:
		cause = "the cloud is working on this claim's last address"
	case m == nil:
	case m.old != nil && m.old.Spec.Paused:
		return forTenant(problems.Because(v1alpha1.ReasonPaused, ""), "ExternalIP "+m.name)
	case m.blocked() && (o.stuck || !o.onNode):
		return forTenant(m.readyProblem(), "ExternalIP "+m.name)
	case o.onNode:
		cause = "a free address of pool " + pool + " is leaving its last node"
	}
	return problems.Because(v1alpha1.ReasonMemberPending, cause)
}

func (r reporter) namespaceFull(namespace string) problems.Problem {
	cause := fmt.Sprintf("pool %s gives a namespace at most %d addresses, and namespace %s has no more left",
		r.x.Pool.Name, r.x.Pool.Spec.Claims.NamespaceLimit(), namespace)
	remedy, kept := "ask an administrator to raise claims.maxPerNamespace", r.keptIn[namespace]
	if len(kept) > 0 {
		remedy = anyOf("make the claim again with that IP as its spec.address", remedy)
	}
	return withKept(problems.Because(v1alpha1.ReasonNamespaceAtMaximum, cause).WithRemedy(remedy), kept)
}

// nothingForClaims says why the pool has no address for a claim that its rules allow one.
func (r reporter) nothingForClaims() problems.Problem {
	pool := r.x.Pool
	switch {
	case !r.hasRoom():
		return withKept(poolAtMaximum(pool).WithRemedy("an administrator can raise its maxAddresses"), r.kept)
	case stoppedByRestore(r.x):
		return PoolProblemForTenant(whyStoppedByRestore(r.x), pool.Name)
	case r.x.ListingOutdated:
		return lookingForExisting(r.x)
	}
	cause := "pool " + pool.Name + " has no free address and may not allocate"
	return withKept(problems.Because(v1alpha1.ReasonPoolExhausted, cause).WithRemedy(
		"an administrator can add an address that its spec.existing selects, or set existing.allowAllocation"), r.kept)
}

// unavailable says why a claim does not get the IP that it names, and nothing of who has it outside its namespace.
func (r reporter) unavailable(claim *v1alpha1.ExternalIPClaim, named *member) problems.Problem {
	ip := claim.Spec.Address
	if named != nil && named.claimed() && named.claimRef.Namespace == claim.Namespace {
		return problems.Because(v1alpha1.ReasonAddressUnavailable, "claim "+named.claimRef.Name+" has "+ip).
			WithRemedy("delete that claim or its Service, and this claim gets the IP at once")
	}
	if r.x.ListingOutdated {
		return lookingForExisting(r.x)
	}
	cause := fmt.Sprintf("%s is not an address that pool %s has free or keeps for this namespace", ip, r.x.Pool.Name)
	return problems.Because(v1alpha1.ReasonAddressUnavailable, cause).
		WithRemedy("check the IP, or ask an administrator to free it and to select it in the pool's spec.existing")
}

// starvedClaim reports the oldest claim that waits for the pool to provide an address, or returns zero.
func (r reporter) starvedClaim() problems.Problem {
	for _, claim := range r.x.claims {
		var problem problems.Problem
		if m := r.byClaim[claim.UID]; m != nil && m.stalled() && r.x.mode == modeServing {
			problem = m.readyProblem()
		} else if r.waits.claims[claim.UID].lack == lacksAnyAddress && !r.x.ListingOutdated {
			problem = r.nothingForClaims()
		} else {
			continue
		}
		return problem.WithCause(fmt.Sprintf("claim %s waits: %s", keyOf(claim), problem.Cause()))
	}
	return problems.Problem{}
}

func memberPending(name string) problems.Problem {
	return problems.Because(v1alpha1.ReasonMemberPending, "ExternalIP "+name+" is on its way")
}

// PoolProblemForTenant words a problem of a pool for those who can only read a claim.
func PoolProblemForTenant(problem problems.Problem, pool string) problems.Problem {
	return forTenant(problem, "pool "+pool)
}

// forTenant keeps only the reason of a problem, since its message may name others' addresses and the cloud account.
func forTenant(problem problems.Problem, object string) problems.Problem {
	return problems.Because(problem.Reason, fmt.Sprintf("%s reports %s", object, problem.Reason)).
		WithRemedy("ask an administrator, who can read the details in its Ready condition")
}
