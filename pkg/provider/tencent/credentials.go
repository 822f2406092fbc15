package tencent

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common"
	tcerrors "github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/errors"
	"golang.org/x/sync/singleflight"

	"externalip.dev/operator/pkg/provider"
)

//nolint:gosec // These are the names of variables.
const (
	envSecretID  = "TENCENTCLOUD_SECRET_ID"
	envSecretKey = "TENCENTCLOUD_SECRET_KEY"
	envToken     = "TENCENTCLOUD_SESSION_TOKEN"
	// envSecretDir names a mounted Secret with those three keys. Unlike the environment, it follows rotation.
	envSecretDir = "TENCENTCLOUD_CREDENTIALS_DIR"
)

// credentials keeps a current key for the SDK to sign with. The SDK's role credentials renew themselves, but
// with no deadline, so that happens in refresh, where a call can give up on it.
type credentials struct {
	stsHost string
	flight  singleflight.Group
	// role is only touched inside flight.
	role    common.CredentialIface
	current atomic.Pointer[common.Credential]
	// rejected makes load get the role anew. The SDK only logs a failed renewal and goes on with the expired key,
	// which would hide the cause.
	rejected atomic.Bool
}

func newCredentials(stsHost string) *credentials { return &credentials{stsHost: stsHost} }

func (c *credentials) GetSecretId() string  { return c.current.Load().SecretId } //nolint:revive // The SDK's name.
func (c *credentials) GetSecretKey() string { return c.current.Load().SecretKey }
func (c *credentials) GetToken() string     { return c.current.Load().Token }

func (c *credentials) GetCredential() (id, key, token string) {
	return c.current.Load().GetCredential()
}

func (c *credentials) refresh(ctx context.Context) error {
	loaded := c.flight.DoChan("", func() (any, error) {
		key, err := c.load()
		if err == nil {
			c.current.Store(key)
		}
		return nil, err
	})
	select {
	case <-ctx.Done():
		return provider.TransportError(gettingRole(), ctx.Err())
	case result := <-loaded:
		if result.Err != nil {
			return explainCredentialsError(result.Err)
		}
		return nil
	}
}

const gettingCredentials = "getting Tencent Cloud credentials"

// gettingRole names the service that a role's key comes from.
func gettingRole() string {
	if usesOIDC() {
		return gettingCredentials + " from STS"
	}
	return gettingCredentials + " from the metadata service"
}

func usesOIDC() bool { return os.Getenv("TKE_WEB_IDENTITY_TOKEN_FILE") != "" }

// explainCredentialsError never repeats the SDK's messages: they quote replies that it cannot parse, keys and all.
func explainCredentialsError(err error) error {
	if _, isNetwork := errors.AsType[*url.Error](err); isNetwork {
		return provider.TransportError(gettingRole(), err)
	}
	sdkErr, fromSDK := errors.AsType[*tcerrors.TencentCloudSDKError](err)
	if !fromSDK {
		return &provider.Error{Kind: provider.Denied, Action: gettingCredentials, Message: err.Error()}
	}
	explained := &provider.Error{Kind: provider.Denied, Action: gettingCredentials, Code: sdkErr.Code}
	switch {
	case usesOIDC():
		return explainSTSError(sdkErr)
	case strings.HasPrefix(sdkErr.Message, "no credential found"):
		explained.Message = "none found, and the metadata service named no role; " +
			"set up a Secret, TKE OIDC or a CVM role"
	default:
		explained.Message = "the environment, the profile file or the CVM role gives no usable key; " +
			"check the one in use"
	}
	return explained
}

func explainSTSError(err *tcerrors.TencentCloudSDKError) error {
	if strings.HasPrefix(err.Code, "ClientError") {
		return provider.TransportError(gettingRole(), err)
	}
	explained := &provider.Error{Kind: kindOf(err.Code), Action: gettingRole(), Code: err.Code}
	if explained.Kind == provider.Throttled || explained.Kind == provider.OutcomeUnknown {
		explained.Message = "the service cannot answer at the moment"
		return explained
	}
	explained.Kind = provider.Denied
	explained.Message = "the role was refused; check TKE_ROLE_ARN, TKE_PROVIDER_ID and whom the role trusts"
	return explained
}

func (c *credentials) load() (*common.Credential, error) {
	if dir := os.Getenv(envSecretDir); dir != "" {
		return staticKey(dir, func(name string) string {
			value, _ := os.ReadFile(filepath.Join(dir, name)) //nolint:gosec // The administrator chose the path.
			return string(value)
		})
	}
	if os.Getenv(envSecretID) != "" {
		return staticKey("the environment", os.Getenv)
	}
	if c.rejected.Swap(false) {
		c.role = nil
	}
	if c.role == nil {
		source, err := c.roleSource()
		if err != nil {
			return nil, err
		}
		role, err := source.GetCredential()
		if err != nil {
			return nil, err
		}
		c.role = role
	}
	return common.NewTokenCredential(c.role.GetCredential()), nil
}

func staticKey(source string, lookup func(name string) string) (*common.Credential, error) {
	value := func(name string) string { return strings.TrimSpace(lookup(name)) }
	key := common.NewTokenCredential(value(envSecretID), value(envSecretKey), value(envToken))
	if key.SecretId == "" || key.SecretKey == "" {
		return nil, fmt.Errorf("%s lacks %s or %s", source, envSecretID, envSecretKey)
	}
	return key, nil
}

func (c *credentials) roleSource() (common.Provider, error) {
	if !usesOIDC() {
		return common.DefaultProviderChain(), nil // The profile file, then the CVM role.
	}
	oidc, err := common.DefaultTkeOIDCRoleArnProvider()
	if err != nil {
		return nil, err
	}
	oidc.Endpoint = c.stsHost
	return oidc, nil
}
