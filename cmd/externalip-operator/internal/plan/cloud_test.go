package plan

import (
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/fake"
)

// withParts is a cloud whose parts panic if they are used.
type withParts struct {
	provider.Provider
	parts provider.Parts
}

func (c withParts) Parts() provider.Parts { return c.parts }

func TestTheCopyHasThePartsOfAnyCloudAndWritesThroughNone(t *testing.T) {
	var (
		ephemeralIPs = struct{ provider.EphemeralIPs }{}
		groups       = struct{ provider.SecurityGroups }{}
		rules        = struct{ provider.VPCRules }{}
	)
	for _, parts := range []provider.Parts{
		{}, {EphemeralIPs: ephemeralIPs}, {SecurityGroups: groups}, {VPCRules: rules},
		{EphemeralIPs: ephemeralIPs, SecurityGroups: groups}, {EphemeralIPs: ephemeralIPs, VPCRules: rules},
	} {
		g := NewWithT(t)
		source := withParts{fake.New(cloudmodel.New(fake.Style, cloudmodel.Settings{}), "test"), parts}
		copied, err := copyCloud(t.Context(), source, nil)
		g.Expect(err).NotTo(HaveOccurred())
		var want provider.Parts
		if parts.EphemeralIPs != nil {
			want.EphemeralIPs = copied
		}
		if parts.SecurityGroups != nil {
			want.SecurityGroups = copied
		}
		if parts.VPCRules != nil {
			want.VPCRules = copied
		}
		g.Expect(copied.Parts()).To(BeIdenticalTo(want))
		g.Expect(copied.Capabilities().MovesInOneCall).To(BeTrue())
	}
}
