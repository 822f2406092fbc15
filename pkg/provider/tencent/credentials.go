package tencent

import (
	"context"
	"errors"
	"fmt"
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
	denied := &provider.Error{
		Kind: provider.Denied, Action: "getting Tencent Cloud credentials", Message: "no reply in time",
	}
	select {
	case <-ctx.Done():
	case result := <-loaded:
		if result.Err == nil {
			return nil
		}
		denied.Message = result.Err.Error()
		// The SDK quotes replies that it cannot parse, and these contain keys.
		if sdkErr, ok := errors.AsType[*tcerrors.TencentCloudSDKError](result.Err); ok {
			denied.Code, denied.Message = sdkErr.Code, "set up a Secret, TKE OIDC or a CVM role"
		}
	}
	return denied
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
	if os.Getenv("TKE_WEB_IDENTITY_TOKEN_FILE") == "" {
		return common.DefaultProviderChain(), nil // The profile file, then the CVM role.
	}
	oidc, err := common.DefaultTkeOIDCRoleArnProvider()
	if err != nil {
		return nil, err
	}
	oidc.Endpoint = c.stsHost
	return oidc, nil
}
