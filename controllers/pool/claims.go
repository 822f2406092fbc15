package pool

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/podaddress"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
)

// claimsOf returns the cached claims that name a pool, which the caller must not change.
func (r *Reconciler) claimsOf(ctx context.Context, pool string) ([]v1alpha1.ExternalIPClaim, error) {
	var list v1alpha1.ExternalIPClaimList
	err := r.Client.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return slices.DeleteFunc(list.Items, func(c v1alpha1.ExternalIPClaim) bool { return c.Spec.PoolName != pool }), err
}

func (r *Reconciler) gatherClaims(
	ctx context.Context, in poolplan.Input, nodes []corev1.Node,
) (claims poolplan.ClaimsInput, err error) {
	if claims.Items, err = r.claimsOf(ctx, in.Pool.Name); err != nil {
		return claims, err
	}
	claims.Restore, claims.Namespaces = r.Timing.Restore, map[string]map[string]string{}
	for i := range claims.Items {
		name := claims.Items[i].Namespace
		if _, read := claims.Namespaces[name]; read {
			continue
		}
		namespace, err := kube.Find[corev1.Namespace](ctx, r.Client, name)
		if err == nil && namespace == nil {
			// Its watch is behind that of claims, and a refusal would be wrong.
			namespace, err = kube.Find[corev1.Namespace](ctx, r.Live, name)
		}
		if err != nil {
			return claims, err
		}
		if namespace != nil {
			claims.Namespaces[name] = namespace.Labels
		}
	}
	if rules := in.Pool.Spec.Claims; rules != nil && len(claims.Items) > 0 {
		claims.Locations = r.locationsOf(rules, nodes)
	}
	unclaimed := membersWithoutClaim(in, claims.Items)
	if len(unclaimed) == 0 {
		return claims, nil
	}
	if claims.Unknown, err = r.claimsUnknown(ctx); err != nil {
		return claims, err
	}
	claims.Returning, err = r.returningClaims(ctx, unclaimed)
	return claims, err
}

func (r *Reconciler) locationsOf(rules *v1alpha1.ClaimRules, nodes []corev1.Node) sets.Set[string] {
	selector, _ := facts.Selector(rules.NodeSelector) // One that is not valid matches nothing.
	locations := sets.New[string]()
	for i := range nodes {
		if selector.Matches(labels.Set(nodes[i].Labels)) {
			locations.Insert(lookup.NodeOf(&nodes[i], r.Cloud).Location)
		}
	}
	if locations.Has("") {
		return nil
	}
	return locations
}

// membersWithoutClaim returns the members that serve a claim which is not among these.
func membersWithoutClaim(in poolplan.Input, claims []v1alpha1.ExternalIPClaim) (members []*v1alpha1.ExternalIP) {
	existing := sets.New[types.UID]()
	for i := range claims {
		existing.Insert(claims[i].UID)
	}
	for i := range in.IPs {
		if ip := &in.IPs[i]; ip.Pool() == in.Pool.Name && ip.Claimed() && !existing.Has(ip.Spec.ClaimRef.UID) {
			members = append(members, ip)
		}
	}
	return members
}

