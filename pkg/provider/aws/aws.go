// Package aws provides Elastic IPs on EC2.
package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/vpccni"
)

type cloud struct {
	ec2               api
	getCallerIdentity getCallerIdentity
	region            string
	// branchInstances has the instance of each branch interface, and "" for an interface that is no branch.
	branchInstances *lru.Cache
}

// New returns the provider. It makes no call.
func New(ctx context.Context, cfg provider.Config) (provider.Provider, error) {
	sdk, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(cfg.Region),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(provider.CallTimeout)))
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	if sdk.Region == "" {
		if sdk.Region, err = cfg.DiscoverRegion(ctx); err != nil {
			return nil, err
		}
		// STS, which IRSA uses, needs the region as well.
		cfg.Region = sdk.Region
		return New(ctx, cfg)
	}
	return newCloud(sdk, cfg), nil
}

func newCloud(sdk aws.Config, cfg provider.Config) *cloud {
	// AllocateAddress has no client token, so a retry after a lost reply would allocate twice.
	sdk.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	sdk.RetryMaxAttempts = 0
	sdk.Credentials = explainedCredentials{sdk.Credentials}
	ec2Client := ec2.NewFromConfig(sdk, func(o *ec2.Options) {
		o.HTTPClient = wrapped(plainBodies{o.HTTPClient}, cfg.WrapTransport)
		o.BaseEndpoint = cmp.Or(optional(cfg.Endpoint), o.BaseEndpoint)
	})
	stsClient := sts.NewFromConfig(sdk, func(o *sts.Options) {
		o.HTTPClient = wrapped(plainBodies{o.HTTPClient}, cfg.WrapTransport)
		o.BaseEndpoint = cmp.Or(optional(cfg.Endpoint), o.BaseEndpoint)
	})
	return &cloud{
		ec2: apiOf(ec2Client), getCallerIdentity: stsClient.GetCallerIdentity, region: sdk.Region,
		branchInstances: lru.New(rememberedBranches),
	}
}

// Identity needs no permission.
func (c *cloud) Identity(ctx context.Context) (provider.Identity, error) {
	reply, err := c.getCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return provider.Identity{Region: c.region}, classify("GetCallerIdentity", err)
	}
	return provider.Identity{Account: aws.ToString(reply.Account), Region: c.region}, nil
}

func (c *cloud) Capabilities() provider.Capabilities {
	return provider.Capabilities{
		Region: c.region, Limits: limits, MovesInOneCall: true,
		RecoveryField: "spec.aws.address",
	}
}

func (c *cloud) Parts() provider.Parts {
	return provider.Parts{Locations: c, PodNetwork: vpccni.Plugin{}, SecurityGroups: securityGroups{c}}
}

var providerIDPattern = regexp.MustCompile(`^(?:aws://.*/)?(i-[0-9a-f]+)$`)

func (*cloud) InstanceID(node *corev1.Node) (string, error) {
	if node.Labels["eks.amazonaws.com/compute-type"] == "auto" {
		return "", errors.New("EKS Auto Mode denies AssociateAddress on its nodes")
	}
	if node.Spec.ProviderID == "" {
		return "", nil
	}
	match := providerIDPattern.FindStringSubmatch(node.Spec.ProviderID)
	if match == nil {
		return "", fmt.Errorf("providerID %q is not an EC2 instance", node.Spec.ProviderID)
	}
	return match[1], nil
}

func (*cloud) Validate(spec v1alpha1.AddressSpec) error {
	for key := range spec.Tags {
		if strings.HasPrefix(strings.ToLower(key), "aws:") {
			return errors.New("tag keys that start with aws: are reserved")
		}
	}
	return provider.OnlyOptionsFor("aws", spec.CloudOptions)
}

func (*cloud) Outdated(provider.Address, v1alpha1.CloudOptions) bool { return false }

func (*cloud) Configure(
	_ context.Context, address provider.Address, _ v1alpha1.CloudOptions,
) (provider.Address, error) {
	return address, nil
}

var (
	readLimit  = provider.Limit{Burst: 100, PerSecond: 20}
	writeLimit = provider.Limit{Burst: 50, PerSecond: 5}
	limits     = map[provider.Operation]provider.Limit{
		provider.OpRead:         readLimit,
		provider.OpInstances:    readLimit,
		provider.OpAllocate:     writeLimit,
		provider.OpAssociate:    writeLimit,
		provider.OpDisassociate: writeLimit,
		provider.OpRelease:      writeLimit,
		provider.OpConfigure:    writeLimit,
		provider.OpTag:          {Burst: 100, PerSecond: 10},
		provider.OpGroups:       {Burst: 50, PerSecond: 10}, // It shares DescribeNetworkInterfaces with OpInstances.
		provider.OpEditGroup:    writeLimit,
		provider.OpAttach:       {Burst: 100, PerSecond: 5},
	}
)

func optional[T ~string](value T) *string {
	if value == "" {
		return nil
	}
	return new(string(value))
}
