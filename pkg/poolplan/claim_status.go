package poolplan

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/problems"
)

// ClaimReport is what a claim is told.
type ClaimReport struct {
	Claim *v1alpha1.ExternalIPClaim
	// Member is the stored ExternalIP that names this very claim, or nil.
	Member *v1alpha1.ExternalIP
	// Pending means that the claim has not been denied a member, so one may be on its way.
	Pending bool
	// Problem says why the claim has no address, unless its member says all there is to say.
	Problem problems.Problem
}

// Status returns the claim's next status. podName is the pod that its member has followed, or "".
func (r ClaimReport) Status(podName string, now time.Time) v1alpha1.ExternalIPClaimStatus {
	status := v1alpha1.ExternalIPClaimStatus{
		ObservedGeneration: r.Claim.Generation, Conditions: slices.Clone(r.Claim.Status.Conditions),
		Services: r.Claim.Status.Services, Blocked: r.Member == nil && !r.Pending,
	}
	ready, problem := false, r.Problem
	if member := r.Member; member != nil {
		status.ExternalIPName, status.History = member.Name, r.history()
		if !records.Lost(&member.Status) {
			status.PublicIPAddress, status.NodeName = member.Status.PublicIPAddress, member.Status.NodeName
			status.PodName, status.DNSName = podName, member.OwnDNSName()
			status.Directions = member.Status.Directions
		}
		if problem.Reason == "" {
			ready, problem = r.readiness()
		}
	} else if r.Pending {
		// The member is about to be made again, and the name shows that the claim is not a new one.
		status.ExternalIPName = r.Claim.Status.ExternalIPName
	}
	status.Remedy = problem.Remedy()
	meta.SetStatusCondition(&status.Conditions,
		problem.Condition(v1alpha1.ConditionReady, ready, r.Claim.Generation, now))
	r.passOnFailover(&status.Conditions, now)
	r.passOnMoveRefused(&status.Conditions, now)
	return status
}

// history leaves out what the member did for others.
func (r ClaimReport) history() (entries []v1alpha1.HistoryEntry) {
	for _, entry := range r.Member.Status.History {
		if entry.Until == nil {
			entry.EndCause = "" // The call may yet fail.
		}
		if entry.From != nil && !entry.From.Time.Before(r.Claim.CreationTimestamp.Time) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// passOnMoveRefused words the refusal anew, since the member's can name the account and other teams' addresses.
func (r ClaimReport) passOnMoveRefused(conditions *[]metav1.Condition, now time.Time) {
	const kind = v1alpha1.ConditionMoveRefused
	if r.Member == nil || !meta.IsStatusConditionTrue(r.Member.Status.Conditions, kind) {
		meta.RemoveStatusCondition(conditions, kind)
		return
	}
	refusal := problems.Because(v1alpha1.ReasonMoveRefused, "the address cannot go where it was asked to").
		WithRemedy("choose a node that the pool allows, that is Ready, schedulable and free of other addresses, " +
			"and that runs a Ready pod of the claim if the address follows pods")
	meta.SetStatusCondition(conditions, refusal.Condition(kind, true, r.Claim.Generation, now))
}

// passOnFailover copies the member's condition FailoverReady. While that is about an earlier spec, the claim keeps the
// one that it has.
func (r ClaimReport) passOnFailover(conditions *[]metav1.Condition, now time.Time) {
	const kind = v1alpha1.ConditionFailoverReady
	var condition *metav1.Condition
	if r.Member != nil && r.Claim.Spec.Failover != nil {
		condition = meta.FindStatusCondition(r.Member.Status.Conditions, kind)
	}
	switch {
	case condition == nil:
		meta.RemoveStatusCondition(conditions, kind)
	case condition.ObservedGeneration == r.Member.Generation &&
		reflect.DeepEqual(r.Member.Spec.Failover, r.Claim.Spec.Failover):
		state, ready := problems.Of(r.Member.Status.Conditions, kind), condition.Status == metav1.ConditionTrue
		meta.SetStatusCondition(conditions, state.Condition(kind, ready, r.Claim.Generation, now))
	}
}

// readiness passes on the Ready condition of the claim's member, once that is about the claim's current spec.
func (r ClaimReport) readiness() (bool, problems.Problem) {
	ip := r.Member
	condition := meta.FindStatusCondition(ip.Status.Conditions, v1alpha1.ConditionReady)
	follows := ip.Spec.FollowPod
	specArrived := follows == nil || follows.Name == r.Claim.Spec.PodName || ip.FollowsEndpoint()
	if condition == nil || condition.ObservedGeneration != ip.Generation || !specArrived {
		if meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionPaused) {
			return false, forTenant(problems.Because(v1alpha1.ReasonPaused, ""), "ExternalIP "+ip.Name)
		}
		// An edit of the pool's template must not make a working claim unready for a moment.
		wasReady := meta.FindStatusCondition(r.Claim.Status.Conditions, v1alpha1.ConditionReady)
		// Neither must an endpoint that comes or goes, which changes the spec of a Service's claim.
		unchanged := wasReady != nil && (wasReady.ObservedGeneration == r.Claim.Generation || r.Claim.ForService()) &&
			r.Claim.Status.ExternalIPName == ip.Name && r.Claim.Status.PublicIPAddress != ""
		if condition == nil || !unchanged {
			return false, memberPending(ip.Name)
		}
	}
	problem := problems.Stored(v1alpha1.Reason(condition.Reason), condition.Message, ip.Status.Remedy)
	switch problem.Reason {
	case v1alpha1.ReasonAssociated:
		return meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionReady), problem
	case v1alpha1.ReasonReserved:
		return false, memberPending(ip.Name)
	case v1alpha1.ReasonNoEligiblePod, v1alpha1.ReasonNoEligibleNode, v1alpha1.ReasonNodeNotSelected,
		v1alpha1.ReasonMovesLimited,
		v1alpha1.ReasonPodIPUnusable, v1alpha1.ReasonOutboundUsesNodeIP,
		v1alpha1.ReasonAllocating, v1alpha1.ReasonAssociating, v1alpha1.ReasonDisassociating,
		v1alpha1.ReasonNodeNotReady, v1alpha1.ReasonNodeStarting, v1alpha1.ReasonProbeFailed:
		return false, problem
	case v1alpha1.ReasonNodeOccupied:
		return false, podsShareANode
	case v1alpha1.ReasonLost:
		return false, problems.Because(problem.Reason,
			"the address of ExternalIP "+ip.Name+" no longer exists in the cloud").
			WithRemedy("ask an administrator to recover it, or delete this claim and make it again to get another IP")
	default:
	}
	if problem.Routine() {
		return false, memberPending(ip.Name)
	}
	return false, forTenant(problem, "ExternalIP "+ip.Name)
}

var podsShareANode = problems.Because(v1alpha1.ReasonNodeOccupied,
	"the pod's node already has another address, and a node holds one at most").
	WithRemedy("add pod anti-affinity with the topologyKey kubernetes.io/hostname, so that each pod has its own node")
