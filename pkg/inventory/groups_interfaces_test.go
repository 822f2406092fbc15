package inventory

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/fake"
)

// interfaceCloud has the group sg-1, and one interface.
type interfaceCloud struct {
	groupCloud
	nic provider.NetworkInterface
}

func (c *interfaceCloud) Parts() provider.Parts { return provider.Parts{SecurityGroups: c} }

func (*interfaceCloud) Groups(context.Context, provider.GroupQuery) ([]provider.Group, error) {
	return []provider.Group{{ID: "sg-1"}}, nil
}

func (c *interfaceCloud) InterfacesOf(_ context.Context, ids []string) (found []provider.NetworkInterface, _ error) {
	if c.nic.InstanceID != "" && slices.Contains(ids, c.nic.InstanceID) {
		found = append(found, c.nic)
	}
	return found, nil
}

func (c *interfaceCloud) InterfacesIn(_ context.Context, ids []string) (found []provider.NetworkInterface, _ error) {
	if slices.ContainsFunc(ids, c.nic.Has) {
		found = append(found, c.nic)
	}
	return found, nil
}

func (c *interfaceCloud) Detach(_ context.Context, from provider.NetworkInterface, groupID string) error {
	c.nic.GroupIDs = from.With(groupID, false).GroupIDs
	return nil
}

// writeOf confirms a call as it is, and returns the cloud's error.
func writeOf(call SetAttachment) Write {
	return Write{
		Call: call, Requester: call.GroupID,
		Confirm: func(context.Context) (Call, error) { return call, nil },
		Record:  func(_ context.Context, result Result) error { return result.Err },
	}
}

func TestAnInterfaceThatLeavesItsInstanceIsFoundAgainAndReadBeforeItIsChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, cloud := NewWithT(t), &interfaceCloud{}
		cloud.Provider = fake.New(cloudmodel.New(fake.Style, cloudmodel.Settings{}), "test")
		cloud.nic = provider.NetworkInterface{ID: "eni-1", InstanceID: "i-1", GroupIDs: []string{"sg-0", "sg-1"}}
		inv := New(cloud, Options{Timing: timing.Default()})
		after := func(err error) GroupView {
			g.Expect(err).NotTo(HaveOccurred())
			time.Sleep(time.Second)
			return inv.Groups.View()
		}
		after(inv.Groups.List(t.Context(), []string{"sg-1"}))

		cloud.nic.InstanceID = ""
		g.Expect(after(inv.Groups.RefreshInterfaces(t.Context(), "i-1"))).To(And(
			HaveField("Interfaces", BeEmpty()), HaveField("Departed", HaveKey("eni-1"))))
		g.Expect(after(inv.Groups.List(t.Context(), []string{"sg-1"}))).To(And(
			HaveField("Interfaces", HaveKeyWithValue("", HaveLen(1))), HaveField("Departed", BeEmpty())))

		cloud.nic = cloud.nic.With("sg-theirs", true)
		after(inv.Do(t.Context(), writeOf(SetAttachment{GroupID: "sg-1", InterfaceID: "eni-1"})))
		g.Expect(cloud.nic.GroupIDs).To(ConsistOf("sg-0", "sg-theirs"))
	})
}

// ignoringCloud accepts each call to detach a group, and carries out none.
type ignoringCloud struct{ interfaceCloud }

func (c *ignoringCloud) Parts() provider.Parts { return provider.Parts{SecurityGroups: c} }

func (c *ignoringCloud) Capabilities() provider.Capabilities {
	capabilities := c.interfaceCloud.Capabilities()
	capabilities.Limits[provider.OpAttach] = provider.Limit{Burst: 100, PerSecond: 100}
	return capabilities
}

func (*ignoringCloud) Detach(context.Context, provider.NetworkInterface, string) error { return nil }

func TestASecondWriteToAnInterfaceDoesNotVouchForTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, cloud := NewWithT(t), &ignoringCloud{}
		cloud.Provider = fake.New(cloudmodel.New(fake.Style, cloudmodel.Settings{}), "test")
		cloud.nic = provider.NetworkInterface{ID: "eni-1", InstanceID: "i-1", GroupIDs: []string{"sg-1", "sg-2"}}
		inv := New(cloud, Options{Timing: timing.Default()})
		for _, group := range cloud.nic.GroupIDs {
			call := SetAttachment{GroupID: group, InterfaceID: "eni-1", InstanceID: "i-1"}
			g.Expect(inv.Do(t.Context(), writeOf(call))).To(Succeed())
			time.Sleep(time.Second)
		}
		g.Expect(inv.Groups.View().Interfaces["i-1"]).To(ConsistOf(HaveField("Settling", ConsistOf("sg-1", "sg-2"))))
	})
}
