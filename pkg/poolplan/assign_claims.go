package poolplan

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// claimWait says why a claim was given no member.
type claimWait struct {
	lack lack
	// refusal is set with refusedByRules, and offer with awaitsOffer.
	refusal problems.Problem
	offer   *offer
}

// lack is what a claim waits for.
type lack int

const (
	// notConsidered is for a pool that serves no claim in its present mode.
	notConsidered lack = iota
	refusedByRules
	refusedByAPIServer
	awaitsOffer
	lacksRoomInNamespace
	lacksAnyAddress
	lacksNamedAddress
)

func (a *assigner) countNamespaces(from supply) {
	for _, claim := range a.x.claims {
		if a.byClaim[claim.UID] != nil {
			a.served[claim.Namespace]++
		}
	}
	for _, o := range from.kept() {
		a.kept[o.claim.Namespace]++
	}
}

// returnToClaims gives each claim that has no member the address that a claim of its name had last.
func (a *assigner) returnToClaims() {
	for _, claim := range a.x.claims {
		if a.byClaim[claim.UID] != nil {
			continue
		}
		if a.x.Claims.Refused.Has(claim.UID) {
			a.waits.claims[claim.UID] = claimWait{lack: refusedByAPIServer}
			continue
		}
		o := a.stock.left(a.stock.byClaim[keyOf(claim)])
		if o == nil || claim.Spec.Address != "" && claim.Spec.Address != o.address.IP {
			continue
		}
		// A claim that has only lost its member is not a new one, so narrower rules do not apply to it.
		if claim.Status.ExternalIPName != "" || a.allows(claim, a.served[claim.Namespace]) {
			a.giveOfferToClaim(o, claim)
		}
	}
}

// serveClaims finds a member for each claim that the rules allow one, oldest first.
func (a *assigner) serveClaims() {
	for _, claim := range a.x.claims {
		_, waits := a.waits.claims[claim.UID]
		switch current := a.byClaim[claim.UID]; {
		case waits || a.x.Claims.Refused.Has(claim.UID):
		case current == nil && claim.Spec.Address != "":
			a.serveNamed(claim)
		case current == nil:
			a.serveAny(claim)
		case current.replaceable() && a.x.Pool.Spec.Claims != nil && claim.Spec.Address == "":
			if o := a.bestForClaim(current); o != nil {
				a.replaceStalled(current, o, claim)
			}
		}
	}
}

// allows reports whether the pool's rules let a claim have an address when its namespace has this many, and otherwise
// records why not.
func (a *assigner) allows(claim *v1alpha1.ExternalIPClaim, inNamespace int) bool {
	if refusal := refusalOf(a.x, claim); refusal.Reason != "" {
		a.waits.claims[claim.UID] = claimWait{lack: refusedByRules, refusal: refusal}
		return false
	}
	if inNamespace >= a.x.Pool.Spec.Claims.NamespaceLimit() {
		a.waits.claims[claim.UID] = claimWait{lack: lacksRoomInNamespace}
		return false
	}
	return true
}

// refusalOf says why the pool serves no such claim, if that is so.
func refusalOf(x *index, claim *v1alpha1.ExternalIPClaim) problems.Problem {
	rules, pool := x.Pool.Spec.Claims, x.Pool.Name
	switch {
	case rules == nil:
		return problems.Because(v1alpha1.ReasonClaimsNotAllowed, "pool "+pool+" serves no claims").
			WithRemedy("ask an administrator to set its spec.claims, or make a claim on another pool")
	case !x.allowedNamespaces.Has(claim.Namespace):
		cause := fmt.Sprintf("namespace %s does not match claims.namespaceSelector (%s) of pool %s",
			claim.Namespace, metav1.FormatLabelSelector(rules.NamespaceSelector), pool)
		return problems.Because(v1alpha1.ReasonNamespaceNotAllowed, cause).
			WithRemedy("ask an administrator to label the namespace, or make a claim on another pool")
	case claim.ForService() && rules.Services == nil:
		return problems.ServicesNotAllowed(pool)
	}
	return problems.Problem{}
}

func (a *assigner) serveAny(claim *v1alpha1.ExternalIPClaim) {
	if !a.allows(claim, a.served[claim.Namespace]+a.kept[claim.Namespace]) {
		return
	}
	if o := a.bestForClaim(nil); o != nil {
		a.giveOfferToClaim(o, claim)
	} else {
		a.waits.claims[claim.UID] = claimWait{lack: lacksAnyAddress}
	}
}

// serveNamed gives a claim the IP that it names, or nothing. It may have one that is kept for its own namespace, which
// already counts there.
func (a *assigner) serveNamed(claim *v1alpha1.ExternalIPClaim) {
	o, inNamespace := a.stock.left(a.stock.byIP[claim.Spec.Address]), a.served[claim.Namespace]
	namespaceHadIt := o != nil && o.claim.Namespace == claim.Namespace
	if !namespaceHadIt || o.keptUntil.IsZero() {
		inNamespace += a.kept[claim.Namespace]
	}
	available := namespaceHadIt || o != nil && o.open
	if !available && refusalOf(a.x, claim).Reason == "" {
		a.waits.claims[claim.UID] = claimWait{lack: lacksNamedAddress}
		return
	}
	if !a.allows(claim, inNamespace) {
		return
	}
	if a.mayServeOneMore() {
		a.giveOfferToClaim(o, claim)
	} else {
		a.waits.claims[claim.UID] = claimWait{lack: lacksAnyAddress}
	}
}

// bestForClaim returns the best offer for a claim that has this member, or nil.
func (a *assigner) bestForClaim(current *member) *offer {
	affords, locations := a.affords(current), a.x.Claims.Locations
	suits := func(c class) bool {
		near := c.source.allocates() || c.location == "" || len(locations) == 0 || locations.Has(c.location)
		return c.source != fromHandover && near && !c.stuck && affords(c)
	}
	ready := a.stock.best(func(c class) bool { return c.source == fromFree && !c.onNode && !c.named && suits(c) }, "")
	return cmp.Or(ready, a.stock.best(suits, ""))
}

// giveOfferToClaim gives a claim an offer's member, or keeps the claim waiting for it.
func (a *assigner) giveOfferToClaim(o *offer, claim *v1alpha1.ExternalIPClaim) {
	if !a.hasRoomFor(o) {
		a.waits.claims[claim.UID] = claimWait{lack: lacksAnyAddress}
		return
	}
	a.served[claim.Namespace]++
	if !o.keptUntil.IsZero() {
		a.kept[o.claim.Namespace]--
	}
	// A following address stays where it is, and that may be a node that this namespace is not allowed.
	if o.onNode && o.claim.Namespace != claim.Namespace {
		a.stock.remove(o)
		a.byName[o.member.name].awaited = true
	} else if m := a.stock.take(o, a.roster); m != nil {
		a.giveToClaim(m, claim)
		return
	}
	a.waits.claims[claim.UID] = claimWait{lack: awaitsOffer, offer: o}
}

// replaceStalled gives a claim an address in place of a member that the cloud will give none.
func (a *assigner) replaceStalled(current *member, o *offer, claim *v1alpha1.ExternalIPClaim) {
	if o.onNode {
		return
	}
	if m := a.takeInPlaceOf(current, o); m != nil {
		a.giveToClaim(m, claim)
	} else if current.remove {
		a.waits.claims[claim.UID] = claimWait{lack: awaitsOffer, offer: o}
	}
}
