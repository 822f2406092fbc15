// Package aws provides Elastic IPs on EC2.
package aws

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/logging"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

type cloud struct {
	ec2    api
	region string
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
	return newCloud(sdk, cfg.Endpoint), nil
}

func newCloud(sdk aws.Config, endpoint string) *cloud {
	client := ec2.NewFromConfig(sdk, func(o *ec2.Options) {
		// AllocateAddress has no client token, so a retry after a lost reply would allocate twice.
		o.Retryer = aws.NopRetryer{}
		o.RetryMaxAttempts = 0
		o.Credentials = deniedOnFailure{o.Credentials}
		o.HTTPClient = plainBodies{o.HTTPClient}
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
	})
	return &cloud{ec2: apiOf(client), region: sdk.Region}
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

func (*cloud) Limits() map[provider.Operation]provider.Limit {
	read, write := provider.Limit{Burst: 100, PerSecond: 20}, provider.Limit{Burst: 50, PerSecond: 5}
	return map[provider.Operation]provider.Limit{
		provider.OpRead:         read,
		provider.OpInstances:    read,
		provider.OpAllocate:     write,
		provider.OpAssociate:    write,
		provider.OpDisassociate: write,
		provider.OpRelease:      write,
		provider.OpConfigure:    write,
		provider.OpTag:          {Burst: 100, PerSecond: 10},
	}
}

func optional[T ~string](value T) *string {
	if value == "" {
		return nil
	}
	return new(string(value))
}
