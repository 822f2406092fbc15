//go:build moto

// Package moto runs an EC2 that nobody here wrote, on loopback.
package moto

import (
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/aws"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
)

// Start returns the real provider, pointed at a new account with two instances.
func Start(t *testing.T) (provider.Provider, [2]string) {
	sim.Isolate()
	g := NewWithT(t)
	address, err := cluster.FreeAddress(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	host, port, _ := net.SplitHostPort(address)
	moto := exec.Command(cluster.Tool("moto_server"), "--host", host, "--port", port)
	g.Expect(moto.Start()).To(Succeed())
	t.Cleanup(func() {
		_ = moto.Process.Kill()
		_ = moto.Wait()
	})

	settings := provider.Config{Region: "eu-west-1", Endpoint: "http://" + address}
	cloud, err := aws.New(t.Context(), settings)
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(cloud.List).WithContext(t.Context()).
		WithTimeout(2 * time.Minute).WithPolling(200 * time.Millisecond).Should(BeEmpty())
	sdk, err := config.LoadDefaultConfig(t.Context(),
		config.WithRegion(settings.Region), config.WithBaseEndpoint(settings.Endpoint))
	g.Expect(err).NotTo(HaveOccurred())
	launched, err := ec2.NewFromConfig(sdk).RunInstances(t.Context(), &ec2.RunInstancesInput{
		ImageId: new("ami-12345678"), MinCount: new(int32(2)), MaxCount: new(int32(2)),
		SecurityGroups: []string{"default"},
	})
	g.Expect(err).NotTo(HaveOccurred())
	return cloud, [2]string{*launched.Instances[0].InstanceId, *launched.Instances[1].InstanceId}
}
