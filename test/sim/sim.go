// Package sim gives tests, the demo and the benchmark a cloud by name, served on loopback.
package sim

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/aws"
	"externalip.dev/operator/pkg/provider/fake"
	"externalip.dev/operator/pkg/provider/gcp"
	"externalip.dev/operator/pkg/provider/tencent"
	ec2sim "externalip.dev/operator/test/sim/ec2"
	"externalip.dev/operator/test/sim/gce"
	"externalip.dev/operator/test/sim/iam"
	tencentsim "externalip.dev/operator/test/sim/tencent"
)

// Name is a value of --provider, or Fake.
type Name string

// The clouds.
const (
	Fake    Name = "fake"
	AWS     Name = "aws"
	Tencent Name = "tencent"
	GCP     Name = "gcp"
	// GCPOpposite makes a cloud named GCP that has every quirk the other way.
	GCPOpposite Name = "gcp-opposite"
)

// Simulated are those that speak a real cloud's protocol.
var Simulated = []Name{AWS, Tencent, GCP, GCPOpposite}

// InDefaultRun reports whether a test of the slow suites runs on a cloud. Google Cloud gets one in every oneIn of
// them, picked by their keys, unless the variable ALL_GCP is set.
func InDefaultRun(name Name, key string, oneIn uint32) bool {
	if name != GCP && name != GCPOpposite || os.Getenv("ALL_GCP") != "" {
		return true
	}
	return crc32.ChecksumIEEE([]byte(string(name)+key))%oneIn == 0
}

// SecretAccessKey is the dummy AWS secret.
const SecretAccessKey = "simulated-secret-access-key"

// Cloud is one account and the ways into it.
type Cloud struct {
	*cloudmodel.Account
	Name Name
	// One of these is set, unless the cloud is the fake. Set their quirks before the first call.
	EC2     *ec2sim.Simulator
	Tencent *tencentsim.Simulator
	GCE     *gce.Simulator

	mu      sync.Mutex
	servers []*httptest.Server
}

// New returns a cloud whose quirks are set to what is hardest for the operator.
func New(name Name, settings cloudmodel.Settings) (*Cloud, error) {
	cloud := &Cloud{Name: name}
	switch name {
	case Fake:
		cloud.Account = cloudmodel.New(fake.Style, settings)
	case AWS:
		cloud.Account = cloudmodel.New(ec2sim.Style, settings)
		cloud.EC2 = &ec2sim.Simulator{
			Account: cloud.Account,
			Quirks:  ec2sim.Quirks{DefaultVPC: true, RepeatFails: true, ScopedPolicy: true},
		}
	case Tencent:
		cloud.Account = cloudmodel.New(tencentsim.Style, settings)
		cloud.Tencent = &tencentsim.Simulator{
			Account: cloud.Account,
			Quirks:  tencentsim.Quirks{HidesAnycast: true, TokensOutliveAddresses: true, OmitsTaskID: true},
		}
	case GCP, GCPOpposite:
		cloud.Name, cloud.Account = GCP, cloudmodel.New(gce.Style, settings)
		cloud.GCE = gce.New(cloud.Account)
		if name == GCPOpposite {
			cloud.GCE.Quirks = gce.Opposite
		}
	default:
		return nil, fmt.Errorf("there is no cloud %q; choose %s, %s or %s", name, AWS, GCP, Tencent)
	}
	return cloud, nil
}

// Handler serves the cloud's API, and logs its calls under the name caller.
func (c *Cloud) Handler(caller string) http.Handler {
	if c.EC2 != nil {
		return c.EC2.Handler(caller)
	}
	if c.GCE != nil {
		return c.GCE.Handler(caller)
	}
	return c.Tencent.Handler(caller)
}

// Endpoint opens a port for one caller, and returns its URL.
func (c *Cloud) Endpoint(caller string) string {
	server := httptest.NewUnstartedServer(c.Handler(caller))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers = append(c.servers, server)
	return server.URL
}

