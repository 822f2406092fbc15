package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/aws"
	"externalip.dev/operator/pkg/provider/gcp"
	"externalip.dev/operator/pkg/provider/tencent"
)

// providers has one line for each cloud.
var providers = map[string]struct {
	connect func(context.Context, provider.Config) (provider.Provider, error)
	policy  func(provider.PolicyRequest) string
	// hasProjects means that it takes provider.Config.Project.
	hasProjects bool
}{
	"aws":     {connect: aws.New, policy: aws.Policy},
	"gcp":     {connect: gcp.New, policy: gcp.Policy, hasProjects: true},
	"tencent": {connect: tencent.New, policy: tencent.Policy},
}

var (
	clusterIDPattern = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.:/@]{0,127}$`)
	projectPattern   = regexp.MustCompile(`^([-a-z0-9.]+:)?[a-z][-a-z0-9]*$`)
	regionPattern    = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)+$`)
)

// cloudFlags say which account to work in, and as whom.
type cloudFlags struct {
	provider, region, project, endpoint, clusterID string
}

func providerNames() string { return strings.Join(slices.Sorted(maps.Keys(providers)), " or ") }

func (f *cloudFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.provider, "provider", "", "The cloud: "+providerNames()+". Required.")
	flags.StringVar(&f.region, "region", "",
		"The cloud's region. Defaults to the SDK's own setting, else the nodes' region label.")
	flags.StringVar(&f.project, "gcp-project", "",
		"The id of the Google Cloud project. Defaults to the one in the nodes' provider ids.")
	flags.StringVar(&f.endpoint, "cloud-endpoint", "", "A URL for every cloud call, such as a private endpoint.")
	flags.StringVar(&f.clusterID, "cluster-id", "",
		"This cluster's name in ownership tags. Defaults to the UID of kube-system. "+
			"Never the same in two live clusters.")
	flags.AddGoFlag(flag.Lookup(config.KubeconfigFlagName))
}

func (f *cloudFlags) validate() error {
	switch {
	case providers[f.provider].connect == nil:
		return fmt.Errorf("--provider must be %s, not %q", providerNames(), f.provider)
	case f.region != "" && !regionPattern.MatchString(f.region):
		return fmt.Errorf("--region must be a name such as eu-west-1, in lower case "+
			"and without spaces, not %q", f.region)
	case f.project != "" && !providers[f.provider].hasProjects:
		return fmt.Errorf("--gcp-project needs --provider=gcp, not %q", f.provider)
	case f.project != "" && !projectPattern.MatchString(f.project):
		return fmt.Errorf("--gcp-project must be a project's id such as my-project, not its name or number: %q",
			f.project)
	case f.clusterID != "" && !clusterIDPattern.MatchString(f.clusterID):
		return fmt.Errorf("--cluster-id takes up to 128 letters, digits and -_.:/@, not %q", f.clusterID)
	case f.endpoint != "" && !isPlainURL(f.endpoint):
		return errors.New("--cloud-endpoint must be an http or https URL without a user name")
	}
	return nil
}

// connect asks the cluster only for what the flags and the SDK's settings leave open.
func (f *cloudFlags) connect(ctx context.Context) (cloud provider.Provider, clusterID string, err error) {
	if clusterID, err = f.resolveClusterID(ctx); err != nil {
		return nil, "", err
	}
	cloud, err = providers[f.provider].connect(ctx, f.settings())
	return cloud, clusterID, err
}

func (f *cloudFlags) resolveClusterID(ctx context.Context) (string, error) {
	if f.clusterID != "" {
		return f.clusterID, nil
	}
	id, err := discoverClusterID(ctx)
	if err != nil {
		return "", fmt.Errorf("cannot tell the cluster's id, so set --cluster-id: %w", err)
	}
	return id, nil
}

func (f *cloudFlags) settings() provider.Config {
	settings := provider.Config{
		Region: f.region, Endpoint: f.endpoint, Project: f.project, ProviderIDs: discoverProviderIDs,
	}
	settings.DiscoverRegion = func(ctx context.Context) (string, error) {
		region, err := discoverRegion(ctx)
		if err != nil {
			return "", fmt.Errorf("cannot tell the region, so set --region: %w", err)
		}
		return region, nil
	}
	return settings
}

func isPlainURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.User != nil {
		return false
	}
	return parsed.Scheme == "http" || parsed.Scheme == "https"
}
