package aws

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/pkg/provider"
)

func TestInstanceID(t *testing.T) {
	g := NewWithT(t)
	identify := func(providerID string) (string, error) {
		return new(cloud).InstanceID(&corev1.Node{Spec: corev1.NodeSpec{ProviderID: providerID}})
	}
	for _, providerID := range []string{"aws:///eu-west-1a/i-0abc", "aws:////i-0abc", "i-0abc"} {
		g.Expect(identify(providerID)).To(Equal("i-0abc"))
	}
	g.Expect(identify("")).To(BeEmpty())
	for _, providerID := range []string{
		"aws:///eu-west-1a/1/fargate-ip-10-0-0-1", "eks-hybrid:///eu-west-1/c/i-0abc", "qcloud:///1/ins-1",
	} {
		g.Expect(identify(providerID)).Error().To(MatchError(ContainSubstring(providerID)))
	}
	auto := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "i-0abc"}}
	auto.Labels = map[string]string{"eks.amazonaws.com/compute-type": "auto"}
	g.Expect(new(cloud).InstanceID(auto)).Error().To(MatchError(ContainSubstring("Auto Mode")))
}

func TestMissingCredentialsAreADenial(t *testing.T) {
	g := NewWithT(t)
	for _, name := range []string{
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
	} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	unsigned, err := New(t.Context(), provider.Config{Region: "eu-west-1", Endpoint: "http://127.0.0.1:9"})
	g.Expect(err).NotTo(HaveOccurred())
	_, err = unsigned.Allocate(t.Context(), provider.Allocation{})
	g.Expect(provider.KindOf(err)).To(Equal(provider.Denied), "%v", err)
	g.Expect(err).To(MatchError(ContainSubstring("none found")))
}

func TestANodeIsKarpentersBeforeItHasTheLabel(t *testing.T) {
	g, managed := NewWithT(t), securityGroups{}.ManagedByKarpenter
	for key, want := range map[string]bool{"karpenter.sh/unregistered": true, "example.com/other": false} {
		g.Expect(managed(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: key}}}})).To(Equal(want), key)
	}
	for _, key := range []string{"karpenter.sh/nodepool", "karpenter.sh/provisioner-name"} {
		var node corev1.Node
		node.Labels = map[string]string{key: "media"}
		g.Expect(managed(&node)).To(BeTrue(), key)
	}
}
