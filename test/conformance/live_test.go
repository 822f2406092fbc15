//go:build live

package conformance

import (
	"context"
	"flag"
	"strings"
	"testing"
	"time"

	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/aws"
	"externalip.dev/operator/pkg/provider/gcp"
	"externalip.dev/operator/pkg/provider/tencent"
)

var (
	liveProvider  = flag.String("provider", "", "aws, gcp or tencent")
	liveRegion    = flag.String("region", "", "the account's region")
	liveEndpoint  = flag.String("endpoint", "", "a URL in place of the cloud's own")
	liveInstances = flag.String("instances", "",
		"the ids of two disposable instances with no public IP, separated by a comma; on gcp, PROJECT/ZONE/NAME")
)

// TestLive spends money in a real account, with the SDK's usual credentials. It needs the build tag and the flags.
func TestLive(t *testing.T) {
	providers := map[string]func(context.Context, provider.Config) (provider.Provider, error){
		"aws": aws.New, "gcp": gcp.New, "tencent": tencent.New,
	}
	connect := providers[*liveProvider]
	first, second, both := strings.Cut(*liveInstances, ",")
	if connect == nil || *liveRegion == "" || !both {
		t.Fatal("set -provider, -region and -instances")
	}
	project, _, _ := strings.Cut(first, "/") // Only Google Cloud needs one.
	cloud, err := connect(t.Context(), provider.Config{Region: *liveRegion, Endpoint: *liveEndpoint, Project: project})
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			s := newSubject(t, cloud, [2]string{first, second})
			s.interval = time.Second
			t.Logf("addresses of this run have the tag %s=%s", runTag, s.run)
			test(s)
		})
	}
}
