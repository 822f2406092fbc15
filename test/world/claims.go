package world

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/problems"
)

// AddNamespace creates a namespace of this world. It stays, since no controller here would finish its deletion.
func (w *World) AddNamespace(name string, labels Labels) {
	w.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
}

// AddClaim creates a claim.
func (w *World) AddClaim(key client.ObjectKey, spec v1alpha1.ExternalIPClaimSpec) {
	w.Create(
		&v1alpha1.ExternalIPClaim{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Spec: spec},
	)
}

// Claim returns a claim, or nil.
func (w *World) Claim(key client.ObjectKey) *v1alpha1.ExternalIPClaim {
	claim, err := kube.FindIn[v1alpha1.ExternalIPClaim](w.Ctx, w.Client, key)
	w.Must(err)
	return claim
}

// Claims returns this world's claims. There are none without their CRD.
func (w *World) Claims() []v1alpha1.ExternalIPClaim {
	var list v1alpha1.ExternalIPClaimList
	if err := w.Client.List(w.Ctx, &list, w.mine()); !meta.IsNoMatchError(err) {
		w.Must(client.IgnoreNotFound(err))
	}
	return list.Items
}

// DeleteClaim deletes a claim if it exists.
func (w *World) DeleteClaim(key client.ObjectKey) {
	claim := &v1alpha1.ExternalIPClaim{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	w.Must(client.IgnoreNotFound(w.Client.Delete(w.Ctx, claim)))
}

// AwaitClaim waits until a claim's Ready condition has a reason, for its current spec.
func (w *World) AwaitClaim(key client.ObjectKey, reason v1alpha1.Reason) (claim *v1alpha1.ExternalIPClaim) {
	w.Await(func(g gomega.Gomega) {
		claim = w.Claim(key)
		g.Expect(claim).NotTo(gomega.BeNil(), "claim %s", key)
		ready := problems.Of(claim.Status.Conditions, v1alpha1.ConditionReady)
		g.Expect(ready.Reason).To(gomega.Equal(reason), "claim %s: %s", key, ready.Message)
		g.Expect(claim.Status.ObservedGeneration).To(gomega.Equal(claim.Generation))
	})
	return claim
}

// AwaitClaimOn waits until a claim shows its address on a node, and the cloud has it there.
func (w *World) AwaitClaimOn(key client.ObjectKey, node string) (claim *v1alpha1.ExternalIPClaim) {
	w.Await(func(g gomega.Gomega) {
		claim = w.Claim(key)
		g.Expect(claim).NotTo(gomega.BeNil(), "claim %s", key)
		g.Expect(meta.IsStatusConditionTrue(claim.Status.Conditions, v1alpha1.ConditionReady)).
			To(gomega.BeTrue(), "claim %s: %+v", key, claim.Status)
		g.Expect(claim.Status.NodeName).To(gomega.Equal(node))
		instance := InstanceOf(w.Node(node))
		if ip := w.IP(claim.Status.ExternalIPName); ip != nil && ip.OnPod() {
			g.Expect(w.Cloud.Address(ip.AddressID()).Instance).To(gomega.Equal(instance))
			return
		}
		g.Expect(w.On(instance).IP).To(gomega.Equal(claim.Status.PublicIPAddress))
	})
	return claim
}

// observeClaim checks a claim that an operator has written: no claim may show the IP of another that still exists.
func (w *World) observeClaim(body []byte) {
	var claim v1alpha1.ExternalIPClaim
	if json.Unmarshal(body, &claim) != nil {
		return
	}
	key, ip := client.ObjectKeyFromObject(&claim), claim.Status.PublicIPAddress
	w.Logf("  claim %s: %s %s %s", key, claim.Status.ExternalIPName, ip,
		problems.Of(claim.Status.Conditions, v1alpha1.ConditionReady).Reason)
	if ip == "" {
		return
	}
	if claim.Spec.Address != "" && ip != claim.Spec.Address {
		w.breaks(10, "claim %s shows %s, although it names %s", key, ip, claim.Spec.Address)
	}
	w.mu.Lock()
	last := w.ledger.shownBy[ip]
	w.ledger.shownBy[ip] = &claim
	w.mu.Unlock()
	if last == nil || last.UID == claim.UID {
		return
	}
	// The claim that is written may itself have been deleted since, and its IP have passed on.
	exists := func(c *v1alpha1.ExternalIPClaim) bool {
		live, _ := kube.FindIn[v1alpha1.ExternalIPClaim](w.Ctx, w.Client, client.ObjectKeyFromObject(c))
		return live != nil && live.UID == c.UID && live.Status.PublicIPAddress == ip
	}
	if exists(last) && exists(&claim) {
		w.breaks(10, "claim %s shows %s, which is claim %s's", key, ip, client.ObjectKeyFromObject(last))
	}
}

// checkClaim compares a claim with its member, or else its reason with its pool.
func (s snapshot) checkClaim(claim *v1alpha1.ExternalIPClaim) string {
	status := claim.Status
	reason := problems.Of(status.Conditions, v1alpha1.ConditionReady).Reason
	pool := first(s.pools, func(p *v1alpha1.ExternalIPPool) bool { return p.Name == claim.Spec.PoolName })
	member := first(s.ips, func(ip *v1alpha1.ExternalIP) bool {
		return ip.Name == status.ExternalIPName && ip.Claimed() && ip.Spec.ClaimRef.UID == claim.UID
	})
	switch {
	case status.ObservedGeneration != claim.Generation:
		return "has not been seen"
	case member == nil && status.PublicIPAddress != "":
		return "shows an IP and has no member"
	case member == nil && !s.mayLackMember(claim, pool, reason):
		return "has no member, for no reason"
	case member == nil || member.Status.State == v1alpha1.StateLost:
		return ""
	case status.PublicIPAddress != member.Status.PublicIPAddress || status.NodeName != member.Status.NodeName:
		return "does not match its member"
	case !s.paused(member) && reason != problems.Of(member.Status.Conditions, v1alpha1.ConditionReady).Reason:
		return "has another reason than its member"
	}
	return ""
}

func (s snapshot) mayLackMember(
	claim *v1alpha1.ExternalIPClaim, pool *v1alpha1.ExternalIPPool, reason v1alpha1.Reason,
) bool {
	if pool == nil {
		return reason == v1alpha1.ReasonPoolNotFound
	}
	rules := pool.Spec.Claims
	awaitsOwn := slices.ContainsFunc(s.ips, func(ip v1alpha1.ExternalIP) bool {
		return ip.LastClaim() == client.ObjectKeyFromObject(claim) && (ip.Deleting() || ip.Spec.Paused)
	})
	switch reason {
	case v1alpha1.ReasonClaimsNotAllowed:
		return rules == nil
	case v1alpha1.ReasonServicesNotAllowed:
		return claim.ForService() && pool.ServiceRules() == nil
	case v1alpha1.ReasonNamespaceNotAllowed:
		return rules != nil &&
			!matches(rules.NamespaceSelector, find[corev1.Namespace](s.World, claim.Namespace).Labels)
	case v1alpha1.ReasonNamespaceAtMaximum:
		return rules != nil && rules.MaxPerNamespace != nil && s.takenBy(claim, pool) >= *rules.MaxPerNamespace
	case v1alpha1.ReasonAddressUnavailable:
		return claim.Spec.Address != "" && !slices.ContainsFunc(s.ips, func(ip v1alpha1.ExternalIP) bool {
			reason := problems.Of(ip.Status.Conditions, v1alpha1.ConditionReady).Reason
			mayHaveIt := ip.Spec.ClaimRef == nil || ip.Spec.ClaimRef.Namespace == claim.Namespace
			free := reason == v1alpha1.ReasonReserved && mayHaveIt && !s.paused(&ip)
			return ip.Pool() == pool.Name && ip.Status.PublicIPAddress == claim.Spec.Address && free
		})
	case v1alpha1.ReasonPoolAtMaximum:
		return !s.hasRoom(pool)
	case v1alpha1.ReasonPoolExhausted:
		return !pool.MayAllocate() && pool.Status.Free == 0
	default:
		poolReason := problems.Of(pool.Status.Conditions, v1alpha1.ConditionReady).Reason
		poolIsStuck := reason == poolReason && !problems.Because(reason, "").Routine()
		return pool.Spec.Paused || pool.Deleting() || awaitsOwn || poolIsStuck
	}
}

// takenBy counts the addresses of a pool that the namespace of a claim has and cannot give to it.
func (s snapshot) takenBy(claim *v1alpha1.ExternalIPClaim, pool *v1alpha1.ExternalIPPool) (count int32) {
	for _, ip := range s.ips {
		freeSince, _ := time.Parse(time.RFC3339Nano, ip.Annotations[v1alpha1.AnnotationFreeSince])
		releaseAfter := pool.Spec.Template.Spec.ReleaseAfter.Or(s.Operator().Options.ReleaseAfter)
		kept := time.Since(freeSince) < max(pool.IdleTimeout(), releaseAfter)
		unavailable := ip.Claimed() || ip.Spec.Paused || ip.Deleting() || kept
		if ip.Pool() == pool.Name && ip.LastClaim().Namespace == claim.Namespace && unavailable {
			count++
		}
	}
	return count + s.markedForClaims(pool, claim.Namespace+"/")
}

// markedForClaims counts the marked addresses that a pool keeps for the deleted claims whose keys have a prefix.
func (s snapshot) markedForClaims(pool *v1alpha1.ExternalIPPool, prefix string) (count int32) {
	for _, address := range s.addresses {
		tag := address.Tags[v1alpha1.TagClaim]
		kept := tag != "" && strings.HasPrefix(tag, prefix) && !strings.HasSuffix(tag, "/expired")
		if kept && Marked(address) && address.Tags[v1alpha1.TagPool] == pool.Name && !s.hasObject(address) {
			count++
		}
	}
	return count
}

// hasRoom reports whether a pool is below its maximum, towards which those count too.
func (s snapshot) hasRoom(pool *v1alpha1.ExternalIPPool) bool {
	limit := pool.Spec.MaxAddresses
	return limit == nil || pool.Status.Total+s.markedForClaims(pool, "") < *limit
}

// checkClaimedMember looks for a member that outlives its claim, or whose tags would not bring it back to that.
func (s snapshot) checkClaimedMember(ip *v1alpha1.ExternalIP) string {
	served := first(s.pools, func(p *v1alpha1.ExternalIPPool) bool { return p.Name == ip.Pool() }) != nil
	if !ip.Claimed() || !served || s.paused(ip) || ip.Deleting() {
		return ""
	}
	if !slices.ContainsFunc(s.claims, func(c v1alpha1.ExternalIPClaim) bool { return c.UID == ip.Spec.ClaimRef.UID }) {
		return "serves a claim that has gone"
	}
	tag := s.Cloud.Address(ip.AddressID()).Tags[v1alpha1.TagClaim]
	if meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionReady) && tag != ip.Claim().String() {
		return fmt.Sprintf("has the claim tag %q", tag)
	}
	return ""
}

// attracts reports whether a pod's labels and name draw an address.
func attracts(pod *corev1.Pod, ip *v1alpha1.ExternalIP) bool {
	follow, name := ip.Spec.FollowPod, ip.Name
	if ip.Claimed() {
		name = ip.Claim().Name
	}
	label, labelled := pod.Labels[v1alpha1.LabelUse]
	if follow.Name != "" {
		return pod.Namespace == follow.Namespace && pod.Name == string(follow.Name) && labelled &&
			(label == "" || label == name)
	}
	return pod.Namespace == follow.Namespace && label == name
}

// allowed reports whether the rules for claims let an address go to a node, or stay on it.
func allowed(ip *v1alpha1.ExternalIP, node *corev1.Node) bool {
	staysThere := ip.Status.Binding != nil && ip.Status.Binding.InstanceID == InstanceOf(node)
	return !ip.Claimed() || staysThere || matches(ip.Spec.ClaimRef.NodeSelector, node.Labels)
}

func matches(selector *metav1.LabelSelector, have map[string]string) bool {
	converted, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && converted.Matches(labels.Set(have))
}
