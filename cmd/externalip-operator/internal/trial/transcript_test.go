package trial

import (
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/cmd/externalip-operator/internal/transcript"
	"externalip.dev/operator/cmd/externalip-operator/internal/transcript/replay"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
)

func TestATranscriptHasNoSecretAndCanBeReplayed(t *testing.T) {
	onEachCloud(t, func(t *testing.T, name sim.Name) {
		var (
			recorder transcript.Recorder
			file     strings.Builder
		)
		r := newRig(t, name, provider.Config{WrapTransport: recorder.Wrap})
		identity, err := r.Cloud.Identity(t.Context())
		r.Expect(err).NotTo(HaveOccurred())
		recorder.Start(&file, identity.Account)
		r.Port = 0
		r.Expect(r.Run(t.Context())).To(Succeed())
		r.Expect(recorder.Err()).To(Succeed())
		r.Expect(file.String()).NotTo(MatchRegexp(`(?i)%s|signature|bearer|AKI[AD]|simulated-secret`, identity.Account))

		handler, err := replay.Handler(strings.NewReader(file.String()), identity.Account)
		r.Expect(err).NotTo(HaveOccurred())
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		again := newRig(t, name, provider.Config{Endpoint: server.URL})
		again.Port = 0
		again.Expect(again.Run(t.Context())).To(Succeed(), again.output.String())
		again.Expect(handler.Unplayed()).To(BeEmpty())
	})
}
