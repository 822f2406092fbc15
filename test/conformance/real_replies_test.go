package conformance

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
)

// The replies here have what recordings of live accounts show and the simulators do not send: nulls, empty elements,
// fields that no SDK knows, and addresses from before VPCs.

// answering returns a provider whose calls get these replies, by action or by the end of the path.
func answering(t *testing.T, name sim.Name, replies map[string]string) provider.Provider {
	sim.Isolate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := cmp.Or(r.Header.Get("X-TC-Action"), r.FormValue("Action"), path.Base(r.URL.Path))
		fmt.Fprint(w, cmp.Or(replies[call], "{}"))
	}))
	t.Cleanup(server.Close)
	cloud, err := sim.New(name, cloudmodel.Settings{})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	tested, err := cloud.Connect(t.Context(), provider.Config{Endpoint: server.URL})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return tested
}

func TestRepliesAsEC2SendsThem(t *testing.T) {
	g, tested := NewWithT(t), answering(t, sim.AWS, map[string]string{
		"DescribeAddresses": `<DescribeAddressesResponse><addressesSet>
			<item><publicIp>192.0.2.1</publicIp><domain>standard</domain><instanceId/></item>
			<item><publicIp>192.0.2.2</publicIp><domain>standard</domain><instanceId>i-0a</instanceId></item>
			<item><publicIp>192.0.2.3</publicIp><allocationId>eipalloc-0b</allocationId><domain>vpc</domain></item>
			</addressesSet></DescribeAddressesResponse>`,
		"DescribeNetworkInterfaces": `<DescribeNetworkInterfacesResponse><networkInterfaceSet>
			<item><networkInterfaceId>eni-01</networkInterfaceId><status>available</status><tagSet/></item>
			<item><networkInterfaceId>eni-02</networkInterfaceId><privateIpAddress>10.0.0.2</privateIpAddress>
				<attachment><instanceId>i-0a</instanceId><deviceIndex>0</deviceIndex></attachment>
				<association><publicIp>192.0.2.4</publicIp><natEnabled>true</natEnabled></association>
				<ipv6AddressesSet/></item>
			</networkInterfaceSet></DescribeNetworkInterfacesResponse>`,
	})
	g.Expect(tested.List(t.Context())).To(ConsistOf(And(HaveField("ID", "eipalloc-0b"), HaveField("Bound()", false))))
	g.Expect(tested.Instances(t.Context(), []string{"i-0a"})).To(ConsistOf(And(
		HaveField("AddressIDs", BeEmpty()), HaveField("Interfaces", ConsistOf(HaveField("PrivateIP", "10.0.0.2"))))))
}

func TestRepliesAsTencentCloudSendsThem(t *testing.T) {
	g, tested := NewWithT(t), answering(t, sim.Tencent, map[string]string{
		"DescribeAddresses": `{"Response": {"TotalCount": 1, "AddressSet": [{"AddressId": "eip-0000000a",
			"AddressIp": "192.0.2.1", "AddressStatus": "UNBIND", "AddressType": "EIP", "InstanceId": null,
			"InstanceType": null, "NetworkInterfaceId": null, "PrivateAddressIp": null, "BandwidthPackageId": null,
			"EipAlgType": {"Sip": true}, "TagSet": [], "Bandwidth": 1}]}}`,
		"DescribeSecurityGroups": `{"Response": {"TotalCount": 1, "RegionStatistics": [{"TotalCount": 1}],
			"SecurityGroupSet": [{"SecurityGroupId": "sg-0000000a", "ProjectId": "0", "TagSet": []}]}}`,
		"DescribeSecurityGroupPolicies": `{"Response": {"SecurityGroupPolicySet": {"Version": "1", "Egress": [],
			"Ingress": [{"PolicyIndex": 0, "Port": "ALL", "Protocol": "tcp", "CidrBlock": "0.0.0.0\/0",
			"Ipv6CidrBlock": "", "SecurityGroupId": "", "Action": "ACCEPT",
			"ServiceTemplate": {"ServiceId": ""}, "AddressTemplate": {"AddressId": ""}}]}}}`,
	})
	g.Expect(tested.List(t.Context())).To(ConsistOf(And(
		HaveField("IP", "192.0.2.1"), HaveField("Bound()", false), HaveField("Busy", false))))
	g.Expect(tested.Parts().Firewalls().Groups(t.Context(), provider.GroupQuery{IDs: []string{"sg-0000000a"}})).To(
		ConsistOf(HaveField("Rules", ConsistOf(And(
			HaveField("Protocol", BeEquivalentTo("TCP")), HaveField("Peer", "0.0.0.0/0"), HaveField("Deny", false))))))
}

func TestRepliesAsComputeEngineSendsThem(t *testing.T) {
	const address = `{"id": "9007199254740993123", "name": "sip", "description": "", "address": "192.0.2.1",
		"status": "RESERVED", "labels": {"env": "prod"}, "labelFingerprint": "AAAA", "addressType": "EXTERNAL"}`
	g, tested := NewWithT(t), answering(t, sim.GCP, map[string]string{
		"addresses": `{"items": [` + address + `]}`, "sip": address,
		"setLabels": `{"name": "operation-1", "targetId": "9007199254740993123", "status": "DONE", "progress": 100}`,
	})
	listed, err := tested.List(t.Context())
	g.Expect(listed, err).To(ConsistOf(HaveField("ID", "address-9007199254740993123")))
	g.Expect(tested.Tag(t.Context(), listed[0], provider.TagChange{Remove: []string{"env"}})).To(Succeed())
	g.Expect(tested.Parts().Tracker.Progress(listed[0].ID)).To(And(
		HaveField("Operation", provider.OpTag), HaveField("Running()", false), HaveField("Err", Not(HaveOccurred()))))
}
