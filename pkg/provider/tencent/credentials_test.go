package tencent_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/tencent"
	tencentsim "externalip.dev/operator/test/sim/tencent"
)

func TestAMountedSecretFollowsRotation(t *testing.T) {
	g, _, tested := start(t)
	dir := t.TempDir()
	t.Setenv("TENCENTCLOUD_CREDENTIALS_DIR", dir)
	listWith := func(id, key string) error {
		g.Expect(os.WriteFile(filepath.Join(dir, "TENCENTCLOUD_SECRET_ID"), []byte(id), 0o600)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, "TENCENTCLOUD_SECRET_KEY"), []byte(key), 0o600)).To(Succeed())
		_, err := tested.List(t.Context())
		return err
	}
	g.Expect(listWith("", "")).To(MatchError(ContainSubstring("lacks TENCENTCLOUD_SECRET_ID")))
	g.Expect(listWith("AKIDOLD", "old")).To(And(
		WithTransform(provider.KindOf, Equal(provider.Denied)), Not(MatchError(ContainSubstring("AKIDOLD")))))
	g.Expect(listWith(tencentsim.SecretID, "old")).To(MatchError(ContainSubstring("SignatureFailure")))
	g.Expect(listWith(tencentsim.SecretID+"\n", tencentsim.SecretKey+"\r\n")).To(Succeed())
}

func TestOIDCKeysAreRenewed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the SDK insists on HTTPS, and only Linux takes its roots from SSL_CERT_FILE")
	}
	g, cloud, _ := start(t)
	var lastToken atomic.Value
	var stsFault atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("X-TC-Action") != "AssumeRoleWithWebIdentity" {
			cloud.Handler("test").ServeHTTP(w, request)
			return
		}
		switch stsFault.Load() {
		case "drops the connection":
			panic(http.ErrAbortHandler)
		case "refuses":
			fmt.Fprint(w, `{"Response": {"Error": {"Code": "InvalidParameter.RoleArn", "Message": "rotated"}}}`)
			return
		}
		var asked struct{ WebIdentityToken string }
		_ = json.NewDecoder(request.Body).Decode(&asked)
		lastToken.Store(asked.WebIdentityToken)
		// A key that has just expired is renewed at its next use.
		fmt.Fprintf(w, `{"Response": {"Credentials": {"TmpSecretId": %q, "TmpSecretKey": %q, "Token": "session"},
			"ExpiredTime": %d}}`,
			tencentsim.SecretID, tencentsim.SecretKey, time.Now().Unix()-1)
	}))
	t.Cleanup(server.Close)
	roots, token := filepath.Join(t.TempDir(), "roots"), filepath.Join(t.TempDir(), "token")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	g.Expect(os.WriteFile(roots, certificate, 0o600)).To(Succeed())
	for name, value := range map[string]string{
		"SSL_CERT_FILE": roots, "TENCENTCLOUD_SECRET_ID": "", "TKE_REGION": tencentsim.Style.Region,
		"TKE_PROVIDER_ID": "cls-1", "TKE_ROLE_ARN": "qcs::cam::uin/1:roleName/r", "TKE_WEB_IDENTITY_TOKEN_FILE": token,
	} {
		t.Setenv(name, value)
	}
	tested, err := tencent.New(t.Context(), provider.Config{Endpoint: server.URL})
	g.Expect(err).NotTo(HaveOccurred())
	for _, projected := range []string{"first", "rotated"} {
		g.Expect(os.WriteFile(token, []byte(projected), 0o600)).To(Succeed())
		g.Expect(tested.List(t.Context())).To(BeEmpty())
		g.Expect(lastToken.Load()).To(Equal(projected))
	}

	// The SDK goes on with the old key when it cannot renew it. Once that has expired, the cause must show.
	stsFault.Store("drops the connection")
	cloud.Intercept(func(cloudmodel.Call) cloudmodel.Fault {
		return cloudmodel.Fault{Err: cloudmodel.Refuse("AuthFailure.TokenFailure", "The token has expired.")}
	})
	g.Expect(tested.List(t.Context())).Error().To(HaveField("Code", "AuthFailure.TokenFailure"))
	g.Expect(tested.List(t.Context())).Error().To(And(
		HaveField("Kind", provider.OutcomeUnknown), MatchError(ContainSubstring("from STS: the reply was lost"))))
	stsFault.Store("refuses")
	g.Expect(tested.List(t.Context())).Error().To(And(HaveField("Kind", provider.Denied),
		MatchError(ContainSubstring("TKE_ROLE_ARN")), Not(MatchError(ContainSubstring("rotated")))))
}

// withoutKeys leaves the SDK a profile file that may not exist, and a metadata service on loopback.
func withoutKeys(t *testing.T, metadata http.HandlerFunc) (profile string) {
	for _, name := range []string{"TENCENTCLOUD_SECRET_ID", "TENCENTCLOUD_SECRET_KEY"} {
		t.Setenv(name, "")
		_ = os.Unsetenv(name) // The SDK takes an empty one for a fault.
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	server, usual := httptest.NewServer(metadata), http.DefaultClient.Transport
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	http.DefaultClient.Transport = &http.Transport{DialContext: dial}
	t.Cleanup(func() {
		http.DefaultClient.Transport = usual
		server.Close()
	})
	return filepath.Join(home, ".tencentcloud", "credentials")
}

func TestTheProfileFile(t *testing.T) {
	g, _, tested := start(t)
	profile := withoutKeys(t, http.NotFound)
	g.Expect(tested.List(t.Context())).Error().To(And(
		WithTransform(provider.KindOf, Equal(provider.Denied)), MatchError(ContainSubstring("set up a Secret"))))
	g.Expect(os.Mkdir(filepath.Dir(profile), 0o700)).To(Succeed())
	keys := fmt.Appendf(nil, "[default]\nsecret_id = %s\nsecret_key = %s\n", tencentsim.SecretID, tencentsim.SecretKey)
	g.Expect(os.WriteFile(profile, keys, 0o600)).To(Succeed())
	g.Expect(tested.List(t.Context())).To(BeEmpty())
}

func TestCVMRoleKeysAreRenewed(t *testing.T) {
	g, _, tested := start(t)
	var key atomic.Value
	withoutKeys(t, func(w http.ResponseWriter, request *http.Request) {
		if filepath.Base(request.URL.Path) != "node-role" {
			fmt.Fprint(w, "node-role")
			return
		}
		fmt.Fprintf(w, `{"Code": "Success", "TmpSecretId": %q, "TmpSecretKey": %q, "Token": "session",
			"ExpiredTime": %d}`,
			tencentsim.SecretID, key.Load(), time.Now().Unix()-1)
	})
	key.Store("revoked")
	g.Expect(tested.List(t.Context())).Error().To(MatchError(ContainSubstring("SignatureFailure")))
	key.Store(tencentsim.SecretKey)
	g.Expect(tested.List(t.Context())).To(BeEmpty())
}
