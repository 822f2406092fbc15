package tencent

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

func TestInstanceID(t *testing.T) {
	const instanceLabel = "cloud.tencent.com/node-instance-id"
	for _, c := range []struct {
		providerID, label, value, want string
		unsupported                    bool
	}{
		{providerID: "qcloud:///900001/ins-1a", want: "ins-1a"},
		{providerID: "tencentcloud:///ap-singapore-1/ins-1a", want: "ins-1a"},
		{providerID: "tencentcloud://ins-1a", want: "ins-1a"},
		{providerID: "tencentcloud://kn-1a", label: instanceLabel, value: "ins-1a", want: "ins-1a"},
		{label: instanceLabel, value: "ins-1a", want: "ins-1a"},
		{},
		{providerID: "tencentcloud://kn-1a", label: instanceLabel, value: "eks-1a", unsupported: true},
		{providerID: "aws:///eu-west-1a/i-0abc", label: instanceLabel, value: "ins-1a", unsupported: true},
		{label: corev1.LabelInstanceTypeStable, value: "eklet", unsupported: true},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: c.providerID}}
		node.Labels = map[string]string{c.label: c.value}
		if id, err := new(cloud).InstanceID(node); id != c.want || (err != nil) != c.unsupported {
			t.Errorf("%+v: got %q, %v", c, id, err)
		}
	}
}

func TestValidateNamesTheTag(t *testing.T) {
	g := NewWithT(t)
	for key, value := range map[string]string{"project-x": "a", "empty": "", "star": "*", "padded": " a"} {
		spec := v1alpha1.AddressSpec{Tags: v1alpha1.Tags{key: value}}
		g.Expect(new(cloud).Validate(spec)).To(MatchError(ContainSubstring(key)))
	}
}

func TestHosts(t *testing.T) {
	g := NewWithT(t)
	for _, name := range []string{"TENCENTCLOUD_REGION", "TKE_REGION", "TENCENTCLOUD_ROOT_DOMAIN"} {
		t.Setenv(name, "")
	}
	connect := func(label string) *client {
		discover := func(context.Context) (string, error) { return label, nil }
		made, err := New(t.Context(), provider.Config{DiscoverRegion: discover})
		g.Expect(err).NotTo(HaveOccurred())
		return made.(*cloud).client
	}
	g.Expect(connect("sg").region).To(Equal("ap-singapore"))
	g.Expect(connect("sg").host("vpc")).To(Equal("vpc.tencentcloudapi.com"))
	g.Expect(connect("ap-shanghai-fsi").host("vpc")).To(Equal("vpc.ap-shanghai-fsi.tencentcloudapi.com"))
	t.Setenv("TENCENTCLOUD_ROOT_DOMAIN", "intl.tencentcloudapi.com")
	g.Expect(connect("sg").host("tag")).To(Equal("tag.intl.tencentcloudapi.com"))
}
