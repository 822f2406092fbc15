// Package cleanup removes from a cloud account what the operator made for a cluster that is gone.
package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"text/tabwriter"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/direct"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/prose"
	"externalip.dev/operator/pkg/provider"
)

const (
	releasesAtOnce = 8
	namesShown     = 5
)

var errAlive = errors.New("the cluster may be alive")

// Cleanup concerns one cluster id.
type Cleanup struct {
	Cloud     direct.Cloud
	ClusterID string
	Out       io.Writer
}

// Run lists what the cloud has under the id. With remove, it then removes what the list says.
func (c Cleanup) Run(ctx context.Context, remove bool) error {
	addresses, err := c.Cloud.Addresses(ctx)
	if err != nil {
		return err
	}
	addresses = slices.DeleteFunc(addresses, func(a provider.Address) bool {
		return ownership.Of(a.Tags).Cluster != c.ClusterID
	})
	slices.SortFunc(addresses, func(a, b provider.Address) int { return cmp.Compare(a.ID, b.ID) })
	groups, err := c.Cloud.GroupsOf(ctx, c.ClusterID)
	if provider.KindOf(err) == provider.Denied {
		fmt.Fprintln(c.Out, "Firewalls are left out, because this role may not read them:", err)
	} else if err != nil {
		return err
	}
	if len(addresses)+len(groups) == 0 {
		fmt.Fprintf(c.Out, "This account has nothing with the cluster id %s in %s.\n",
			c.ClusterID, c.Cloud.Capabilities().Region)
		return nil
	}
	if err := errors.Join(c.list(addresses, groups), requireUnbound(addresses...)); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if !remove {
		fmt.Fprintln(c.Out, "\nNothing was changed. Add --yes to do this. A released IP is gone for good.")
		return nil
	}
	fmt.Fprintln(c.Out)
	if err = c.releaseAll(ctx, addresses); errors.Is(err, errAlive) {
		return err
	}
	for _, group := range groups {
		err = errors.Join(err, c.deleteGroup(ctx, group.ID))
	}
	return err
}

// whyKept returns "" for an address that is to be released.
func (c Cleanup) whyKept(address provider.Address) string {
	switch owner := ownership.Of(address.Tags); {
	case owner.Cluster != c.ClusterID:
		return "it is no longer this cluster's"
	case address.Unusable != "":
		return address.Unusable
	case owner.Name == ownership.TrialName:
		return ""
	case owner.Origin == v1alpha1.OriginAdopted:
		return "it was adopted"
	case owner.Reclaim == v1alpha1.ReclaimRetain:
		return "its policy is Retain"
	case owner.Origin == "" || owner.Reclaim == "":
		return "its tags do not say that the operator allocated it under the policy Delete"
	}
	return ""
}

func (c Cleanup) list(addresses []provider.Address, groups []provider.Group) error {
	const padding = 3
	table := tabwriter.NewWriter(c.Out, 0, 0, padding, ' ', 0)
	fmt.Fprintln(table, "KIND\tID\tIP\tTAGGED FOR\tACTION")
	for _, address := range addresses {
		action := "release"
		if why := c.whyKept(address); why != "" {
			action = "keep: " + why
		}
		if address.Bound() {
			action = "keep: it is bound to " + holderOf(address)
		}
		fmt.Fprintf(table, "address\t%s\t%s\t%s\t%s\n", address.ID, address.IP, ownership.Of(address.Tags).Name, action)
	}
	kind := "security group"
	if c.Cloud.Parts().VPCRules != nil {
		kind = "VPC rule"
	}
	for _, group := range groups {
		fmt.Fprintf(table, "%s\t%s\t-\t%s\tdelete\n", kind, group.ID, group.FirewallIn(c.ClusterID))
	}
	return table.Flush()
}

func holderOf(address provider.Address) string {
	return cmp.Or(address.Association.InstanceID, address.Association.InterfaceID, address.Association.ID)
}

func requireUnbound(addresses ...provider.Address) error {
	var bound []string
	for _, address := range addresses {
		if address.Bound() {
			bound = append(bound, address.IP+" on "+holderOf(address))
		}
	}
	if len(bound) == 0 {
		return nil
	}
	return fmt.Errorf("%w, because it has a bound address (%s); if it is gone, unbind each or remove its tag %s",
		errAlive, prose.List(bound, namesShown), v1alpha1.TagCluster)
}

// releaseAll goes on after a refusal, and stops at a sign of life.
func (c Cleanup) releaseAll(ctx context.Context, addresses []provider.Address) (failures error) {
	addresses = slices.DeleteFunc(slices.Clone(addresses), func(a provider.Address) bool { return c.whyKept(a) != "" })
	for batch := range slices.Chunk(addresses, releasesAtOnce) {
		var releases sync.WaitGroup
		errs := make([]error, len(batch))
		for i, address := range batch {
			releases.Go(func() { errs[i] = c.release(ctx, address.ID) })
		}
		releases.Wait()
		for i, address := range batch {
			if errs[i] != nil {
				failures = errors.Join(failures, fmt.Errorf("%s was not released: %w", address.IP, errs[i]))
			} else {
				fmt.Fprintln(c.Out, "Released", address.IP)
			}
		}
		if errors.Is(failures, errAlive) || ctx.Err() != nil {
			break
		}
	}
	return failures
}

// release judges the address again on a new read, since some clouds release one that is bound.
func (c Cleanup) release(ctx context.Context, id string) error {
	_, err := c.Cloud.Change(ctx, id, direct.Gone, func(ctx context.Context, address provider.Address) error {
		if why := c.whyKept(address); why != "" {
			return errors.New(why)
		}
		if err := requireUnbound(address); err != nil {
			return err
		}
		return c.Cloud.Release(ctx, address)
	})
	return err
}

// deleteGroup detaches nothing: a machine that still runs may rely on the group.
func (c Cleanup) deleteGroup(ctx context.Context, id string) (err error) {
	var users []provider.NetworkInterface
	if groups := c.Cloud.Parts().SecurityGroups; groups != nil {
		err = c.Cloud.Retry(ctx, func(ctx context.Context) (err error) {
			users, err = groups.InterfacesIn(ctx, []string{id})
			return err
		})
	}
	if len(users) > 0 {
		err = fmt.Errorf("it is attached to %s; detach it, and run this again",
			cmp.Or(users[0].InstanceID, users[0].ID))
	} else if err == nil {
		err = c.Cloud.DeleteGroup(ctx, id)
	}
	if err != nil {
		return fmt.Errorf("%s was not deleted: %w", id, err)
	}
	fmt.Fprintln(c.Out, "Deleted", id)
	return nil
}
