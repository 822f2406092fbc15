package service

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/problems"
)

// input is what is known about one Service. What does not exist is nil.
type input struct {
	service *corev1.Service
	// claim has the Service's name, but may be somebody else's.
	claim *v1alpha1.ExternalIPClaim
	// member serves the Service's own claim.
	member *v1alpha1.ExternalIP
	// pool is the one that poolName names.
	pool      *v1alpha1.ExternalIPPool
	companion *corev1.Service
	proxyMode ProxyMode
}

// decision is what should hold for a Service.
type decision struct {
	// wantsClaim means that a claim is to be made if there is none, and to be told where the endpoints are.
	wantsClaim bool
	// ports are the companion's. Without any, there is no companion.
	ports               []corev1.ServicePort
	publicIP, privateIP string
	// state says where the address is, or why it is nowhere.
	state problems.Problem
	// unserved names a part of the spec that is left out while the rest is served.
	unserved problems.Problem
	ready    bool
}

// asksForAddress reports whether a Service is ours to serve.
func asksForAddress(service *corev1.Service) bool {
	class := service.Spec.LoadBalancerClass
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && class != nil && *class == v1alpha1.LoadBalancerClass
}

func (in input) ownsClaim() bool {
	return in.claim != nil && in.claim.ForService() && metav1.IsControlledBy(in.claim, in.service)
}

func (in input) askedPool() string { return in.service.Annotations[v1alpha1.AnnotationClaimFrom] }

// poolName names the pool whose rules apply. Once there is an address, that is its pool, whatever the annotation says.
func (in input) poolName() string {
	if in.member != nil {
		return in.member.Pool()
	}
	return in.askedPool()
}

// claimIsOutdated reports whether the claim was made for an earlier Service of this name, or waits for a pool that the
// Service no longer names.
func (in input) claimIsOutdated() bool {
	if in.claim == nil || !in.claim.ForService() {
		return false
	}
	return !in.ownsClaim() || in.member == nil && in.claim.Spec.PoolName != in.askedPool()
}

// servedPorts returns the ports that the companion has for this very claim. Those of an earlier claim may have been
// allowed by another pool, on other nodes.
func (in input) servedPorts() []corev1.ServicePort {
	if in.companion == nil || in.member == nil || !servesClaim(in.companion, in.claim) {
		return nil
	}
	return in.companion.Spec.Ports
}

func decide(in input) decision {
	if refusal := in.refusal(); refusal.Reason != "" {
		return decision{state: refusal}
	}
	ports, refused := admitPorts(in.service.Spec.Ports, in.pool.ServiceRules(), in.servedPorts())
	if len(ports) == 0 {
		return decision{state: in.portsRefused(refused)}
	}
	d := decision{wantsClaim: true, state: in.claimState()}
	if in.member == nil {
		// Endpoints cost a watch for each Service, and a tenant can make any number of Services that the pool refuses.
		d.wantsClaim, d.unserved = d.state.Routine(), in.portsRefused(refused)
		return d
	}
	d.ports, d.unserved = ports, cmp.Or(in.portsRefused(refused), in.ignoredWish())
	if status := &in.member.Status; !records.Lost(status) {
		d.publicIP = status.PublicIPAddress
		// An address that was moved by hand may be on a node where the pool's rules allow no Service.
		if records.BindingOf(status).Names(status.InstanceID) {
			d.privateIP = status.PrivateIPAddress
		}
	}
	claimReady := meta.IsStatusConditionTrue(in.claim.Status.Conditions, v1alpha1.ConditionReady)
	if claimReady && d.privateIP == "" {
		d.state = problems.Because(v1alpha1.ReasonAssociating, "the address is moving to another node")
	}
	d.ready = claimReady && d.privateIP != "" && d.unserved.Reason == ""
	return d
}

// refusal says why none of the Service's ports can be served, if that is so.
func (in input) refusal() problems.Problem {
	working, pool := len(in.servedPorts()) > 0, in.poolName()
	switch {
	case in.proxyMode == ProxyModeIPVS:
		return problems.Because(v1alpha1.ReasonProxyModeUnsupported,
			"kube-proxy runs in IPVS mode, where this Service would stop other nodes from reaching its node").
			WithRemedy("ask an administrator to run kube-proxy in iptables or nftables mode, " +
				"or use an ExternalIPClaim and a pod with host ports in place of the Service")
	case in.claim != nil && !in.ownsClaim():
		return problems.Because(v1alpha1.ReasonClaimConflict,
			"ExternalIPClaim "+in.claim.Name+" exists, and was not made for this Service").
			WithRemedy("give the Service another name, or delete that claim to hand its IP to the Service")
	case working:
		return problems.Problem{}
	case pool == "":
		return problems.Because(v1alpha1.ReasonInvalidSpec, "the Service names no pool").
			WithRemedy("give it the annotation " + v1alpha1.AnnotationClaimFrom + ", with a pool's name")
	case in.pool == nil:
		return problems.Because(v1alpha1.ReasonPoolNotFound, fmt.Sprintf("there is no ExternalIPPool %q", pool)).
			WithRemedy("correct the annotation " + v1alpha1.AnnotationClaimFrom +
				", or ask an administrator to create the pool")
	case in.pool.ServiceRules() == nil:
		return problems.ServicesNotAllowed(pool)
	case !slices.Contains(in.service.Spec.IPFamilies, corev1.IPv4Protocol):
		return problems.Because(v1alpha1.ReasonInvalidSpec, "the Service has only IPv6, and addresses are IPv4").
			WithRemedy("add IPv4 to its spec.ipFamilies")
	case in.proxyMode == ProxyModeUnknown:
		return problems.Because(v1alpha1.ReasonProxyModeUnknown,
			"the DaemonSet kube-system/kube-proxy is missing or does not show its mode, and under IPVS this Service "+
				"would stop other nodes from reaching its node").
			WithRemedy("ask an administrator to set the operator's chart value kubeProxyMode")
	}
	return problems.Problem{}
}

func (in input) claimState() problems.Problem {
	if in.claim != nil {
		ready := problems.Of(in.claim.Status.Conditions, v1alpha1.ConditionReady)
		outdated := in.member == nil && ready.Reason == v1alpha1.ReasonAssociated
		if ready.Reason != "" && !outdated {
			return problems.Stored(ready.Reason, ready.Message, in.claim.Status.Remedy)
		}
	}
	return problems.Because(v1alpha1.ReasonMemberPending, "waiting for an address from pool "+in.poolName())
}

// ignoredWish words what the Service asks for and could only have by changing its IP.
func (in input) ignoredWish() problems.Problem {
	if asked, has := in.askedPool(), in.poolName(); asked != has {
		cause := fmt.Sprintf("the annotation %s is %q, but the Service keeps its address from pool %s",
			v1alpha1.AnnotationClaimFrom, asked, has)
		return problems.Because(v1alpha1.ReasonClaimConflict, cause).WithRemedy(
			"set the annotation back, or delete ExternalIPClaim " + in.claim.Name + " to give that address up")
	}
	if asked := in.service.Spec.LoadBalancerIP; asked != "" && asked != in.member.Status.PublicIPAddress {
		cause := "spec.loadBalancerIP is " + asked + ", but the pool chooses the address"
		return problems.Because(v1alpha1.ReasonInvalidSpec, cause).WithRemedy("remove spec.loadBalancerIP")
	}
	return problems.Problem{}
}

// summary is the one problem that the condition has room for.
func (d decision) summary() problems.Problem {
	if d.unserved.Reason != "" && d.state.Routine() {
		return d.unserved
	}
	return d.state
}
