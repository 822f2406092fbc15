package aws

import (
	"cmp"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
)

var (
	providerIDZonePattern = regexp.MustCompile(`^aws:///([^/]+)/`)
	// zoneSuffixPattern matches what follows the region in a zone's name: a letter for an ordinary zone, "-lax-1a"
	// for a Local Zone, and "-wl1-bos-wlz-1" for a Wavelength Zone. The border group is the name less a last letter.
	zoneSuffixPattern = regexp.MustCompile(`^(?:[a-z]|((?:-[a-z0-9]+)+-[0-9]+)[a-z]?)$`)
)

// NodeLocation returns the network border group of the node's zone.
func (c *cloud) NodeLocation(node *corev1.Node) string {
	if group := c.borderGroupOf(node.Labels[corev1.LabelTopologyZone]); group != "" {
		return group
	}
	if match := providerIDZonePattern.FindStringSubmatch(node.Spec.ProviderID); match != nil {
		return c.borderGroupOf(match[1])
	}
	return ""
}

// borderGroupOf returns "" for a name that is not of a zone in this region.
func (c *cloud) borderGroupOf(zone string) string {
	suffix, inRegion := strings.CutPrefix(zone, c.region)
	match := zoneSuffixPattern.FindStringSubmatch(suffix)
	if !inRegion || match == nil {
		return ""
	}
	return c.region + match[1]
}

func (*cloud) RequestedLocation(options v1alpha1.CloudOptions) string {
	return string(optionsOf(options).NetworkBorderGroup)
}

// borderGroupFor returns what to send with an allocation. EC2's default is the region, so that is left out.
func (c *cloud) borderGroupFor(options v1alpha1.CloudOptions, location string) string {
	if location == c.region {
		location = ""
	}
	return cmp.Or(c.RequestedLocation(options), location)
}
