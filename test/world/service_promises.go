package world

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// Services returns this world's Services of our class.
func (w *World) Services() []corev1.Service {
	return w.servicesOfClass(v1alpha1.LoadBalancerClass)
}

func (w *World) companions() []corev1.Service {
	return w.servicesOfClass(v1alpha1.KeyPrefix + "companion")
}

func (w *World) servicesOfClass(class string) []corev1.Service {
	var list corev1.ServiceList
	w.Must(w.Client.List(w.Ctx, &list, w.mine()))
	return slices.DeleteFunc(list.Items, func(s corev1.Service) bool {
		return ptr.Deref(s.Spec.LoadBalancerClass, "") != class
	})
}

func (w *World) removeServices() {
	for _, service := range slices.Concat(w.Services(), w.companions()) {
		w.Must(client.IgnoreNotFound(w.Client.Delete(w.Ctx, &service)))
	}
}

func shownBy(service *corev1.Service) (ip string) {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		ip += ingress.IP
	}
	return ip
}

// checkServices looks for a Service that shows an IP which it has no right to, and for a port that answers on any
// other IP than its Service shows.
func (s snapshot) checkServices() (err error) {
	services, answering := s.Services(), map[string]bool{}
	for _, companion := range s.companions() {
		name, privateIP := companion.Labels[v1alpha1.LabelServiceName], shownBy(&companion)
		service := first(services, func(service *corev1.Service) bool {
			return service.Name == name && service.Namespace == companion.Labels[v1alpha1.LabelServiceNamespace]
		})
		if service == nil {
			err = errors.Join(err, fmt.Errorf("the companion of Service %s is leaked", name))
			continue
		}
		member := s.memberWith(shownBy(service))
		if privateIP == "" || member != nil && s.paused(member) {
			continue
		}
		if member == nil || s.Cloud.Address(member.AddressID()).PrivateIP != privateIP {
			err = errors.Join(err, fmt.Errorf("the ports of Service %s answer on %s, which lacks its IP", name,
				privateIP))
		}
		answering[name] = true
		for _, port := range companion.Spec.Ports {
			place := fmt.Sprint(privateIP, " ", port.Port, "/", port.Protocol)
			if answering[place] {
				err = errors.Join(err, fmt.Errorf("two Services answer on %s", place))
			}
			answering[place] = true
		}
	}
	for i := range services {
		if fault := s.checkService(&services[i], answering[services[i].Name]); fault != "" {
			err = errors.Join(err, fmt.Errorf("the Service %s %s: %+v", services[i].Name, fault, services[i].Status))
		}
	}
	return err
}

func (s snapshot) memberWith(ip string) *v1alpha1.ExternalIP {
	return first(s.ips, func(member *v1alpha1.ExternalIP) bool {
		return ip != "" && member.Claimed() && member.Status.PublicIPAddress == ip
	})
}

func (s snapshot) checkService(service *corev1.Service, answers bool) string {
	shown, named := shownBy(service), service.Spec.LoadBalancerIP
	member, ready := s.memberWith(shown), meta.IsStatusConditionTrue(service.Status.Conditions,
		v1alpha1.ConditionServiceReady)
	if member != nil && member.FollowsEndpoint() { // It has no companion.
		answers = s.Cloud.Address(member.AddressID()).Secondary
	}
	switch {
	case shown != "" && named != "" && shown != named:
		return "shows another IP than it names"
	case shown != "" && (member == nil || member.Claim().Namespace != service.Namespace):
		return "shows an IP that no claim of its namespace has"
	case ready && !answers && (member == nil || !s.paused(member)):
		return "is ready, and does not answer"
	}
	return ""
}
