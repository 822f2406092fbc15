package tencent_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/tencent"
	"externalip.dev/operator/test/sim"
	tencentsim "externalip.dev/operator/test/sim/tencent"
)

func start(t *testing.T) (*WithT, *sim.Cloud, provider.Provider) {
	sim.Isolate()
	g := NewWithT(t)
	cloud, err := sim.New(sim.Tencent, cloudmodel.Settings{Quota: 20})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cloud.Close)
	tested, err := cloud.Provider(t.Context(), "test")
	g.Expect(err).NotTo(HaveOccurred())
	return g, cloud, tested
}

func TestOptionsReachTheCloud(t *testing.T) {
	for _, c := range []struct {
		options   v1alpha1.TencentOptions
		legacy    bool
		kind      string
		bandwidth int32
	}{
		{v1alpha1.TencentOptions{AnycastZone: "ANYCAST_ZONE_GLOBAL", BandwidthMbps: 2000}, false, "AnycastEIP", 2000},
		{v1alpha1.TencentOptions{AddressType: "EIP", ChargeType: "BANDWIDTH_PACKAGE", BandwidthPackageID: "bwp-1", BandwidthMbps: 500}, false, "EIP", 500},
		{v1alpha1.TencentOptions{AddressType: "HighQualityEIP"}, false, "HighQualityEIP", 100},
		{v1alpha1.TencentOptions{AddressType: "EIP"}, true, "EIP", 0},
	} {
		g, cloud, tested := start(t)
		cloud.Tencent.Legacy = c.legacy
		request := provider.Allocation{Token: "once", Options: v1alpha1.CloudOptions{Tencent: &c.options}}
		first, err := tested.Allocate(t.Context(), request)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(tested.Allocate(t.Context(), request)).To(HaveField("ID", first.ID), "a repeated token gives the same address")
		g.Expect(cloud.Addresses()).To(ConsistOf(And(
			HaveField("Kind", c.kind), HaveField("BandwidthMbps", c.bandwidth), HaveField("Source", string(c.options.AnycastZone)))))
	}
}

func TestAFailureInsideASuccessfulReplyIsAnError(t *testing.T) {
	g, cloud, tested := start(t)
	cloud.Intercept(func(cloudmodel.Call) cloudmodel.Fault { return cloudmodel.Fault{Doom: true} })
	err := tested.Tag(t.Context(), provider.Address{ID: cloud.Create(nil).ID}, provider.TagChange{Set: map[string]string{"a": "b"}})
	g.Expect(provider.KindOf(err)).To(Equal(provider.Busy))
}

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
	g.Expect(listWith("AKIDOLD", "old")).To(And(WithTransform(provider.KindOf, Equal(provider.Denied)), Not(MatchError(ContainSubstring("AKIDOLD")))))
	g.Expect(listWith(tencentsim.SecretID, "old")).To(MatchError(ContainSubstring("SignatureFailure")))
	g.Expect(listWith(tencentsim.SecretID+"\n", tencentsim.SecretKey+"\r\n")).To(Succeed())
}

func TestOIDCKeysAreRenewed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the SDK insists on HTTPS, and only Linux takes its roots from SSL_CERT_FILE")
	}
	g, cloud, _ := start(t)
	var lastToken atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("X-TC-Action") != "AssumeRoleWithWebIdentity" {
			cloud.Handler("test").ServeHTTP(w, request)
			return
		}
		var asked struct{ WebIdentityToken string }
		_ = json.NewDecoder(request.Body).Decode(&asked)
		lastToken.Store(asked.WebIdentityToken)
		// A key that has just expired is renewed at its next use.
		fmt.Fprintf(w, `{"Response": {"Credentials": {"TmpSecretId": %q, "TmpSecretKey": %q, "Token": "session"}, "ExpiredTime": %d}}`,
			tencentsim.SecretID, tencentsim.SecretKey, time.Now().Unix()-1)
	}))
	t.Cleanup(server.Close)
	roots, token := filepath.Join(t.TempDir(), "roots"), filepath.Join(t.TempDir(), "token")
	g.Expect(os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600)).To(Succeed())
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
}
