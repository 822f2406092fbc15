package ec2

import "externalip.dev/operator/internal/cloudmodel"

// The public subnet uses the VPC's main route table, and the private one has a table of its own.
const (
	publicSubnet  = "subnet-00000001"
	privateSubnet = "subnet-00000002"
)

type routeTableXML struct {
	VPC          string                `xml:"vpcId"`
	Routes       []routeXML            `xml:"routeSet>item"`
	Associations []tableAssociationXML `xml:"associationSet>item"`
}

type routeXML struct {
	Destination string `xml:"destinationCidrBlock"`
	Gateway     string `xml:"gatewayId,omitempty"`
	NATGateway  string `xml:"natGatewayId,omitempty"`
}

type tableAssociationXML struct {
	Subnet string `xml:"subnetId,omitempty"`
	Main   bool   `xml:"main"`
}

func subnetOf(instance cloudmodel.Instance) string {
	if instance.PrivateSubnet {
		return privateSubnet
	}
	return publicSubnet
}

func (*Simulator) describeRouteTables(_ *cloudmodel.Tx, q query) (reply, error) {
	matches, err := q.filter("vpc-id")
	if err != nil || !matches(VPC) {
		return reply{}, err
	}
	local := routeXML{Destination: "10.0.0.0/8", Gateway: "local"}
	return reply{RouteTables: []routeTableXML{
		{VPC, []routeXML{local, {Destination: "0.0.0.0/0", Gateway: "igw-00000001"}},
			[]tableAssociationXML{{Main: true}}},
		{
			VPC, []routeXML{local, {Destination: "0.0.0.0/0", NATGateway: "nat-00000001"}},
			[]tableAssociationXML{{Subnet: privateSubnet}},
		},
	}}, nil
}
