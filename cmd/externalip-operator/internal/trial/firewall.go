package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

const dialTimeout = 3 * time.Second

// rule opens nothing to anybody if there is no port to try: that source is reserved for documentation.
func (r *run) rule() provider.Rule {
	const discardPort = 9
	traffic := provider.Traffic{Protocol: v1alpha1.ProtocolTCP, FromPort: r.Port, ToPort: r.Port, Peer: r.Source}
	if r.Port == 0 {
		traffic.FromPort, traffic.ToPort, traffic.Peer = discardPort, discardPort, "192.0.2.0/32"
	}
	return provider.Rule{Traffic: traffic, Description: "trial"}
}

func (r *run) newGroup(network string) provider.Group {
	return provider.Group{
		Name: "externalip-trial-" + r.Token, Network: network,
		Tags: map[string]string{v1alpha1.TagCluster: r.ClusterID, v1alpha1.TagFirewall: ownership.TrialName},
	}
}

// open makes the port follow the address, as the operator does.
func (r *run) open(ctx context.Context, node Node) (string, error) {
	follow := r.attachGroup
	if r.Cloud.Parts().VPCRules != nil {
		follow = r.pointRule
	}
	err := follow(ctx, node)
	return r.groupID + " allows " + r.rule().String(), err
}

func (r *run) pointRule(ctx context.Context, _ Node) error {
	wanted, rules := r.newGroup(r.address.Association.Network), r.Cloud.Parts().VPCRules
	wanted.Rules, wanted.Destinations = []provider.Rule{r.rule()}, []string{r.address.Association.PrivateIP + "/32"}
	r.groupID, r.wroteAt = wanted.Name, time.Now()
	return r.Cloud.ChangeGroup(ctx, r.groupID,
		func(rule provider.Group) bool { return slices.Equal(rule.Destinations, wanted.Destinations) },
		func(ctx context.Context, rule provider.Group) error {
			if rule.ID == "" {
				return rules.CreateVPCRule(ctx, wanted)
			}
			return rules.UpdateVPCRule(ctx, wanted)
		})
}

func (r *run) attachGroup(ctx context.Context, node Node) error {
	sent := false
	return r.Cloud.Until(ctx, func(ctx context.Context) (bool, error) {
		groups := r.Cloud.Parts().SecurityGroups
		nics, err := groups.InterfacesOf(ctx, []string{node.InstanceID})
		at := slices.IndexFunc(nics, func(n provider.NetworkInterface) bool {
			return n.DeviceIndex == r.Options.DeviceIndex()
		})
		switch {
		case err != nil || at < 0:
			return false, err
		case len(nics[at].GroupIDs) == 0:
			return false, fmt.Errorf("node %s has no security group, so a first would close its other ports", node.Name)
		case r.groupID == "":
			return false, r.createGroup(ctx, nics[at].Network)
		case sent || nics[at].Has(r.groupID):
			return nics[at].Has(r.groupID), nil
		}
		err = groups.Attach(ctx, nics[at], r.groupID)
		sent = err == nil
		return false, err
	})
}

// createGroup makes every kind of change to a group's rules that the operator makes, but the removal of the rule.
func (r *run) createGroup(ctx context.Context, network string) (err error) {
	groups := r.Cloud.Parts().SecurityGroups
	r.wroteAt = time.Now()
	if r.groupID, err = groups.CreateGroup(ctx, r.newGroup(network)); err != nil {
		return finalIfUnanswered(err)
	}
	// The cloud may have given it egress rules.
	if err := r.editGroup(ctx, hasRules(0), r.removeRules); err != nil {
		return err
	}
	err = r.editGroup(ctx, hasRules(1), func(ctx context.Context, group provider.Group) error {
		return groups.AddRules(ctx, group, []provider.Rule{r.rule()})
	})
	if err != nil {
		return err
	}
	// It keeps its description, so this only proves the call. Each try reads first, since one changes the version.
	return r.Cloud.Retry(ctx, func(ctx context.Context) error {
		found, err := groups.Groups(ctx, provider.GroupQuery{IDs: []string{r.groupID}})
		if len(found) == 0 || len(found[0].Rules) == 0 {
			return cmp.Or[error](err, errLags)
		}
		return groups.DescribeRule(ctx, found[0], found[0].Rules[0])
	})
}

