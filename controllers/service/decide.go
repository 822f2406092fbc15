package service

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/problems"
)

// input is what is known about one Service. What does not exist is nil.
type input struct {
	service *corev1.Service
	// claim is the one that the Service asks for, which it may be unable to use.
	claim *v1alpha1.ExternalIPClaim
	// member serves that claim. holderReady means that it is on a node which is Ready.
	member      *v1alpha1.ExternalIP
	holderReady bool
	// pool is the one that poolName names.
	pool      *v1alpha1.ExternalIPPool
	companion *corev1.Service
	proxyMode ProxyMode
}

// decision is what should hold for a Service.
type decision struct {
	// wantsClaim means that a claim is to be made if there is none, and to be told where the endpoints are.
	wantsClaim bool
	// ports are those that are served. Without any, there is no companion.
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

func wantsAddress(service *corev1.Service) bool {
	return asksForAddress(service) && service.DeletionTimestamp == nil
}

// lacksClass reports whether a Service has one of our annotations, and yet is not ours to serve.
func lacksClass(service *corev1.Service) bool {
	return !asksForAddress(service) && (namedClaim(service) != "" || input{service: service}.askedPool() != "")
}

func classMissing(service *corev1.Service) problems.Problem {
	const class = "loadBalancerClass: " + v1alpha1.LoadBalancerClass
	problem := problems.Because(v1alpha1.ReasonClassMissing,
		"the Service's annotation asks for an address, but it lacks "+class+", which cannot be added to a load "+
			"balancer later")
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return problem.WithRemedy("set that and type: LoadBalancer in one edit")
	}
	return problem.WithRemedy("delete the Service, and create it again with that class")
}

func (in input) askedPool() string { return in.service.Annotations[v1alpha1.AnnotationClaimFrom] }

// poolName names the pool whose rules apply. Once there is a claim, that is its pool, whatever the annotation says.
func (in input) poolName() string {
	if in.tie() == usesClaim {
		return in.claim.Spec.PoolName
	}
	return in.askedPool()
}

// servedPorts returns the ports that the companion has for this very claim. Those of an earlier claim may have been
// allowed by another pool, on other nodes.
func (in input) servedPorts() []corev1.ServicePort {
	if in.companion == nil || in.member == nil || !servesClaim(in.companion, in.claim) {
		return nil
	}
	return in.companion.Spec.Ports
}

// decide returns a decision for each Service of a group.
func (g group) decide() []decision {
	decisions, owners := make([]decision, len(g.services)), portOwners{}
	for i, in := range g.services {
		decisions[i] = decide(in, owners)
		if in.tie() == usesClaim && in.refusal().Reason == "" {
			owners.add(in)
		}
	}
	return decisions
}

