// Package gcp provides static external addresses on Google Cloud.
package gcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"cloud.google.com/go/auth/credentials"
	"google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"
	googlehttp "google.golang.org/api/transport/http"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/gcplabels"
	"externalip.dev/operator/pkg/provider"
)

type cloud struct {
	api             api
	project, region string
	// Firewalls have operations of their own, since the permission to follow those is optional.
	operations, ruleOperations *operations
	// names has the names of addresses by their ids, which the API cannot look up. Each listing renews it.
	names sync.Map
	// unsearched has the zones that were down when the operations of an earlier leader were looked for.
	unsearched sync.Map
	// onlyListsOperations means that the role may not get an operation by its name.
	onlyListsOperations atomic.Bool
}

// New returns the provider. It makes no call to Compute Engine.
func New(ctx context.Context, cfg provider.Config) (_ provider.Provider, err error) {
	c := &cloud{project: cfg.Project, region: cfg.Region, operations: newOperations(), ruleOperations: newOperations()}
	if c.region == "" {
		if c.region, err = cfg.DiscoverRegion(ctx); err != nil {
			return nil, err
		}
	}
	if c.project == "" {
		if c.project, err = discoverProject(ctx, cfg); err != nil {
			return nil, fmt.Errorf("cannot tell the project, so set --gcp-project: %w", err)
		}
	}
	c.api, err = connect(context.WithoutCancel(ctx), cfg, c.project, c.region)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func connect(ctx context.Context, cfg provider.Config, project, region string) (api, error) {
	// A service account's key signs its own tokens, as in Google's newer clients.
	found, err := credentials.DetectDefault(&credentials.DetectOptions{
		Scopes: []string{compute.CloudPlatformScope}, UseSelfSignedJWT: true,
	})
	if err != nil {
		return api{}, fmt.Errorf("set up Workload Identity or GOOGLE_APPLICATION_CREDENTIALS: %w", err)
	}
	client, _, err := googlehttp.NewClient(ctx, option.WithAuthCredentials(found), option.WithTelemetryDisabled())
	if err != nil {
		return api{}, err
	}
	if cfg.WrapTransport != nil {
		client.Transport = cfg.WrapTransport(client.Transport)
	}
	optionsFor := func(path string) []option.ClientOption {
		options := []option.ClientOption{option.WithHTTPClient(client)}
		if cfg.Endpoint != "" {
			options = append(options, option.WithEndpoint(strings.TrimSuffix(cfg.Endpoint, "/")+path))
		}
		return options
	}
	service, computeErr := compute.NewService(ctx, optionsFor("/compute/v1/")...)
	manager, managerErr := cloudresourcemanager.NewService(ctx, optionsFor("/")...)
	if err := errors.Join(computeErr, managerErr); err != nil {
		return api{}, err
	}
	return newAPI(service, manager.Projects, project, region), nil
}

const namePattern = `[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?`

var providerIDPattern = regexp.MustCompile(`^gce://([-a-z0-9.:]+)/` + namePattern + `/(` + namePattern + `)$`)

func discoverProject(ctx context.Context, cfg provider.Config) (string, error) {
	if cfg.ProviderIDs == nil {
		return "", errors.New("there are no nodes to ask")
	}
	ids, err := cfg.ProviderIDs(ctx)
	if err != nil {
		return "", err
	}
	projects := sets.New[string]()
	for _, id := range ids {
		if match := providerIDPattern.FindStringSubmatch(id); match != nil {
			projects.Insert(match[1])
		}
	}
	if projects.Len() != 1 {
		return "", fmt.Errorf("the nodes' provider ids name the projects %q", sets.List(projects))
	}
	return sets.List(projects)[0], nil
}

// Identity makes no call, since every request names the project.
func (c *cloud) Identity(context.Context) (provider.Identity, error) {
	return provider.Identity{Account: c.project, Region: c.region}, nil
}

func (c *cloud) Capabilities() provider.Capabilities {
	return provider.Capabilities{Region: c.region, Limits: limits, TagsAreLabels: true}
}

func (c *cloud) Parts() provider.Parts {
	return provider.Parts{Tracker: c, EphemeralIPs: c, VPCRules: c}
}

// autopilotPrefix starts the name of every node that GKE Autopilot runs.
const autopilotPrefix = "gk3-"

// InstanceID returns PROJECT/ZONE/NAME, so that a wrong --gcp-project cannot lead to another instance of that name.
func (*cloud) InstanceID(node *corev1.Node) (string, error) {
	switch match := providerIDPattern.FindStringSubmatch(node.Spec.ProviderID); {
	case node.Spec.ProviderID == "":
		return "", nil
	case match == nil:
		return "", fmt.Errorf("%q is not a Compute Engine instance", node.Spec.ProviderID)
	case strings.HasPrefix(match[2], autopilotPrefix):
		return "", errors.New("GKE Autopilot manages it, and Compute Engine's API cannot reach such a node")
	}
	return strings.TrimPrefix(node.Spec.ProviderID, "gce://"), nil
}

// reaches reports whether an instance is in the project and region whose addresses these are.
func (c *cloud) reaches(instanceID string) bool {
	return strings.HasPrefix(instanceID, c.project+"/"+c.region+"-")
}

func zoneAndName(instanceID string) (zone, name string) {
	_, inProject, _ := strings.Cut(instanceID, "/")
	zone, name, _ = strings.Cut(inProject, "/")
	return zone, name
}

func (*cloud) Validate(spec v1alpha1.AddressSpec) error {
	for _, key := range slices.Sorted(maps.Keys(spec.Tags)) {
		if err := gcplabels.Validate(key, spec.Tags[key]); err != nil {
			return err
		}
	}
	return provider.OnlyOptionsFor("gcp", spec.CloudOptions)
}

func (*cloud) TargetOn(instance provider.Instance, options v1alpha1.CloudOptions) (provider.Target, error) {
	target, exists := instance.TargetAt(options.DeviceIndex())
	if !exists {
		return target, &provider.Error{Kind: provider.Rejected, Action: bind.action,
			Message: fmt.Sprintf("instance %s has no interface nic%d", instance.ID, options.DeviceIndex())}
	}
	return target, nil
}

// Outdated is always false, since nothing about an address but its labels can be changed.
func (*cloud) Outdated(provider.Address, v1alpha1.CloudOptions) bool { return false }

func (*cloud) Configure(
	_ context.Context, address provider.Address, _ v1alpha1.CloudOptions,
) (provider.Address, error) {
	return address, nil
}

// limits share out 20 writes and 20 lists a second. The cloud counts by the minute, which allows for large bursts. One
// of our reads is a list for the region and one for each zone.
var limits = func() map[provider.Operation]provider.Limit {
	limits := provider.Limit{Burst: 50, PerSecond: 1}.Everywhere()
	limits[provider.OpRead] = provider.Limit{Burst: 100, PerSecond: 2.5}
	limits[provider.OpInstances] = provider.Limit{Burst: 100, PerSecond: 2}
	limits[provider.OpAllocate] = provider.Limit{Burst: 150, PerSecond: 3}
	limits[provider.OpAssociate] = provider.Limit{Burst: 150, PerSecond: 3}
	limits[provider.OpConfigure] = provider.Limit{Burst: 300, PerSecond: 6} // It removes and adds ephemeral IPs.
	limits[provider.OpDisassociate] = provider.Limit{Burst: 150, PerSecond: 3}
	limits[provider.OpTag] = provider.Limit{Burst: 150, PerSecond: 2}
	return limits
}()
