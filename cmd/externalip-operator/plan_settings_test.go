package main

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/internal/memorycluster"
)

func deploymentWith(namespace string, args ...string) client.Object {
	deployment := &appsv1.Deployment{}
	deployment.Namespace, deployment.Name = namespace, "operator"
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Args: args}}
	return deployment
}

func inherit(t *testing.T, given []string, deployments ...client.Object) (*runFlags, error) {
	t.Helper()
	g, set, flags := NewWithT(t), pflag.NewFlagSet("plan", pflag.ContinueOnError), &runFlags{}
	flags.bind(set)
	g.Expect(set.Parse(given)).To(Succeed())
	cluster, err := memorycluster.New(clock.RealClock{}, nil, deployments...)
	g.Expect(err).NotTo(HaveOccurred())
	_, err = inheritSettings(t.Context(), cluster, set)
	return flags, err
}

func TestAPlanTakesTheSettingsThatItIsNotGivenFromTheOperator(t *testing.T) {
	g := NewWithT(t)
	blue := deploymentWith("one", "--provider=aws", "--orphan-policy=Release", "--leader-elect", "--cluster-id=blue",
		"--release-after=1h", "--region=eu-west-1", "--cloud-endpoint=http://127.0.0.1:9")
	green := deploymentWith("two", "--provider=gcp", "--orphan-policy=Report", "--cluster-id=green")
	another := deploymentWith("dns", "--provider=aws", "--policy=sync")

	flags, err := inherit(t, []string{"--region=us-east-1"}, blue, another)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(flags.cloudFlags).To(Equal(cloudFlags{provider: "aws", region: "us-east-1", clusterID: "blue"}))
	g.Expect(flags.releaseAfter).To(Equal(time.Hour))

	_, err = inherit(t, nil, blue, green)
	g.Expect(err).To(MatchError(ContainSubstring("both one/operator and two/operator")))
	for _, pick := range []string{"--cluster-id=green", "--namespace=two"} {
		flags, err = inherit(t, []string{pick}, blue, green)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(flags.provider).To(Equal("gcp"))
	}
}