func hasRules(count int) func([]provider.Rule) bool {
	return func(rules []provider.Rule) bool { return len(rules) == count }
}

var errLags = &provider.Error{Kind: provider.NotFound, Action: "reading the group", Message: "it does not show yet"}

func (r *run) editGroup(
	ctx context.Context, shows func([]provider.Rule) bool, write func(context.Context, provider.Group) error,
) error {
	return r.Cloud.ChangeGroup(ctx, r.groupID,
		func(group provider.Group) bool { return group.ID != "" && shows(group.Rules) },
		func(ctx context.Context, group provider.Group) error {
			if group.ID == "" {
				return errLags
			}
			return write(ctx, group)
		})
}

func (r *run) removeRules(ctx context.Context, group provider.Group) error {
	return r.Cloud.Parts().SecurityGroups.RemoveRules(ctx, group, group.Rules)
}

func (r *run) closePort(ctx context.Context) (string, error) {
	var err error
	if r.Cloud.Parts().SecurityGroups != nil {
		err = r.editGroup(ctx, hasRules(0), r.removeRules)
	}
	if err = cmp.Or(err, r.removeGroup(ctx, r.groupID)); err != nil || r.Port == 0 {
		return r.groupID + " is gone", err
	}
	if r.awaitPort(ctx, func(dialErr error) bool { return dialErr != nil }) == nil {
		return "", fmt.Errorf("%s still answers, so another rule allows that port; choose one that is closed",
			r.endpoint())
	}
	return r.groupID + " is gone, and " + r.endpoint() + " no longer answers", context.Cause(ctx)
}

// removeGroup takes a security group off every interface first, since the VPC CNI may have copied it to more.
func (r *run) removeGroup(ctx context.Context, id string) error {
	groups := r.Cloud.Parts().SecurityGroups
	if groups == nil {
		return r.Cloud.DeleteGroup(ctx, id)
	}
	err := r.Cloud.Until(ctx, func(ctx context.Context) (bool, error) {
		users, err := groups.InterfacesIn(ctx, []string{id})
		for _, nic := range users {
			err = cmp.Or(err, groups.Detach(ctx, nic, id))
		}
		if err != nil || len(users) > 0 {
			return false, err
		}
		err = groups.DeleteGroup(ctx, id)
		if provider.KindOf(err) == provider.NotFound {
			return true, nil
		}
		return true, err
	})
	if err != nil {
		return fmt.Errorf("%s is left: %w", id, err)
	}
	return nil
}

func (r *run) endpoint() string { return net.JoinHostPort(r.address.IP, strconv.Itoa(int(r.Port))) }

// awaitPort connects until the result is as wanted, for as long as a change may take to reach the network. It returns
// the last result.
func (r *run) awaitPort(ctx context.Context, wanted func(dialErr error) bool) (dialErr error) {
	patient := r.Cloud
	patient.Timeout = 2 * r.Cloud.Lag
	dialErr = context.Cause(ctx)
	_ = patient.Until(ctx, func(ctx context.Context) (bool, error) { // dialErr says how it ended.
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		var connection net.Conn
		if connection, dialErr = r.Dial(ctx, "tcp", r.endpoint()); dialErr == nil {
			_ = connection.Close() // Nothing was sent.
		}
		return wanted(dialErr), nil
	})
	return dialErr
}

func (r *run) connect(ctx context.Context) (string, error) {
	switch err := r.awaitPort(ctx, func(dialErr error) bool { return dialErr == nil }); {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, syscall.ECONNREFUSED):
		return "", fmt.Errorf("traffic arrives at %s, but nothing on the node listens on that port", r.endpoint())
	case err != nil:
		return "", fmt.Errorf("check the node's firewall rules, and its subnet's route to the internet: %w", err)
	}
	return r.endpoint() + " answers", nil
}
