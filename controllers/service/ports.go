package service

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/prose"
	"externalip.dev/operator/pkg/problems"
)

// listedPorts keeps a message readable.
const listedPorts = 10

// kubeletPort is never taken over, whatever a pool allows, since that would cut the node off from the API server.
var kubeletPort = port{10250, corev1.ProtocolTCP}

// port is what only one Service can have on an address.
type port struct {
	number   int32
	protocol corev1.Protocol
}

func portOf(p corev1.ServicePort) port { return port{p.Port, p.Protocol} }

func (p port) String() string { return fmt.Sprintf("%d/%s", p.number, p.protocol) }

// portOwners names the oldest Service that has each port.
type portOwners map[port]string

func (o portOwners) add(in input) {
	admitted, _ := in.admitPorts()
	for _, p := range admitted {
		o[portOf(p)] = cmp.Or(o[portOf(p)], in.service.Name)
	}
}

func (o portOwners) clashWith(ports []corev1.ServicePort) problems.Problem {
	for _, p := range ports {
		if owner := o[portOf(p)]; owner != "" {
			return problems.Because(v1alpha1.ReasonPortInUse,
				fmt.Sprintf("the older Service %s has %s on the same address", owner, portOf(p))).
				WithRemedy("change that port, or delete " + owner + " to hand it over")
		}
	}
	return problems.Problem{}
}

// admitPorts admits the ports that the rules allow, and those that are served already.
func (in input) admitPorts() (admitted, refused []corev1.ServicePort) {
	if in.toPod() { // The pod is reachable on them whatever the rules say, and the node loses none.
		return in.service.Spec.Ports, nil
	}
	served, rules := sets.New[port](), in.pool.ServiceRules()
	for _, p := range in.servedPorts() {
		served.Insert(portOf(p))
	}
	for _, p := range in.service.Spec.Ports {
		covers := func(r v1alpha1.PortRange) bool {
			return r.Port <= p.Port && p.Port <= max(r.Port, r.EndPort) && string(r.Protocol) == string(p.Protocol)
		}
		allowed := served.Has(portOf(p)) || rules != nil && slices.ContainsFunc(rules.AllowedPorts, covers)
		if allowed && portOf(p) != kubeletPort {
			admitted = append(admitted, p)
		} else {
			refused = append(refused, p)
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
	for _, p := range refused {
		if portOf(p) == kubeletPort {
			return problems.Because(v1alpha1.ReasonPortNotAllowed,
				"the address does not serve "+kubeletPort.String()+", which the node's kubelet needs").
				WithRemedy("give the Service another port")
		}
		names = append(names, portOf(p).String())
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
