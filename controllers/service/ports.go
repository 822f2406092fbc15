package service

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/prose"
	"externalip.dev/operator/pkg/problems"
)

// listedPorts keeps a message readable.
const listedPorts = 10

// admitPorts admits the ports that the rules allow, and those that are served already. rules may be nil.
func admitPorts(
	wanted []corev1.ServicePort, rules *v1alpha1.ServiceRules, served []corev1.ServicePort,
) (admitted, refused []corev1.ServicePort) {
	for _, port := range wanted {
		same := func(p corev1.ServicePort) bool { return p.Protocol == port.Protocol && p.Port == port.Port }
		covers := func(r v1alpha1.PortRange) bool {
			inRange := r.Port <= port.Port && port.Port <= max(r.Port, r.EndPort)
			return inRange && string(r.Protocol) == string(port.Protocol)
		}
		if slices.ContainsFunc(served, same) || rules != nil && slices.ContainsFunc(rules.AllowedPorts, covers) {
			admitted = append(admitted, port)
		} else {
			refused = append(refused, port)
		}
	}
	return admitted, refused
}

// portsRefused returns zero if there are none.
func (in input) portsRefused(refused []corev1.ServicePort) problems.Problem {
	if len(refused) == 0 {
		return problems.Problem{}
	}
	var names, allowed []string
	for _, port := range refused {
		names = append(names, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
	}
	if rules := in.pool.ServiceRules(); rules != nil {
		for _, r := range rules.AllowedPorts {
			if r.EndPort > r.Port {
				allowed = append(allowed, fmt.Sprintf("%d-%d/%s", r.Port, r.EndPort, r.Protocol))
			} else {
				allowed = append(allowed, fmt.Sprintf("%d/%s", r.Port, r.Protocol))
			}
		}
	}
	cause := fmt.Sprintf("the address does not serve %s, since pool %s allows %s",
		prose.List(names, listedPorts), in.poolName(), cmp.Or(prose.List(allowed, listedPorts), "no port"))
	return problems.Because(v1alpha1.ReasonPortNotAllowed, cause).WithRemedy(
		"change the Service's ports, or ask an administrator to add them to the pool's claims.services.allowedPorts")
}
