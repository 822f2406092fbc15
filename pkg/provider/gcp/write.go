package gcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/gcplabels"
	"externalip.dev/operator/pkg/provider"
)

// start makes a call, and follows its operation from then on. The repeat of a call that went unanswered has the same
// request id, so that at most one of the two has an effect.
func (c *cloud) start(
	ctx context.Context, o operation, call func(ctx context.Context, requestID string) (*compute.Operation, error),
) (*compute.Operation, error) {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	tracked := c.operations
	if o.ruleName != "" {
		tracked = c.ruleOperations
	}
	fresh := requestID(o.write, addressNumber(o.addressID), rand.Text())
	o.requestID = cmp.Or(o.requestID, tracked.unanswered(o), fresh)
	shown, err := call(ctx, o.requestID)
	err = classify(o.action, err)
	if err == nil || provider.KindOf(err) == provider.OutcomeUnknown {
		tracked.begin(o, shown)
	}
	return shown, err
}

// Allocate derives the name and the request id from the token, and either makes a repeat harmless.
func (c *cloud) Allocate(ctx context.Context, request provider.Allocation) (provider.Address, error) {
	token := cmp.Or(request.Token, strings.ToLower(rand.Text()))
	body := &compute.Address{Name: "externalip-" + token, Description: gcplabels.Description(request.Tags)}
	body.Labels = gcplabels.Labels(request.Tags, body.Description)
	if options := request.Options.GCP; options != nil {
		body.NetworkTier, body.IpCollection = string(options.NetworkTier), options.IPCollection
	}
	if prefix := body.IpCollection; prefix != "" && !strings.Contains(prefix, "/") {
		body.IpCollection = fmt.Sprintf("projects/%s/regions/%s/publicDelegatedPrefixes/%s",
			c.project, c.region, prefix)
	}

	shown, err := c.start(ctx, operation{write: reserve, requestID: requestID(reserve, 0, token)},
		func(ctx context.Context, id string) (*compute.Operation, error) {
			return c.api.insertAddress(ctx, id, body)
		})
	if err == nil && alreadyExists(failureOf(reserve.action, shown)) {
		err = failureOf(reserve.action, shown)
	}
	var number uint64
	switch {
	case alreadyExists(err):
		earlier, readErr := c.readAddress(ctx, body.Name)
		if provider.KindOf(readErr) == provider.NotFound { // It has been deleted since.
			return provider.Address{}, withKind(err, provider.TokenSpent)
		} else if readErr != nil {
			return provider.Address{}, unknownOutcome("an earlier call has made the address, which cannot be read yet")
		}
		number = earlier.Id
	case provider.KindOf(err) == provider.NotFound: // It is the prefix that does not exist.
		return provider.Address{}, withKind(err, provider.Rejected)
	case err != nil:
		return provider.Address{}, err
	case shown.TargetId == 0 && failureOf(reserve.action, shown) != nil:
		return provider.Address{}, withKind(failureOf(reserve.action, shown), provider.TokenSpent)
	case shown.TargetId == 0:
		return provider.Address{}, unknownOutcome("the reply names no address")
	default:
		number = shown.TargetId
	}
	c.names.Store(addressID(number), body.Name)
	// Only what the description holds is sure to show.
	tags := gcplabels.Tags(nil, body.Description)
	return provider.Address{ID: addressID(number), Name: body.Name, Tags: tags, Busy: true}, nil
}

func unknownOutcome(message string) error {
	return &provider.Error{Kind: provider.OutcomeUnknown, Action: reserve.action, Message: message}
}

func (c *cloud) readAddress(ctx context.Context, name string) (*compute.Address, error) {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	address, err := c.api.getAddress(ctx, name)
	return address, classify("addresses.get", err)
}

// reread comes before a write that goes by name, which may belong to another address by now.
func (c *cloud) reread(ctx context.Context, address provider.Address) (*compute.Address, error) {
	current, err := c.readAddress(ctx, address.Name)
	switch {
	case provider.KindOf(err) == provider.OutcomeUnknown:
		return nil, withKind(err, provider.Busy) // The write has not gone out.
	case err != nil:
		return nil, err
	case addressID(current.Id) != address.ID:
		return nil, &provider.Error{Kind: provider.NotFound, Action: "addresses.get",
			Message: address.Name + " is now the name of another address"}
	}
	return current, nil
}

