package move

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// slowServer has one floating ExternalIP. It takes the first patch, and the caller gives up before the reply.
type slowServer struct {
	client.Client
	giveUp  context.CancelFunc
	patches []string
}

func (*slowServer) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if ip, ok := into.(*v1alpha1.ExternalIP); ok {
		ip.Name, ip.ResourceVersion, ip.Spec.NodeSelector = key.Name, "1", &metav1.LabelSelector{}
	}
	return nil
}

func (s *slowServer) Patch(ctx context.Context, to client.Object, patch client.Patch, _ ...client.PatchOption) error {
	data, err := patch.Data(to)
	if err != nil {
		return err
	}
	s.patches = append(s.patches, string(data))
	s.giveUp()
	return ctx.Err()
}

func TestARequestWhoseReplyIsNotAwaitedIsWithdrawn(t *testing.T) {
	claim := &v1alpha1.ExternalIPClaim{Status: v1alpha1.ExternalIPClaimStatus{PublicIPAddress: "198.18.0.1"}}
	for name, run := range map[string]func(context.Context, client.Client) (*Outcome, error){
		"ExternalIP": func(ctx context.Context, c client.Client) (*Outcome, error) { return Run(ctx, c, "edge", "b") },
		"claim": func(ctx context.Context, c client.Client) (*Outcome, error) {
			return RunForClaim(ctx, c, claim, "b")
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			server := &slowServer{giveUp: cancel}
			_, err := run(ctx, server)
			g.Expect(err).To(MatchError(ContainSubstring("so the request is withdrawn")))
			g.Expect(server.patches).To(
				HaveExactElements(ContainSubstring(`move-to":"b"`), ContainSubstring(`move-to":null`)))
		})
	}
}
