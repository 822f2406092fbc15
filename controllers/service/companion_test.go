package service

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestCompanionsHaveValidNamesOfTheirOwn(t *testing.T) {
	g, long := NewWithT(t), strings.Repeat("x", 62)
	var names []string
	for _, installation := range []companions{{}, {scope: "blue"}} {
		for _, service := range []types.NamespacedName{
			{Namespace: "c", Name: "a-b"}, {Namespace: "b-c", Name: "a"},
			{Namespace: long + "1", Name: long}, {Namespace: long + "2", Name: long},
		} {
			name := installation.keyFor(service).Name
			g.Expect(validation.IsDNS1035Label(name)).To(BeEmpty())
			g.Expect(names).NotTo(ContainElement(name))
			names = append(names, name)
		}
	}
}

func TestAnInstallationSelectsOnlyItsOwnCompanions(t *testing.T) {
	g, installations := NewWithT(t), []companions{{}, {scope: "blue"}, {scope: "green"}}
	for _, reader := range installations {
		selector, err := reader.selector()
		g.Expect(err).NotTo(HaveOccurred())
		for _, writer := range installations {
			made := writer.labelsFor(types.NamespacedName{Namespace: "web", Name: "ingress"})
			g.Expect(selector.Matches(labels.Set(made))).To(Equal(reader == writer))
		}
	}
}

func TestACompanionTakesNothingOfATenantsThatReachesFurther(t *testing.T) {
	g, in := NewWithT(t), served()
	in.service.Labels = map[string]string{"app": "operator"}
	in.service.Annotations["external-dns.kubernetes.io/hostname"] = "example.com"
	in.service.Spec.Selector = map[string]string{"app": "operator"}
	in.service.Spec.ExternalIPs = []string{"10.0.0.9"}
	in.service.Spec.Ports[0].NodePort = 30443

	companion := companions{}.companionFor(in, in.service.Spec.Ports)
	g.Expect(companion.Labels).NotTo(HaveKey("app"))
	g.Expect(companion.Annotations).NotTo(HaveKey(HaveSuffix("hostname")))
	g.Expect(companion.Spec.Selector).To(BeEmpty())
	g.Expect(companion.Spec.ExternalIPs).To(BeEmpty())
	g.Expect(companion.Spec.Ports).To(ConsistOf(HaveField("NodePort", BeZero())))
	g.Expect(asksForAddress(companion)).To(BeFalse())
}

func TestSourceRanges(t *testing.T) {
	g, service := NewWithT(t), served().service
	g.Expect(sourceRanges(service)).To(BeEmpty())
	service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey] = "192.0.2.0/24, 198.51.100.0/24"
	g.Expect(sourceRanges(service)).To(Equal([]string{"192.0.2.0/24", "198.51.100.0/24"}))
	service.Spec.LoadBalancerSourceRanges = []string{" 203.0.113.0/24"}
	g.Expect(sourceRanges(service)).To(Equal([]string{"203.0.113.0/24"}))
}
