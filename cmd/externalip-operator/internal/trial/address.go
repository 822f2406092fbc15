package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/direct"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// plainTag is one that a user could write, on every cloud.
const plainTag = "externalip-trial"

// prepare stops at a missing permission before anything has changed. A role that may remove a node's IP and may not
// add one would otherwise leave that node with none.
func (r *run) prepare(ctx context.Context) (string, error) {
	request := provider.CheckRequest{ClusterID: r.ClusterID, InstanceIDs: []string{r.From.InstanceID, r.To.InstanceID}}
	findings := r.Cloud.Check(ctx, request)
	if r.Firewalls {
		findings = append(findings, r.Cloud.Parts().Firewalls().CheckFirewalls(ctx, request)...)
	}
	var failures error
	for _, finding := range findings {
		switch finding.Verdict {
		case provider.Failed:
			failures = errors.Join(failures, fmt.Errorf("%s: %s", finding.Subject, finding.Detail))
		case provider.Warning:
			r.notes = append(r.notes, finding.Subject+": "+finding.Detail)
		}
	}
	if failures != nil {
		return "", failures
	}
	instances, err := r.readNodes(ctx, nil)
	r.address.Tags = map[string]string{
		v1alpha1.TagCluster: r.ClusterID, v1alpha1.TagName: ownership.TrialName,
		v1alpha1.TagOrigin: string(v1alpha1.OriginAllocated),
	}
	if record := recordEphemeralIPs(instances, r.Options.DeviceIndex()); record != "" {
		r.address.Tags[v1alpha1.TagEphemeralIPs] = record
	}
	return r.From.InstanceID + " and " + r.To.InstanceID + " have no address", err
}

func (r *run) allocate(ctx context.Context) (string, error) {
	request := provider.Allocation{Token: r.Token, Tags: r.address.Tags, Options: r.Options, Location: r.From.Location}
	err := r.Cloud.Retry(ctx, func(ctx context.Context) error {
		allocated, err := r.Cloud.Allocate(ctx, request)
		if err == nil || provider.KindOf(err) == provider.OutcomeUnknown {
			r.address.ID, r.wroteAt = allocated.ID, time.Now()
		}
		return finalIfUnanswered(err)
	})
	if err != nil {
		return "", err
	}
	reads := 0
	err = r.change(ctx, func(address provider.Address) bool {
		reads++
		return address.IP != "" && hasTags(address, request.Tags)
	}, func(context.Context, provider.Address) error { return nil })
	if err != nil {
		return "", err
	}
	r.wroteAt = time.Time{}
	r.observe(reads == 1, "a new address shows whole as soon as it is delivered",
		"reads lag behind a new address or its tags")
	return r.address.IP + " is " + r.address.ID, nil
}

// finalIfUnanswered keeps a call from being repeated that could make a second address or group.
func finalIfUnanswered(err error) error {
	if provider.KindOf(err) == provider.OutcomeUnknown {
		return errors.New(err.Error())
	}
	return err
}

// change is direct.Cloud.Change for the trial's address.
func (r *run) change(
	ctx context.Context, shows func(provider.Address) bool, write func(context.Context, provider.Address) error,
) error {
	address, err := r.Cloud.Change(ctx, r.address.ID, shows, write)
	if address.ID != "" {
		r.address = address
	}
	return err
}

func hasTags(address provider.Address, tags map[string]string) bool {
	return maps.Equal(provider.TagChange{Set: tags}.Apply(address.Tags), address.Tags)
}

func (r *run) editTags(ctx context.Context, change provider.TagChange) error {
	wanted := change.Apply(r.address.Tags)
	return r.change(ctx,
		func(a provider.Address) bool { return hasTags(a, wanted) && maps.Equal(change.Apply(a.Tags), a.Tags) },
		func(ctx context.Context, a provider.Address) error { return r.Cloud.Tag(ctx, a, change) })
}

func (r *run) tag(ctx context.Context) (string, error) {
	return "it has " + plainTag + "=yes", r.editTags(ctx, provider.TagChange{Set: map[string]string{plainTag: "yes"}})
}

