package service

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
)

func TestWhichClaimAServiceUses(t *testing.T) {
	type claims = []v1alpha1.ExternalIPClaim
	of := func(name, pool, awaits, has string) v1alpha1.ExternalIPClaim {
		claim := v1alpha1.ExternalIPClaim{Spec: v1alpha1.ExternalIPClaimSpec{PoolName: pool, Address: awaits}}
		claim.Name, claim.Labels = name, map[string]string{v1alpha1.LabelServiceName: name}
		claim.Status.PublicIPAddress = has
		return claim
	}
	ofAPod := of("sip", "edge", "", publicIP)
	ofAPod.Labels = nil
	named, has, waits := changed(wishing(publicIP)), of("z", "edge", "", publicIP), of("a", "edge", publicIP, "")
	for name, c := range map[string]struct {
		in     input
		claims claims
		want   string
	}{
		"its own":                     {changed(), claims{has}, "ingress"},
		"the one in its annotation":   {changed(naming("team"), wishing(publicIP)), claims{has}, "team"},
		"the one that has its IP":     {named, claims{waits, has}, "z"},
		"the first that waits for it": {named, claims{of("b", "edge", publicIP, ""), waits}, "a"},
		"not in another pool":         {named, claims{of("a", "egde", publicIP, "")}, "ingress"},
		"not a pod's":                 {named, claims{ofAPod}, "ingress"},
	} {
		NewWithT(t).Expect(claimNameOf(c.in.service, c.claims)).To(Equal(c.want), name)
	}
}

func TestWhatAClaimRecordsOfItsServices(t *testing.T) {
	nodes := &v1alpha1.EndpointNodes{Ready: []string{"a"}}
	udp := func(changes ...change) *corev1.Service {
		service := changed(changes...).service
		service.Name = "udp"
		return service
	}
	own, annotated := served().service, changed(naming("ingress")).service
	for name, c := range map[string]struct {
		claim   *v1alpha1.ExternalIPClaim
		users   []*corev1.Service
		names   string
		outlive bool
	}{
		"shared": {served().claim, []*corev1.Service{own, udp()}, "ingress udp", false},
		"shared by an annotation": {served().claim, []*corev1.Service{own, udp(naming("ingress"))}, "ingress udp",
			false},
		"its first Service is gone": {served().claim, []*corev1.Service{udp()}, "udp", false},
		"restored":                  {changed(restored).claim, []*corev1.Service{own}, "ingress", false},
		"a team's":                  {changed(ofTheTeam).claim, []*corev1.Service{annotated}, "ingress", true},
		"taken over by the team":    {served().claim, []*corev1.Service{annotated, udp()}, "ingress udp", true},
	} {
		g, saved := NewWithT(t), withUsers(c.claim, c.users, nodes)
		g.Expect(recordedUsers(saved)).To(Equal(strings.Fields(c.names)), name)
		g.Expect(saved.EndpointNodes()).To(Equal(nodes), name)
		g.Expect(saved.ForService()).To(BeTrue(), name)
		g.Expect(len(saved.OwnerReferences) == 0 && saved.Spec.EndpointNodes == nil).To(Equal(c.outlive), name)
		g.Expect(withUsers(saved, c.users, nodes)).To(Equal(saved), name)
	}
}
