package gce

import (
	"slices"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim/iam"
)

// permissions has the methods that need more than the permission of their own name, or another.
var permissions = map[string][]string{
	"addresses.insert":          {"compute.addresses.create"},
	"instances.addAccessConfig": {"compute.instances.addAccessConfig", "compute.subnetworks.useExternalIp"},
	"firewalls.insert":          {"compute.firewalls.create", "compute.networks.updatePolicy"},
	"firewalls.patch": {"compute.firewalls.get", "compute.firewalls.update",
		"compute.networks.updatePolicy"},
	"firewalls.delete":            {"compute.firewalls.delete", "compute.networks.updatePolicy"},
	"projects.testIamPermissions": {},
}

func (s *Simulator) authorise(action string, r request) error {
	names, listed := permissions[action]
	if !listed {
		names = []string{"compute." + action}
	}
	var body struct {
		NatIP  string
		Labels map[string]string
	}
	_ = r.decode(&body) // The method reports a body that does not parse.
	needs := iam.Actions(names...)
	if body.NatIP != "" {
		needs = append(needs, iam.Need{Action: "compute.addresses.use"})
	}
	if action == "addresses.insert" && len(body.Labels) > 0 {
		needs = append(needs, iam.Need{Action: "compute.addresses.setLabels"})
	}
	if lacking, denied := s.Roles.Of(r.caller).Denies(needs...); denied {
		return cloudmodel.Refuse("forbidden", "Required '"+lacking.Action+"' permission for '"+r.URL.Path+"'")
	}
	return nil
}

// testPermissions is Resource Manager's method, whose messages have the same fields as Compute Engine's.
func (s *Simulator) testPermissions(_ *cloudmodel.Tx, r request) (any, error) {
	var body compute.TestPermissionsRequest
	err := r.decode(&body)
	lacks := func(name string) bool { return !s.Roles.Of(r.caller).Has(name) }
	return &compute.TestPermissionsResponse{Permissions: slices.DeleteFunc(body.Permissions, lacks)}, err
}