func (r *run) mark(ctx context.Context) (string, error) {
	const delay = 24 * time.Hour
	mark := ownership.NewMark(time.Now(), delay)
	return "its tags say when it is due", r.editTags(ctx, provider.TagChange{Set: mark.Tags()})
}

func (r *run) takeBack(ctx context.Context) (string, error) {
	return "the mark is gone", r.editTags(ctx, provider.TagChange{Remove: ownership.MarkKeys(r.address.Tags)})
}

// bind takes the address to a node from wherever it is.
func (r *run) bind(ctx context.Context, node Node) (string, error) {
	if r.address.Bound() && !r.Cloud.Capabilities().MovesInOneCall {
		// The first node gets an ephemeral IP back before the second gives up its own.
		if _, err := r.unbind(ctx); err != nil {
			return "", err
		}
	}
	instance, err := r.readVacant(ctx, node)
	if err != nil {
		return "", err
	}
	binding := provider.Binding{Move: r.address.Bound(), OrdinaryIP: instance.OrdinaryIP}
	if binding.Target, err = r.Cloud.TargetOn(instance, r.Options); err != nil {
		return "", err
	}
	public := instance.InterfaceAt(r.Options.DeviceIndex()).Public
	binding.ReplacedTier, binding.AccessConfig.SecurityPolicy = public.EphemeralTier, public.SecurityPolicy
	if binding.ReplacedTier != "" {
		if err := r.removeEphemeralIP(ctx, node.InstanceID); err != nil {
			return "", err
		}
	}
	return r.address.IP + " is on " + node.InstanceID, r.associate(ctx, binding)
}

// bindToSecondaryIP moves the address within its node.
func (r *run) bindToSecondaryIP(ctx context.Context) (string, error) {
	instance, err := r.readVacant(ctx, r.From, r.address)
	if err != nil {
		return "", err
	}
	target, err := r.secondaryTarget(instance)
	if err != nil {
		return "", err
	}
	return r.address.IP + " is on " + target.InterfaceID, r.associate(ctx, provider.Binding{Target: target, Move: true})
}

func (r *run) associate(ctx context.Context, binding provider.Binding) error {
	return r.change(ctx,
		func(a provider.Address) bool { return isOn(a, binding.Target) },
		func(ctx context.Context, a provider.Address) error {
			binding.Address = a
			_, err := r.Cloud.Associate(ctx, binding)
			return err
		})
}

// isOn goes by the interface where the cloud binds to one, since the write has not named the instance.
func isOn(address provider.Address, target provider.Target) bool {
	if target.InterfaceID != "" {
		at := address.Association
		return at.InterfaceID == target.InterfaceID && at.PrivateIP == target.PrivateIP
	}
	return address.Association.InstanceID == target.InstanceID
}

func (r *run) unbind(ctx context.Context) (string, error) {
	left := r.address.Association
	err := r.change(ctx,
		func(a provider.Address) bool { return a.ID != "" && !a.Bound() },
		func(ctx context.Context, a provider.Address) error {
			_, err := r.Cloud.Disassociate(ctx, a)
			return err
		})
	if err != nil || left.ReplacedTier == "" {
		return r.address.IP + " is on no node", err
	}
	like := provider.PublicIP{EphemeralTier: left.ReplacedTier, SecurityPolicy: left.AccessConfig.SecurityPolicy}
	added, err := r.restoreEphemeralIP(ctx, ephemeralIP{left.InstanceID, left.DeviceIndex, like})
	if err == nil && left.InstanceID == r.From.InstanceID {
		r.observe(added, "a node has no external IP once an address leaves it",
			"the cloud gives a node a new ephemeral IP once an address leaves it")
	}
	return r.address.IP + " is on no node, and " + left.InstanceID + " has an ephemeral IP again", err
}

func (r *run) release(ctx context.Context) (string, error) {
	return r.address.IP + " is gone", r.change(ctx, direct.Gone, r.Cloud.Release)
}
