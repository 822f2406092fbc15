package inventory

import (
	"context"
	"errors"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/fake"
)

// groupCloud counts the writes to security groups, and allows one of each kind in a minute.
type groupCloud struct {
	provider.Provider
	provider.SecurityGroups
	writes int
}

func (c *groupCloud) Parts() provider.Parts { return provider.Parts{SecurityGroups: c} }

func (c *groupCloud) Capabilities() provider.Capabilities {
	limits, slow := maps.Clone(c.Provider.Capabilities().Limits), provider.Limit{Burst: 1, PerSecond: 1.0 / 60}
	limits[provider.OpGroups] = provider.Limit{Burst: 100, PerSecond: 100}
	limits[provider.OpEditGroup], limits[provider.OpAttach] = slow, slow
	return provider.Capabilities{Limits: limits}
}

func (*groupCloud) Groups(context.Context, provider.GroupQuery) ([]provider.Group, error) {
	return nil, nil
}

func (*groupCloud) InterfacesOf(context.Context, []string) ([]provider.NetworkInterface, error) {
	return []provider.NetworkInterface{{ID: "eni-1", InstanceID: "i-1"}}, nil
}

func (c *groupCloud) DeleteGroup(context.Context, string) error {
	c.writes++
	return nil
}

func (c *groupCloud) Attach(context.Context, provider.NetworkInterface, string) error {
	c.writes++
	return nil
}

func TestAWriteToAGroupNeedsItsTurnAndTheLease(t *testing.T) {
	for _, call := range []Call{
		DeleteGroup{ID: "sg-1"},
		SetAttachment{GroupID: "sg-1", InterfaceID: "eni-1", InstanceID: "i-1", Attached: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, fenced := NewWithT(t), errors.New("the lease is lost")
			cloud := &groupCloud{Provider: fake.New(cloudmodel.New(fake.Style, cloudmodel.Settings{}), "test")}
			inv := New(cloud, Options{Timing: timing.Default(), Fence: func() error { return fenced }})
			write := func() (result Result) {
				g.Expect(inv.Do(t.Context(), Write{
					Call: call, Requester: "rtp",
					Confirm: func(context.Context) (Call, error) { return call, nil },
					Record:  func(_ context.Context, r Result) error { result = r; return nil },
				})).To(Succeed())
				return result
			}
			g.Expect(write().Err).To(MatchError(ContainSubstring("lease")), "%T", call)

			fenced = nil
			time.Sleep(time.Hour)
			g.Expect(write()).To(Equal(Result{Confirmed: true}))
			g.Expect(write().NotBefore).To(BeTemporally(">", time.Now()))
			g.Expect(cloud.writes).To(Equal(1))
		})
	}
}
