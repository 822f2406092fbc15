package tencent

import (
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common"
	tchttp "github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/http"
	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/profile"

	"externalip.dev/operator/internal/cloudmodel"
)

func TestParametersAreChecked(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer((&Simulator{Account: cloudmodel.New(Style, cloudmodel.Settings{})}).Handler("test"))
	defer server.Close()
	settings := profile.NewClientProfile()
	settings.HttpProfile.Scheme, settings.HttpProfile.Endpoint = "HTTP", server.Listener.Addr().String()
	describe := func(body string) error {
		request := tchttp.NewCommonRequest("vpc", "2017-03-12", "DescribeAddresses")
		g.Expect(request.SetActionParameters(body)).To(Succeed())
		client := common.NewCommonClient(common.NewCredential(SecretID, SecretKey), Style.Region, settings)
		return client.Send(request, tchttp.NewCommonResponse())
	}
	g.Expect(describe(`{"Limit": 1}`)).To(Succeed())
	g.Expect(describe(`{"limit": 1}`)).To(MatchError(ContainSubstring("Code=UnknownParameter")))
	g.Expect(describe(`{"Limit": "one"}`)).To(MatchError(ContainSubstring("Code=InvalidParameter")))
}
