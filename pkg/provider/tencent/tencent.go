// Package tencent provides anycast and ordinary elastic IPs on Tencent Cloud.
package tencent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

type cloud struct {
	*client
	// legacyAccount is nil until the account's type has been read.
	legacyAccount atomic.Pointer[bool]
	createdPairs  *cache.LRUExpireCache
	// removedAttempts has the ids of the addresses whose names no longer count as an attempt tag.
	removedAttempts sync.Map
	// verifyAgainAt is when to try DescribeInstances again after it was refused, or nil.
	verifyAgainAt atomic.Pointer[time.Time]
}

// New returns the provider. It makes no call.
func New(ctx context.Context, cfg provider.Config) (provider.Provider, error) {
	region := cmp.Or(cfg.Region, os.Getenv("TENCENTCLOUD_REGION"), os.Getenv("TKE_REGION"))
	if region == "" {
		label, err := cfg.DiscoverRegion(ctx)
		if err != nil {
			return nil, err
		}
		region, err = regionOfLabel(label)
		if err != nil {
			return nil, err
		}
	}
	client, err := newClient(region, cfg.Endpoint)
	if err != nil {
		return nil, err
	}
	if cfg.WrapTransport != nil {
		client.sdk.WithHttpTransport(cfg.WrapTransport(http.DefaultTransport))
	}
	return &cloud{client: client, createdPairs: cache.NewLRUExpireCache(maxCreatedPairs)}, nil
}

// Identity needs no permission.
func (c *cloud) Identity(ctx context.Context) (provider.Identity, error) {
	reply, err := call[callerIdentity](ctx, c.client, getCallerIdentity{})
	return provider.Identity{Account: reply.AccountID, Region: c.region}, err
}

func (c *cloud) Capabilities() provider.Capabilities {
	return provider.Capabilities{Region: c.region, Limits: limits, WidensZeroRanges: true}
}

func (c *cloud) Parts() provider.Parts { return provider.Parts{SecurityGroups: c} }

// TKE labels nodes with a region's short name, which the API does not take.
var shortRegions = map[string]string{
	"gz": "ap-guangzhou", "sh": "ap-shanghai", "bj": "ap-beijing", "nj": "ap-nanjing", "cd": "ap-chengdu",
	"cq": "ap-chongqing", "hk": "ap-hongkong", "sg": "ap-singapore", "jp": "ap-tokyo", "kr": "ap-seoul",
	"th": "ap-bangkok", "jkt": "ap-jakarta", "de": "eu-frankfurt", "usw": "na-siliconvalley",
	"use": "na-ashburn", "sao": "sa-saopaulo",
}

func regionOfLabel(label string) (string, error) {
	if strings.Contains(label, "-") {
		return label, nil
	}
	if region, ok := shortRegions[label]; ok {
		return region, nil
	}
	return "", fmt.Errorf("the nodes' region label %q is not a known region: set --region", label)
}

var (
	providerIDPattern = regexp.MustCompile(`^(?:qcloud|tencentcloud)://(?:.*/)?([^/]*)$`)
	instanceIDPattern = regexp.MustCompile(`^ins-[0-9a-z]+$`)
	addressIDPattern  = regexp.MustCompile(`^eip-[0-9a-z]{8}$`)
)

func (*cloud) InstanceID(node *corev1.Node) (string, error) {
	if node.Labels[corev1.LabelInstanceTypeStable] == "eklet" {
		return "", errors.New("a super node is not a CVM instance")
	}
	match := providerIDPattern.FindStringSubmatch(node.Spec.ProviderID)
	label := node.Labels["cloud.tencent.com/node-instance-id"]
	switch {
	case match != nil && instanceIDPattern.MatchString(match[1]):
		return match[1], nil
	case (match != nil || node.Spec.ProviderID == "") && instanceIDPattern.MatchString(label):
		return label, nil
	case node.Spec.ProviderID == "" && label == "":
		return "", nil
	}
	return "", fmt.Errorf("%q is not a CVM instance", cmp.Or(node.Spec.ProviderID, label))
}

// tagCharacters may stand anywhere in a tag. A space may only stand between two of them.
const tagCharacters = `-\p{L}\p{N}+=._:/@()\[\],;><`

var (
	tagTextPattern     = regexp.MustCompile(fmt.Sprintf(`^[%[1]s]([%[1]s ]*[%[1]s])?$`, tagCharacters))
	reservedKeyPattern = regexp.MustCompile(`^(qcs:|project|项目|qcloud|tencent)`)
)

func (*cloud) Validate(spec v1alpha1.AddressSpec) error {
	for _, key := range slices.Sorted(maps.Keys(spec.Tags)) {
		if prefix := reservedKeyPattern.FindString(key); prefix != "" {
			return fmt.Errorf("tag %q: Tencent Cloud reserves keys that start with %s", key, prefix)
		}
		if !tagTextPattern.MatchString(key) || !tagTextPattern.MatchString(spec.Tags[key]) {
			return fmt.Errorf("tag %q: Tencent Cloud takes no empty value, "+
				"and only letters, digits, inner spaces and +-=._:/@()[],;><", key)
		}
	}
	return provider.OnlyOptionsFor("tencent", spec.CloudOptions)
}

func (*cloud) Outdated(address provider.Address, options v1alpha1.CloudOptions) bool {
	wanted := optionsOf(options).BandwidthMbps
	// Legacy accounts report no bandwidth: theirs is set on the instance.
	return wanted != 0 && address.BandwidthMbps != 0 && wanted != address.BandwidthMbps
}

var limits = func() map[provider.Operation]provider.Limit {
	limits := provider.Limit{Burst: 10, PerSecond: 10}.Everywhere()
	// Both kinds of read call DescribeAddresses, and share its 20 a second.
	limits[provider.OpRead] = provider.Limit{Burst: 12, PerSecond: 12}
	limits[provider.OpInstances] = provider.Limit{Burst: 8, PerSecond: 8}
	return limits
}()

func optionsOf(options v1alpha1.CloudOptions) v1alpha1.TencentOptions {
	return ptr.Deref(options.Tencent, v1alpha1.TencentOptions{})
}