// claimsUnknown reports whether claims may be missing only because their CRD is.
func (r *Reconciler) claimsUnknown(ctx context.Context) (bool, error) {
	uninstalling, err := kube.Uninstalling(ctx, r.Live, "externalipclaims")
	return uninstalling || apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

// returningClaims finds those of the members' missing single-use claims that a running pod will make again.
func (r *Reconciler) returningClaims(
	ctx context.Context, members []*v1alpha1.ExternalIP,
) (sets.Set[types.UID], error) {
	returning := sets.New[types.UID]()
	for _, member := range members {
		if !member.Spec.ClaimRef.SingleUse {
			continue
		}
		asks, err := podAsksFor(ctx, r.Client, member)
		if asks {
			// No pod wakes a pool, so a cache that is behind would hold the address until the next resync.
			asks, err = podAsksFor(ctx, r.Live, member)
		}
		if err != nil {
			return nil, err
		}
		if asks {
			returning.Insert(member.Spec.ClaimRef.UID)
		}
	}
	return returning, nil
}

// podAsksFor reports whether the pod that a member's claim is named after still wants a claim from its pool.
func podAsksFor(ctx context.Context, from client.Reader, member *v1alpha1.ExternalIP) (bool, error) {
	pod, err := kube.FindIn[corev1.Pod](ctx, from, member.Claim())
	if pod == nil {
		return false, err
	}
	pool, asks := podaddress.ClaimsFrom(pod)
	return asks && pool == member.Pool() && facts.Running(pod), nil
}

// leavesClaim reports whether a write takes a member from its claim.
func leavesClaim(write poolplan.Write) bool {
	if write.Old == nil || !write.Old.Claimed() {
		return false
	}
	return write.New == nil || !write.New.Claimed() || write.New.Spec.ClaimRef.UID != write.Old.Spec.ClaimRef.UID
}

// claimIsCurrent reports whether the API server agrees with the plan on whether a member's claim exists.
func (r *Reconciler) claimIsCurrent(
	ctx context.Context, in poolplan.Input, member *v1alpha1.ExternalIP,
) (bool, error) {
	uid := member.Spec.ClaimRef.UID
	live, err := kube.FindIn[v1alpha1.ExternalIPClaim](ctx, r.Live, member.Claim())
	cached := slices.ContainsFunc(in.Claims.Items, func(c v1alpha1.ExternalIPClaim) bool { return c.UID == uid })
	return cached == (live != nil && live.UID == uid), err
}

// reportUnserved tells the claims of a pool that has no plan why. Those that have a member still show it.
func (r *Reconciler) reportUnserved(ctx context.Context, pool string, problem problems.Problem) error {
	claims, err := r.claimsOf(ctx, pool)
	reports := make([]poolplan.ClaimReport, len(claims))
	for i := range claims {
		member, memberErr := lookup.MemberOf(ctx, r.Client, &claims[i])
		reports[i] = poolplan.ClaimReport{Claim: &claims[i], Member: member}
		if member == nil {
			reports[i].Problem = problem
		}
		err = cmp.Or(err, memberErr)
	}
	if err != nil {
		return err
	}
	return r.reportClaims(ctx, reports)
}

// minClaimWrites is the least that a pass writes before it lets other pools and namespaces have the only worker. It
// writes more where there are many claims, since each pass reads them all.
const minClaimWrites = 64

// reportClaims takes the reports in turns, and leaves the rest to another pass once it has written enough.
func (r *Reconciler) reportClaims(ctx context.Context, reports []poolplan.ClaimReport) error {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	written := 0
	for _, report := range compare.InTurns(reports, func(r poolplan.ClaimReport) string { return r.Claim.Namespace }) {
		podName, err := r.followedPod(ctx, report.Member)
		if err != nil || written == max(minClaimWrites, len(reports)/4) {
			return cmp.Or(group.Wait(), err, kube.ErrBehind)
		}
		// A request ends only once the claim's status has its answer. That write wakes the pool again.
		if status := report.Status(podName, r.Timing.Now()); !equality.Semantic.DeepEqual(report.Claim.Status, status) {
			written++
			group.Go(func() error { return r.saveClaimStatus(ctx, report.Claim, status) })
		} else if hasMoveRequest(report.Claim, report.Member) {
			group.Go(func() error { return r.relayMove(ctx, report.Claim, report.Member) })
		}
	}
	return group.Wait()
}

// followedPod names the pod for which a member is on its node, or returns "".
func (r *Reconciler) followedPod(ctx context.Context, member *v1alpha1.ExternalIP) (string, error) {
	if member == nil || member.Status.NodeName == "" {
		return "", nil
	}
	pods, err := kube.ByNode.Pods(ctx, r.Client, member.Status.NodeName)
	for i := range pods {
		pod := &pods[i]
		if pod.UID == records.BindingOf(&member.Status).PodUID && pod.Namespace == member.Claim().Namespace {
			return pod.Name, nil
		}
	}
	return "", err
}

func (r *Reconciler) saveClaimStatus(
	ctx context.Context, old *v1alpha1.ExternalIPClaim, status v1alpha1.ExternalIPClaimStatus,
) error {
	claim := old.DeepCopy()
	claim.Status = status
	// A conflict repeats the pass, since the newer version may be one that does not wake the pool.
	if err := r.Client.Status().Update(ctx, claim); err != nil {
		return client.IgnoreNotFound(err)
	}
	if lost := old.Status.PublicIPAddress; lost != "" && lost != status.PublicIPAddress {
		cause := "the claim no longer has " + lost + ", because ExternalIP " + old.Status.ExternalIPName +
			" was deleted or lost it"
		r.Events.Record(claim, problems.Because(v1alpha1.ReasonAddressChanged, cause).
			WithRemedy("if it gets another IP, tell those who rely on the old one"))
	}
	ready := problems.Of(status.Conditions, v1alpha1.ConditionReady)
	if !ready.Routine() || ready.Reason == v1alpha1.ReasonAssociated {
		r.Events.Announce(claim, problems.Stored(ready.Reason, ready.Message, status.Remedy))
	}
	if failover := problems.Of(status.Conditions, v1alpha1.ConditionFailoverReady); failover.Reason != "" {
		r.Events.AnnounceOn(claim, v1alpha1.ConditionFailoverReady, failover)
	}
	return nil
}