// Provider returns the real provider, pointed at this cloud. Isolate must have been called.
func (c *Cloud) Provider(ctx context.Context, caller string) (provider.Provider, error) {
	if c.Name == Fake {
		return fake.New(c.Account, caller), nil
	}
	return c.Connect(ctx, provider.Config{Endpoint: c.Endpoint(caller)})
}

// Connect returns the real provider for this cloud's region, with other settings of the caller's choice.
func (c *Cloud) Connect(ctx context.Context, config provider.Config) (provider.Provider, error) {
	config.Region = c.Style.Region
	if c.Name == AWS {
		return aws.New(ctx, config)
	}
	if c.Name == GCP {
		c.ByHand(func(tx *cloudmodel.Tx) { config.Project = gce.ProjectOf(tx.AccountID) })
		return gcp.New(ctx, config)
	}
	return tencent.New(ctx, config)
}

// Grant limits a caller to the role that `externalip-operator policy` prints. The fake has no roles, and returns nil.
func (c *Cloud) Grant(caller string, request provider.PolicyRequest) (*iam.Role, error) {
	var (
		roles  *iam.Roles
		policy func(provider.PolicyRequest) string
	)
	switch {
	case c.EC2 != nil:
		roles, policy = &c.EC2.Roles, aws.Policy
	case c.GCE != nil:
		roles, policy = &c.GCE.Roles, gcp.Policy
	case c.Tencent != nil:
		roles, policy = &c.Tencent.Roles, tencent.Policy
	default:
		return nil, nil
	}
	request.Region = c.Style.Region
	role, err := iam.Parse(policy(request))
	roles.Assign(caller, role)
	return role, err
}

// ProjectArgs returns the flags that the operator needs on this cloud while the cluster has no node.
func (c *Cloud) ProjectArgs() []string {
	if c.GCE == nil {
		return nil
	}
	return []string{"--gcp-project=" + gce.Project}
}

// AttemptOf returns the id of the attempt that allocated an address, wherever this cloud carries it, or "".
func (c *Cloud) AttemptOf(address cloudmodel.Address) string {
	if tagged := address.Tags[v1alpha1.TagAttempt]; tagged != "" || c.Name != Tencent {
		return tagged
	}
	if attempt, named := strings.CutPrefix(address.Name, "externalip-"); named {
		return attempt
	}
	return ""
}

// Close closes the ports.
func (c *Cloud) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, server := range c.servers {
		server.Close()
	}
}

// Isolate cuts this process and its children off from the user's cluster and cloud accounts.
func Isolate() {
	prefixes := []string{
		"AWS_", "TENCENTCLOUD_", "TKE_", "GOOGLE_", "GCE_", "CLOUDSDK_", "KUBERNETES_", "NODE_NAME", "HELM_",
		"USE_EXISTING_CLUSTER",
	}
	googleKey, err := gce.CredentialsFile()
	if err != nil {
		log.Print("Cannot write the dummy key for Google Cloud: ", err)
		googleKey = os.DevNull // With no file named, the client would look for real credentials.
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, prefix := range prefixes {
			if strings.HasPrefix(name, prefix) {
				_ = os.Unsetenv(name)
			}
		}
	}
	for name, value := range map[string]string{
		"KUBECONFIG":                  os.DevNull,
		"AWS_ACCESS_KEY_ID":           ec2sim.AccessKeyID,
		"AWS_SECRET_ACCESS_KEY":       SecretAccessKey,
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"TENCENTCLOUD_SECRET_ID":      tencentsim.SecretID,
		"TENCENTCLOUD_SECRET_KEY":     tencentsim.SecretKey,

		"GOOGLE_APPLICATION_CREDENTIALS": googleKey,
		"GCE_METADATA_HOST":              gce.Nowhere,
	} {
		_ = os.Setenv(name, value)
	}
}
