package diagnose

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// WhyService explains a Service from its claim and its own condition.
func (n *Namespace) WhyService(service *corev1.Service) *Explanation {
	return explain(n.operatorDown, func(e *Explanation) { n.explainService(e, service) })
}

func (n *Namespace) explainService(e *Explanation, service *corev1.Service) {
	const kind = v1alpha1.ConditionServiceReady
	subject := "Service " + service.Namespace + "/" + service.Name
	if ptr.Deref(service.Spec.LoadBalancerClass, "") != v1alpha1.LoadBalancerClass {
		e.addProblem(subject, problems.Because(v1alpha1.ReasonClassMissing, "asks the operator for no address").
			WithRemedy("create it again with type: LoadBalancer and loadBalancerClass: "+v1alpha1.LoadBalancerClass+
				", which cannot be added later"))
		return
	}
	if claim := n.claimOfService(service); claim != nil {
		e.addOK(subject, "uses claim "+claim.Name)
		explainClaim(e, claim)
	}
	switch ready := problems.Of(service.Status.Conditions, kind); {
	case ready.Reason == "":
		e.addProblem(subject, problems.Because(v1alpha1.ReasonNotHandled, "has had no answer from the operator").
			WithRemedy("if that lasts, ask an administrator to set claims.services in a pool"))
	case meta.IsStatusConditionTrue(service.Status.Conditions, kind):
		e.addOK("ports", ready.Message)
	default:
		e.addProblem(subject, ready)
	}
}

// claimOfService returns nil for a Service that has no claim.
func (n *Namespace) claimOfService(service *corev1.Service) *v1alpha1.ExternalIPClaim {
	named := service.Annotations[v1alpha1.AnnotationClaim]
	return cmp.Or(
		n.claim(func(claim *v1alpha1.ExternalIPClaim) bool { return claim.Name == named }),
		n.claim(func(claim *v1alpha1.ExternalIPClaim) bool {
			isService := func(owner metav1.OwnerReference) bool { return owner.UID == service.UID }
			shows := func(at corev1.LoadBalancerIngress) bool { return at.IP == claim.Status.PublicIPAddress }
			return slices.ContainsFunc(claim.OwnerReferences, isService) ||
				slices.ContainsFunc(service.Status.LoadBalancer.Ingress, shows)
		}))
}