// Release checks once more that the address is free, since the cloud would delete one that is in use.
func (c *cloud) Release(ctx context.Context, address provider.Address) error {
	// An earlier leader may be binding it in a zone that could not be searched.
	if err := c.searchZones(ctx, func(string) bool { return true }); err != nil {
		return withKind(err, provider.Busy)
	}
	binding := slices.ContainsFunc(c.operations.running(), func(o operation) bool {
		return o.write == bind && o.addressID == address.ID
	})
	current, err := c.reread(ctx, address)
	if err != nil {
		return err
	}
	if current.Status == "IN_USE" || binding {
		return &provider.Error{Kind: provider.Busy, Action: release.action, Message: address.Name + " is in use"}
	}
	_, err = c.start(ctx, operation{write: release, addressID: address.ID},
		func(ctx context.Context, id string) (*compute.Operation, error) {
			return c.api.deleteAddress(ctx, id, address.Name)
		})
	return err
}

// Tag writes all labels back, on condition that nobody has changed one since they were read.
func (c *cloud) Tag(ctx context.Context, address provider.Address, change provider.TagChange) error {
	if change.Empty() {
		return nil
	}
	current, err := c.reread(ctx, address)
	if err != nil {
		return err
	}
	// With the fingerprint of this read, the write lands only while the address has the owner that it was meant for.
	tags := gcplabels.Tags(current.Labels, current.Description)
	if tags[v1alpha1.TagCluster] != address.Tags[v1alpha1.TagCluster] {
		return &provider.Error{Kind: provider.Busy, Action: label.action,
			Message: "the owner of " + address.Name + " has changed since it was read"}
	}
	body := &compute.RegionSetLabelsRequest{
		Labels: gcplabels.Labels(change.Apply(tags), current.Description), LabelFingerprint: current.LabelFingerprint,
		ForceSendFields: []string{"Labels"},
	}
	// The fingerprint makes a repeat harmless. Under an earlier call's request id, other labels would be ignored.
	o := operation{write: label, addressID: address.ID, requestID: requestID(label, current.Id, rand.Text())}
	_, err = c.start(ctx, o, func(ctx context.Context, id string) (*compute.Operation, error) {
		return c.api.setLabels(ctx, id, address.Name, body)
	})
	return err
}

func (c *cloud) Associate(ctx context.Context, binding provider.Binding) (provider.Address, error) {
	address, to := binding.Address, binding.Target
	config := &compute.AccessConfig{
		Name: configName(address.ID, binding.ReplacedTier), NatIP: address.IP, NetworkTier: address.Tier,
		SetPublicPtr: binding.AccessConfig.ReverseDNS != "", PublicPtrDomainName: binding.AccessConfig.ReverseDNS,
		SecurityPolicy: binding.AccessConfig.SecurityPolicy,
	}
	o := operation{write: bind, addressID: address.ID, instanceID: to.InstanceID}
	if err := c.addAccessConfig(ctx, o, to.InterfaceID, config); err != nil {
		return address, err
	}
	address.Association, address.Busy = provider.Association{InstanceID: to.InstanceID}, true
	return address, nil
}

func (c *cloud) Disassociate(ctx context.Context, address provider.Address) (provider.Address, error) {
	at := address.Association
	switch {
	case at.InstanceID == "":
		return address, &provider.Error{Kind: provider.Rejected, Action: unbind.action,
			Message: address.Name + " is not on an instance"}
	case at.InterfaceID == "":
		return address, &provider.Error{Kind: provider.Busy, Action: unbind.action,
			Message: "instance " + at.InstanceID + " does not show " + address.IP}
	}
	o := operation{write: unbind, addressID: address.ID, instanceID: at.InstanceID}
	if err := c.deleteAccessConfig(ctx, o, at.InterfaceID, at.ID); err != nil {
		return address, err
	}
	address.Busy = true
	return address, nil
}