// decide takes the ports that older Services have on the same claim.
func decide(in input, older portOwners) decision {
	if refusal := in.refusal(); refusal.Reason != "" {
		return decision{state: refusal}
	}
	ports, refused := in.admitPorts()
	if len(ports) == 0 {
		return decision{state: in.portsRefused(refused)}
	}
	if clash := older.clashWith(ports); clash.Reason != "" {
		return decision{state: clash}
	}
	d := decision{wantsClaim: true, state: in.claimState()}
	if in.member == nil {
		// Endpoints cost a watch for each Service, and a tenant can make any number of Services that the pool refuses.
		d.wantsClaim, d.unserved = in.claim == nil || !in.claim.Status.Blocked, in.portsRefused(refused)
		return d
	}
	d.ports, d.unserved = ports, cmp.Or(in.portsRefused(refused), in.ignoredPool())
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

// withoutCommonNode corrects a decision for Services that share an address which has nowhere to go. The claim then says
// so, although the address may still serve some of them where it is. own are the nodes of this Service's endpoints.
func (d decision) withoutCommonNode(in input, own *endpointSets) decision {
	if d.privateIP == "" || !in.holderReady || records.WaitOf(&in.member.Status).For != v1alpha1.WaitVacantNode {
		return d
	}
	holder := in.member.Status.NodeName
	if own == nil || own.ready.Has(holder) {
		d.state = problems.Because(v1alpha1.ReasonAssociated, d.publicIP+" is on node "+holder)
		d.ready = d.unserved.Reason == ""
		return d
	}
	d.ready = false
	d.state = problems.Because(v1alpha1.ReasonNoEligibleNode,
		"the Service has no ready endpoint on node "+holder+", which has the address, "+
			"and no eligible node has one of each Service that shares it under externalTrafficPolicy: Local").
		WithRemedy("run one of its pods on node " + holder)
	return d
}

// refusal says why none of the Service's ports can be served, if that is so.
func (in input) refusal() problems.Problem {
	working := len(in.servedPorts()) > 0 ||
		in.member.FollowsEndpoint() && len(in.service.Status.LoadBalancer.Ingress) > 0
	switch pool, unusable := in.poolName(), cmp.Or(in.whyNotThisClaim(), in.whyNotToPod()); {
	case in.proxyMode == ProxyModeIPVS && !in.toPod():
		return problems.Because(v1alpha1.ReasonProxyModeUnsupported,
			"kube-proxy runs in IPVS mode, where this Service would stop other nodes from reaching its node").
			WithRemedy("ask an administrator to run kube-proxy in iptables or nftables mode, " +
				"or use an ExternalIPClaim and a pod with host ports in place of the Service")
	case unusable.Reason != "":
		return unusable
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
	case in.proxyMode == ProxyModeUnknown && !in.toPod():
		return problems.Because(v1alpha1.ReasonProxyModeUnknown,
			"the DaemonSet kube-system/kube-proxy is missing or does not show its mode, and under IPVS this Service "+
				"would stop other nodes from reaching its node").
			WithRemedy("ask an administrator to set the operator's chart value kubeProxyMode")
	}
	return problems.Problem{}
}

func (in input) whyNotThisClaim() problems.Problem {
	const annotation = "the annotation " + v1alpha1.AnnotationClaim
	name, ip := cmp.Or(namedClaim(in.service), in.service.Name), in.service.Spec.LoadBalancerIP
	switch parsed, err := netip.ParseAddr(ip); {
	case ip != "" && (err != nil || !parsed.Is4()):
		return problems.Because(v1alpha1.ReasonInvalidSpec,
			fmt.Sprintf("spec.loadBalancerIP is %.64q, which is not one IPv4 address", ip)).
			WithRemedy("correct or remove it")
	case in.tie() == noClaim && namedClaim(in.service) != "":
		return problems.Because(v1alpha1.ReasonClaimNotFound,
			fmt.Sprintf("namespace %s has no ExternalIPClaim %.64q", in.service.Namespace, name)).
			WithRemedy("create it, or correct " + annotation)
	case in.tie() == servesPod:
		return problems.Because(v1alpha1.ReasonClaimConflict, "ExternalIPClaim "+name+" serves a pod").
			WithRemedy("name another claim in " + annotation)
	case in.tie() == notItsClaim:
		return problems.Because(v1alpha1.ReasonClaimConflict,
			"ExternalIPClaim "+name+" has this Service's name, and was not made for it").
			WithRemedy("to use its IP, give the Service " + annotation + ": " + name)
	case in.tie() == outdated:
		return problems.Because(v1alpha1.ReasonClaimConflict,
			"ExternalIPClaim "+name+" is for another pool or IP than the Service asks for, and cannot be replaced "+
				"while other Services use it or that pool would refuse this one").
			WithRemedy("ask for the pool and the IP of that claim, or give the Service another name")
	case ip != "" && in.member != nil && !slices.Contains([]string{"", ip}, in.member.Status.PublicIPAddress):
		return problems.Because(v1alpha1.ReasonInvalidSpec,
			"spec.loadBalancerIP is "+ip+", but ExternalIPClaim "+in.claim.Name+" has "+
				in.member.Status.PublicIPAddress).
			WithRemedy("remove spec.loadBalancerIP, or name another claim in " + annotation)
	}
	return problems.Problem{}
}

func (in input) claimState() problems.Problem {
	if in.claim != nil {
		ready := problems.Of(in.claim.Status.Conditions, v1alpha1.ConditionReady)
		behind := in.member == nil && ready.Reason == v1alpha1.ReasonAssociated ||
			ready.Reason == v1alpha1.ReasonNoEligiblePod && !in.member.FollowsEndpoint()
		if ready.Reason != "" && !behind {
			return problems.Stored(ready.Reason, ready.Message, in.claim.Status.Remedy)
		}
	}
	return problems.Because(v1alpha1.ReasonMemberPending, "waiting for an address from pool "+in.poolName())
}

// ignoredPool words a wish for another pool, which the Service could only have by changing its IP.
func (in input) ignoredPool() problems.Problem {
	if asked, has := in.askedPool(), in.poolName(); asked != "" && asked != has {
		cause := fmt.Sprintf("the annotation %s is %q, but the Service keeps its address from pool %s",
			v1alpha1.AnnotationClaimFrom, asked, has)
		return problems.Because(v1alpha1.ReasonClaimConflict, cause).WithRemedy("set the annotation to " + has)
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
