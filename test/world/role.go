package world

import (
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim/iam"
)

// Grant limits a caller to the printed policy, with the two steps that the manual asks of a user on AWS: tagging an
// address for adoption, and allowing the rules of an existingGroup.
func (w *World) Grant(caller, clusterID string) {
	role, err := w.Cloud.Grant(caller, provider.PolicyRequest{ClusterID: clusterID, Firewalls: true})
	w.Must(err)
	if role == nil {
		return
	}
	if w.Cloud.EC2 != nil {
		role.Presume("aws:ResourceTag/adoptable-by", clusterID)
		for _, action := range []string{
			"ec2:AuthorizeSecurityGroupIngress", "ec2:RevokeSecurityGroupIngress",
			"ec2:UpdateSecurityGroupRuleDescriptionsIngress",
		} {
			role.Add(iam.Permission{Action: action, Resource: "*:security-group/*"}, nil)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.roles = append(w.roles, role)
}

// beyondRoles lists the calls that the printed policy has no statement for. The caller has the lock.
func (w *World) beyondRoles() (broken []string) {
	for _, role := range w.roles {
		for _, call := range role.NeverAllowed() {
			broken = append(broken, "BROKEN: the printed policy does not allow "+call)
		}
	}
	return broken
}
