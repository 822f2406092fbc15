package gcp

import (
	"net/http"
	"net/url"
	"testing"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/compute/metadata"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/pkg/provider"
)

func TestATokenServerThatFailsForAMomentIsNoDenial(t *testing.T) {
	g := NewWithT(t)
	for status, want := range map[int]provider.Kind{
		http.StatusBadGateway: provider.Busy, http.StatusRequestTimeout: provider.Busy,
		http.StatusTooManyRequests: provider.Busy,
		http.StatusBadRequest:      provider.Denied, http.StatusForbidden: provider.Denied,
	} {
		for _, cause := range []error{
			&metadata.Error{Code: status, Message: "secret"},
			&auth.Error{Response: &http.Response{StatusCode: status}, Body: []byte("secret")},
		} {
			err := classify(bind.action, &url.Error{Err: cause})
			g.Expect(provider.KindOf(err)).To(Equal(want), "%d", status)
			g.Expect(err).NotTo(MatchError(ContainSubstring("secret")))
		}
	}
}

func TestAnIPThatIsStillInUseIsWaitedFor(t *testing.T) {
	err := refusal(bind.action, http.StatusBadRequest, "IP_IN_USE_BY_ANOTHER_RESOURCE", "It is being used.")
	NewWithT(t).Expect(provider.KindOf(err)).To(Equal(provider.Busy))
}
