package tencent

// The requests and replies of the actions on security groups. Field names are the API's own.

// describeSecurityGroups takes its numbers as strings.
type describeSecurityGroups struct {
	Offset, Limit string
}

type securityGroup struct {
	ID     string `json:"SecurityGroupId"`
	Name   string `json:"SecurityGroupName"`
	TagSet []addressTag
}

type securityGroupPage struct {
	TotalCount       int
	SecurityGroupSet []securityGroup
}

type createSecurityGroup struct {
	GroupName, GroupDescription string
	Tags                        []addressTag `json:",omitempty"`
}

type createdSecurityGroup struct{ SecurityGroup securityGroup }

type groupRef struct {
	ID string `json:"SecurityGroupId"`
}

type policy struct {
	PolicyIndex       *int   `json:",omitempty"`
	Protocol          string `json:",omitempty"`
	Port              string `json:",omitempty"`
	CidrBlock         string `json:",omitempty"`
	Ipv6CidrBlock     string `json:",omitempty"`
	PeerGroup         string `json:"SecurityGroupId,omitempty"`
	Action            string `json:",omitempty"`
	PolicyDescription string `json:",omitempty"`
}

type policySet struct {
	Version string   `json:",omitempty"`
	Ingress []policy `json:",omitempty"`
	Egress  []policy `json:",omitempty"`
}

type groupPolicies struct {
	ID  string    `json:"SecurityGroupId"`
	Set policySet `json:"SecurityGroupPolicySet"`
}

type groupBinding struct {
	GroupIDs    []string `json:"SecurityGroupIds"`
	InstanceIDs []string `json:"InstanceIds"`
}

type describeInstanceGroups struct {
	InstanceIDs   []string `json:"InstanceIds,omitempty"`
	Filters       []filter `json:",omitempty"`
	Offset, Limit int
}

type instanceGroupsPage struct {
	TotalCount  int
	InstanceSet []struct {
		ID       string   `json:"InstanceId"`
		GroupIDs []string `json:"SecurityGroupIds"`
	}
}

type (
	deleteSecurityGroup        groupRef
	describePolicies           groupRef
	createPolicies             groupPolicies
	deletePolicies             groupPolicies
	replacePolicy              groupPolicies
	associateSecurityGroups    groupBinding
	disassociateSecurityGroups groupBinding
)

func (describeSecurityGroups) action() action     { return vpcAction("DescribeSecurityGroups") }
func (createSecurityGroup) action() action        { return vpcAction("CreateSecurityGroup") }
func (deleteSecurityGroup) action() action        { return vpcAction("DeleteSecurityGroup") }
func (describePolicies) action() action           { return vpcAction("DescribeSecurityGroupPolicies") }
func (createPolicies) action() action             { return vpcAction("CreateSecurityGroupPolicies") }
func (deletePolicies) action() action             { return vpcAction("DeleteSecurityGroupPolicies") }
func (replacePolicy) action() action              { return vpcAction("ReplaceSecurityGroupPolicy") }
func (describeInstanceGroups) action() action     { return cvmAction("DescribeInstances") }
func (associateSecurityGroups) action() action    { return cvmAction("AssociateSecurityGroups") }
func (disassociateSecurityGroups) action() action { return cvmAction("DisassociateSecurityGroups") }
