package inventory

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/fake"
)

// shownAccount is a cloud whose reads show what a test says.
type shownAccount struct {
	provider.Provider
	addresses                 []provider.Address
	instances                 []provider.Instance
	instancesErr, identityErr error
	identityCalls             int
}

func (c *shownAccount) List(context.Context) ([]provider.Address, error) {
	return slices.Clone(c.addresses), nil
}

func (c *shownAccount) Instances(context.Context, []string) ([]provider.Instance, error) {
	return c.instances, c.instancesErr
}

func (c *shownAccount) Identity(context.Context) (provider.Identity, error) {
	c.identityCalls++
	if c.identityErr != nil {
		return provider.Identity{Region: "far-1"}, c.identityErr
	}
	return provider.Identity{Account: "42", Region: "far-1"}, nil
}

func expecting(cloud *shownAccount, expected Expected) *Inventory {
	cloud.Provider = fake.New(cloudmodel.New(fake.Style, cloudmodel.Settings{}), "test")
	return New(cloud, Options{
		ClusterID: "blue", Timing: timing.Default(),
		Expected: func(context.Context) (Expected, error) { return expected, nil },
	})
}

func clusterWith(addresses ...string) Expected {
	return Expected{Addresses: sets.New(addresses...), Instances: []string{"i-1"}}
}

func TestAListingFailsOnlyIfNothingOfTheClusterShows(t *testing.T) {
	var (
		two        = clusterWith("a-1", "a-2")
		unreadable = errors.New("no route")
		listing    = func(id string) shownAccount { return shownAccount{addresses: []provider.Address{{ID: id}}} }
		showing    = func(i provider.Instance) shownAccount { return shownAccount{instances: []provider.Instance{i}} }
		unverified = showing(provider.Instance{ID: "i-1", Unverified: true})
	)
	for _, c := range []struct {
		name     string
		expected Expected
		cloud    shownAccount
		want     error
	}{
		{"nothing shows", two, shownAccount{}, ErrCloudMismatch},
		{"only somebody else's address", two, listing("a-9"), ErrCloudMismatch},
		{"one of our addresses", two, listing("a-2"), nil},
		{"one of our instances", two, showing(provider.Instance{ID: "i-1"}), nil},
		{"the cluster has no address", clusterWith(), shownAccount{}, nil},
		{"the cluster has no node", Expected{Addresses: two.Addresses}, shownAccount{}, nil},
		{"instances cannot be read", two, shownAccount{instancesErr: unreadable}, unreadable},
		{"instances cannot be verified", two, unverified, ErrCloudMismatch},
		{"but only one address is missing", clusterWith("a-1"), unverified, nil},
		{"but one has an IP", two, showing(provider.Instance{ID: "i-1", Unverified: true, OrdinaryIP: "ip"}), nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, inv := NewWithT(t), expecting(&c.cloud, c.expected)
			err := inv.list(t.Context())
			g.Expect(errors.Is(err, c.want)).To(BeTrue(), "the listing ended with %v", err)
			g.Expect(inv.Listing().At.IsZero()).To(Equal(c.want != nil))
		})
	}
}

func TestAnotherAccountChangesNothingThatIsKnown(t *testing.T) {
	g, own := NewWithT(t), []provider.Address{{ID: "a-1", IP: "198.18.0.1"}}
	cloud := &shownAccount{addresses: own}
	inv := expecting(cloud, clusterWith("a-1"))
	g.Expect(inv.list(t.Context())).To(Succeed())
	var changes []Change
	inv.Subscribe(func(change Change) { changes = append(changes, change) })

	cloud.addresses = nil
	g.Expect(inv.list(t.Context())).To(MatchError(ErrCloudMismatch))
	g.Expect(inv.Refresh(t.Context(), "a-1")).To(MatchError(ErrCloudMismatch))
	g.Expect(inv.Find("a-1").Exists).To(BeTrue())
	g.Expect(changes).To(ContainElement(Change{Everything: true}))

	cloud.addresses, changes = own, nil
	g.Expect(inv.list(t.Context())).To(Succeed())
	g.Expect(changes).To(ContainElement(Change{Everything: true}))
}

func TestAMismatchAsksForTheAccountUntilItKnowsIt(t *testing.T) {
	g, cloud := NewWithT(t), &shownAccount{identityErr: errors.New("no route")}
	inv := expecting(cloud, clusterWith("a-1"))
	g.Expect(inv.list(t.Context())).To(MatchError(HavePrefix("account (unknown) in region far-1 ")))

	cloud.identityErr = nil
	for range 2 {
		g.Expect(inv.list(t.Context())).To(MatchError(HavePrefix("account 42 in region far-1 ")))
	}
	g.Expect(cloud.identityCalls).To(Equal(2))
}

func TestAddressesThatWereSeenAndThenReleasedAreNoMismatch(t *testing.T) {
	g, cloud := NewWithT(t), &shownAccount{
		addresses: []provider.Address{{ID: "a-1"}, {ID: "a-2"}},
		instances: []provider.Instance{{ID: "i-1", Unverified: true}},
	}
	inv := expecting(cloud, clusterWith("a-1", "a-2"))
	g.Expect(inv.list(t.Context())).To(Succeed())
	cloud.addresses = nil
	g.Expect(inv.list(t.Context())).To(Succeed())
}

func TestAnAddressThatWasJustWrittenNeedNotShowYet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, inv := NewWithT(t), expecting(&shownAccount{}, clusterWith("a-1"))
		inv.addresses.entry("a-1").WrittenAt = time.Now()
		g.Expect(inv.list(t.Context())).To(Succeed())
		time.Sleep(timing.Default().ConsistencyWindow)
		g.Expect(inv.list(t.Context())).To(MatchError(ErrCloudMismatch))
	})
}
