package tencent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common"
	tchttp "github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/http"
	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/profile"

	"externalip.dev/operator/pkg/provider"
)

// action names one call of the API.
type action struct{ service, version, name string }

func vpcAction(name string) action { return action{"vpc", "2017-03-12", name} }
func tagAction(name string) action { return action{"tag", "2018-08-13", name} }
func cvmAction(name string) action { return action{"cvm", "2017-03-12", name} }
func stsAction(name string) action { return action{"sts", "2018-08-13", name} }

// request is the body of a call.
type request interface{ action() action }

// client sends our own request types through the SDK, which signs them.
type client struct {
	region string
	// endpoint, if set, serves every service.
	endpoint    *url.URL
	rootDomain  string
	credentials *credentials
	sdk         *common.Client
}

func newClient(region, endpoint string) (*client, error) {
	c := &client{region: region, rootDomain: cmp.Or(os.Getenv("TENCENTCLOUD_ROOT_DOMAIN"), "tencentcloudapi.com")}
	settings := profile.NewClientProfile()
	settings.Language = "en-US"
	settings.DisableRegionBreaker = true
	settings.HttpProfile.ReqTimeout = int(provider.CallTimeout.Seconds())
	if endpoint != "" {
		parsed, err := url.Parse(endpoint)
		if err != nil {
			return nil, fmt.Errorf("parsing the endpoint: %w", err)
		}
		c.endpoint = parsed
		settings.HttpProfile.Scheme = strings.ToUpper(c.endpoint.Scheme)
	}
	c.credentials = newCredentials(c.host("sts"))
	c.sdk = common.NewCommonClient(c.credentials, region, settings)
	return c, nil
}

func (c *client) host(service string) string {
	switch {
	case c.endpoint != nil:
		return c.endpoint.Host
	case strings.HasSuffix(c.region, "-fsi"): // Finance regions answer only at their own hosts.
		return service + "." + c.region + "." + c.rootDomain
	}
	return service + "." + c.rootDomain
}

// envelope is how every reply is wrapped.
type envelope[Reply any] struct {
	tchttp.BaseResponse
	Response Reply
}

func call[Reply any](ctx context.Context, c *client, body request) (Reply, error) {
	var reply envelope[Reply]
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	if err := c.credentials.refresh(ctx); err != nil {
		return reply.Response, err
	}
	action := body.action()
	sent := tchttp.NewCommonRequest(action.service, action.version, action.name)
	sent.SetContext(ctx)
	sent.SetDomain(c.host(action.service))
	sent.SetPath("/")
	encoded, err := json.Marshal(body)
	if err == nil {
		err = sent.SetActionParameters(encoded)
	}
	if err != nil {
		return reply.Response, &provider.Error{Kind: provider.Rejected, Action: action.name, Message: err.Error()}
	}
	err = classify(action.name, c.sdk.Send(sent, &reply))
	if rejectsKey(provider.CodeOf(err)) {
		c.credentials.rejected.Store(true)
	}
	return reply.Response, err
}

// send is call for a reply that says nothing of use.
func send(ctx context.Context, c *client, body request) error {
	_, err := call[struct{}](ctx, c, body)
	return err
}
