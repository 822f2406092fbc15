package gcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"path"
	"regexp"
	"strings"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// An access config is the external IP of an interface. The name of ours says what it has replaced, so that this
// outlasts the ExternalIP that bound it. A removal goes by name alone, so no two IPs get the same name: then one that
// lands late cannot remove a later IP.
var configPattern = regexp.MustCompile(`^externalip-address-[0-9]+-replaces-([a-z]+)$`)

const replacesNothing = "nothing"

func configName(addressID, replacedTier string) string {
	return "externalip-" + addressID + "-replaces-" + cmp.Or(strings.ToLower(replacedTier), replacesNothing)
}

// replacedTier returns "" for a private node. One whose external IP somebody else has added is taken to need one.
func replacedTier(config *compute.AccessConfig) string {
	switch match := configPattern.FindStringSubmatch(config.Name); {
	case match == nil:
		return cmp.Or(config.NetworkTier, string(v1alpha1.GCPPremium))
	case match[1] == replacesNothing:
		return ""
	default:
		return strings.ToUpper(match[1])
	}
}

func (c *cloud) RemoveEphemeralIP(ctx context.Context, instanceID string, from provider.Interface) error {
	o := operation{write: removeEphemeral, instanceID: instanceID}
	return c.deleteAccessConfig(ctx, o, from.ID, from.Public.Name)
}

func (c *cloud) AddEphemeralIP(
	ctx context.Context, instanceID string, to provider.Interface, like provider.PublicIP,
) error {
	o := operation{write: addEphemeral, instanceID: instanceID}
	name := "external-nat-" + strings.ToLower(rand.Text()[:6])
	return c.addAccessConfig(ctx, o, to.ID,
		&compute.AccessConfig{Name: name, NetworkTier: like.EphemeralTier, SecurityPolicy: like.SecurityPolicy})
}

// addAccessConfig leaves out a setting that the cloud has refused, in the reply or in the last operation, since the
// node would otherwise stay without its IP.
func (c *cloud) addAccessConfig(ctx context.Context, o operation, nicID string, config *compute.AccessConfig) error {
	config.Type = "ONE_TO_ONE_NAT"
	dropRefused(config, c.operations.progressOf(o.subject()).Err)
	for {
		_, err := c.start(ctx, o, func(ctx context.Context, id string) (*compute.Operation, error) {
			return c.api.addAccessConfig(ctx, id, o.instanceID, path.Base(nicID), config)
		})
		if !dropRefused(config, err) {
			return err
		}
	}
}

var (
	aboutReverseDNS     = regexp.MustCompile(`(?i)\bptr\b|publicptr|domain`)
	aboutSecurityPolicy = regexp.MustCompile(`(?i)security ?polic`)
)

// dropRefused removes the setting that an error is about, and reports whether there was one.
func dropRefused(config *compute.AccessConfig, err error) bool {
	switch kind := provider.KindOf(err); {
	case kind != provider.Rejected && kind != provider.Denied && kind != provider.InstanceNotFound:
		return false
	case config.SetPublicPtr && aboutReverseDNS.MatchString(err.Error()):
		config.SetPublicPtr, config.PublicPtrDomainName = false, ""
	case config.SecurityPolicy != "" && aboutSecurityPolicy.MatchString(err.Error()):
		config.SecurityPolicy = ""
	default:
		return false
	}
	return true
}

// deleteAccessConfig needs the name that a read has shown: with another, the call succeeds and removes nothing.
func (c *cloud) deleteAccessConfig(ctx context.Context, o operation, nicID, name string) error {
	_, err := c.start(ctx, o, func(ctx context.Context, id string) (*compute.Operation, error) {
		return c.api.deleteAccessConfig(ctx, id, o.instanceID, path.Base(nicID), name)
	})
	return err
}
