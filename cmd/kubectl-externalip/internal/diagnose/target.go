package diagnose

import (
	"fmt"
	"strings"
)

// Kind is a kind of object that a command can be asked about.
type Kind string

// The kinds, as messages name them.
const (
	KindNode       Kind = "node"
	KindExternalIP Kind = "ExternalIP"
	KindPool       Kind = "pool"
	KindPod        Kind = "pod"
	KindClaim      Kind = "claim"
	KindFirewall   Kind = "firewall"
	KindService    Kind = "Service"
)

// kinds has the names that kubectl takes, and pool and claim.
var kinds = map[string]Kind{
	"no": KindNode, "node": KindNode, "nodes": KindNode,
	"extip": KindExternalIP, "externalip": KindExternalIP, "externalips": KindExternalIP,
	"pool": KindPool, "pools": KindPool, "extippool": KindPool, "externalippool": KindPool, "externalippools": KindPool,
	"po": KindPod, "pod": KindPod, "pods": KindPod,
	"svc": KindService, "service": KindService, "services": KindService,
	"claim": KindClaim, "claims": KindClaim, "extipclaim": KindClaim,
	"externalipclaim": KindClaim, "externalipclaims": KindClaim,
	"firewall": KindFirewall, "firewalls": KindFirewall, "extipfw": KindFirewall,
	"externalipfirewall": KindFirewall, "externalipfirewalls": KindFirewall,
}

// Target is an argument of the form NAME or KIND/NAME.
type Target struct {
	// Kind is empty if the argument gives none.
	Kind Kind
	Name string
}

// ParseTarget also takes what kubectl get -o name and list -o cidr print.
func ParseTarget(argument string) (Target, error) {
	target := Target{Name: strings.TrimSuffix(strings.TrimSpace(argument), "/32")}
	if prefix, name, qualified := strings.Cut(target.Name, "/"); qualified {
		resource, _, _ := strings.Cut(strings.ToLower(prefix), ".")
		target = Target{Kind: kinds[resource], Name: name}
		if target.Kind == "" {
			return Target{}, fmt.Errorf(
				"%q is not node, extip, pool, firewall, pod, svc or claim; write NAME or KIND/NAME", prefix)
		}
	}
	if target.Name == "" || strings.Contains(target.Name, "/") {
		return Target{}, fmt.Errorf("%q is not NAME or KIND/NAME", argument)
	}
	return target, nil
}

// IsClaim takes a bare name for a claim's if a namespace was given.
func (t Target) IsClaim(givenNamespace string) bool {
	return t.Kind == KindClaim || t.Kind == "" && givenNamespace != ""
}

func (t Target) mayBe(kind Kind) bool { return t.Kind == "" || t.Kind == kind }

func (t Target) ambiguous() error {
	return fmt.Errorf("both a node and an ExternalIP are named %s; write node/%[1]s or extip/%[1]s", t.Name)
}
