package aws_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/pkg/provider"
)

func TestAFailureToGetCredentialsNamesItsCause(t *testing.T) {
	const token = "the-secret-token"
	refuse := func(status int, code string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>no</Message></Error></ErrorResponse>", code)
		}
	}
	for name, c := range map[string]struct {
		// source is nil if it is down.
		source               http.HandlerFunc
		podIdentity, noToken bool
		kind                 provider.Kind
		message              string
	}{
		"STS is down":   {kind: provider.OutcomeUnknown, message: "from STS: cannot connect"},
		"STS fails":     {source: refuse(500, "Failure"), kind: provider.OutcomeUnknown, message: "Failure"},
		"STS throttles": {source: refuse(400, "Throttling"), kind: provider.Throttled, message: "Throttling"},
		"STS refuses":   {source: refuse(403, "AccessDenied"), kind: provider.Denied, message: "AccessDenied"},
		"no token":      {noToken: true, kind: provider.Denied, message: "AWS_WEB_IDENTITY_TOKEN_FILE"},
		"no agent":      {podIdentity: true, kind: provider.OutcomeUnknown, message: "endpoint: cannot connect"},
	} {
		t.Run(name, func(t *testing.T) {
			g, cloud, _ := start(t)
			source := httptest.NewServer(c.source)
			t.Cleanup(source.Close)
			tokenFile := filepath.Join(t.TempDir(), "token")
			if !c.noToken {
				g.Expect(os.WriteFile(tokenFile, []byte(token), 0o600)).To(Succeed())
			}
			t.Setenv("AWS_ACCESS_KEY_ID", "")
			t.Setenv("AWS_SECRET_ACCESS_KEY", "")
			t.Setenv("AWS_MAX_ATTEMPTS", "1")
			if c.podIdentity {
				t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", source.URL)
				t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", tokenFile)
			} else {
				t.Setenv("AWS_ENDPOINT_URL_STS", source.URL)
				t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/operator")
				t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", tokenFile)
			}
			tested, err := cloud.Provider(t.Context(), "role")
			g.Expect(err).NotTo(HaveOccurred())
			if c.source == nil {
				source.Close()
			}
			_, err = tested.List(t.Context())
			g.Expect(provider.KindOf(err)).To(Equal(c.kind), "%v", err)
			g.Expect(err.Error()).To(And(ContainSubstring(c.message), Not(MatchRegexp(`none found|127\.0|`+token))))
		})
	}
}
