package service

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

const (
	// companionClass keeps every load balancer controller, this one included, away from a companion.
	companionClass = v1alpha1.KeyPrefix + "companion"
	// sliceManager keeps the EndpointSlice controllers of Kubernetes away from the mirrored slices.
	sliceManager = "externalip.dev"
)

// hiddenFromExternalDNS names another controller, under the keys of external-dns before and since its v0.22.
var hiddenFromExternalDNS = map[string]string{
	"external-dns.alpha.kubernetes.io/controller": kube.Component,
	"external-dns.kubernetes.io/controller":       kube.Component,
}

// companions names the companions of one installation, and their EndpointSlices.
type companions struct {
	namespace string
	scope     kube.Scope
}

// digest is long enough that no tenant can search for a name that gives the digest of another's.
func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// keyFor gives a name of at most 63 characters.
func (c companions) keyFor(service types.NamespacedName) types.NamespacedName {
	name := fmt.Sprintf("%.46s-%s", service.Name+"-"+service.Namespace, digest(c.scope.Name(service.String())))
	return types.NamespacedName{Namespace: c.namespace, Name: name}
}

func (c companions) labelsFor(service types.NamespacedName) map[string]string {
	set := map[string]string{v1alpha1.LabelServiceNamespace: service.Namespace, v1alpha1.LabelServiceName: service.Name}
	if c.scope != "" {
		set[v1alpha1.LabelWatchFilter] = string(c.scope)
	}
	return set
}

// selector leaves out what another installation in the same namespace has made.
func (c companions) selector() (labels.Selector, error) {
	scope := "!" + v1alpha1.LabelWatchFilter
	if c.scope != "" {
		scope = v1alpha1.LabelWatchFilter + "=" + string(c.scope)
	}
	return labels.Parse(v1alpha1.LabelServiceName + "," + scope)
}

// servedBy returns the Service that a companion or a mirrored slice was made for.
func servedBy(object metav1.Object) types.NamespacedName {
	set := object.GetLabels()
	return types.NamespacedName{Namespace: set[v1alpha1.LabelServiceNamespace], Name: set[v1alpha1.LabelServiceName]}
}

func servesClaim(companion *corev1.Service, claim *v1alpha1.ExternalIPClaim) bool {
	return claim != nil && companion.Annotations[v1alpha1.AnnotationClaimUID] == string(claim.UID)
}

// companionFor returns the companion as it should be. What the API server or others have added to it stays.
func (c companions) companionFor(in input, ports []corev1.ServicePort) *corev1.Service {
	service := types.NamespacedName{Namespace: in.service.Namespace, Name: in.service.Name}
	companion := in.companion.DeepCopy()
	if companion == nil {
		key := c.keyFor(service)
		companion = &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
			Spec:       corev1.ServiceSpec{IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}},
		}
	}
	companion.Labels = labels.Merge(companion.Labels, c.labelsFor(service))
	metav1.SetMetaDataAnnotation(&companion.ObjectMeta, v1alpha1.AnnotationClaimUID, string(in.claim.UID))
	maps.Copy(companion.Annotations, hiddenFromExternalDNS)

	spec, from := &companion.Spec, in.service.Spec
	spec.Type, spec.LoadBalancerClass = corev1.ServiceTypeLoadBalancer, new(companionClass)
	spec.AllocateLoadBalancerNodePorts, spec.Selector = new(false), nil
	spec.ExternalTrafficPolicy, spec.LoadBalancerSourceRanges = from.ExternalTrafficPolicy, sourceRanges(in.service)
	spec.SessionAffinity, spec.SessionAffinityConfig = from.SessionAffinity, from.SessionAffinityConfig.DeepCopy()
	spec.Ports = nil
	for _, port := range ports {
		// The slices give the real target, by the port's name. This one is only what the API server would default.
		spec.Ports = append(spec.Ports, corev1.ServicePort{
			Name: port.Name, Protocol: port.Protocol, Port: port.Port, TargetPort: intstr.FromInt32(port.Port),
		})
	}
	return companion
}

// sourceRanges also reads the older annotation, which cloud load balancers honour and kube-proxy does not.
func sourceRanges(service *corev1.Service) []string {
	ranges := service.Spec.LoadBalancerSourceRanges
	if len(ranges) == 0 {
		ranges = strings.Split(service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey], ",")
	}
	return strings.Fields(strings.Join(ranges, " "))
}

// mirrorOf returns a slice that gives the companion the endpoints of one of the Service's slices.
func (c companions) mirrorOf(source *discoveryv1.EndpointSlice, companion *corev1.Service) *discoveryv1.EndpointSlice {
	source = source.DeepCopy()
	endpoints := slices.Clone(source.Endpoints)
	for i := range endpoints {
		endpoints[i].TargetRef = nil // It names a pod of another namespace.
	}
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: companion.Namespace, Name: companion.Name + "-" + digest(source.Name),
			Labels: labels.Merge(c.labelsFor(servedBy(companion)), labels.Set{
				discoveryv1.LabelServiceName: companion.Name, discoveryv1.LabelManagedBy: sliceManager,
			}),
			OwnerReferences: []metav1.OwnerReference{controlledBy(companion)},
		},
		AddressType: source.AddressType, Ports: source.Ports, Endpoints: endpoints,
	}
}

// controlledBy does not block the owner's deletion, which would need a further permission.
func controlledBy(service *corev1.Service) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID, Controller: new(true),
	}
}

// ingress returns a load balancer's status, which is empty if ip is.
func ingress(ip string, mode corev1.LoadBalancerIPMode) corev1.LoadBalancerStatus {
	if ip == "" {
		return corev1.LoadBalancerStatus{}
	}
	return corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: ip, IPMode: &mode}}}
}
