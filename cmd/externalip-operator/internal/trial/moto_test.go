//go:build moto

package trial

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/cmd/externalip-operator/internal/direct"
	"externalip.dev/operator/test/moto"
)

func TestItPassesOnMoto(t *testing.T) {
	g := NewWithT(t)
	cloud, instances := moto.Start(t)
	g.Expect(Trial{
		Cloud: direct.Cloud{Provider: cloud, Timeout: 30 * time.Second}, ClusterID: "blue", Token: "moto",
		Firewalls: true, Out: t.Output(),
		From: Node{Name: "a", InstanceID: instances[0]}, To: Node{Name: "b", InstanceID: instances[1]},
	}.Run(t.Context())).To(Succeed())
	g.Expect(cloud.List(t.Context())).To(BeEmpty())
}
