//go:build moto

package conformance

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

// TestMoto checks the wire format against an EC2 that nobody here wrote. moto does not say which instance an
// interface's address is on, and enforces little, so only the ordinary path runs.
func TestMoto(t *testing.T) {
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
		ImageId: new("ami-12345678"), MinCount: new(int32(1)), MaxCount: new(int32(1)),
		SecurityGroups: []string{"default"},
	})
	g.Expect(err).NotTo(HaveOccurred())
	instance := *launched.Instances[0].InstanceId

	s := newSubject(t, cloud, [2]string{instance})
	s.tags()
	bound := s.associate(s.allocate(), instance)
	s.Expect(bound.Association.InterfaceID).To(Equal(s.instance(instance).Interfaces[0].ID))
	s.release(bound)
	s.unknownIDs()
	s.groupLife()
}
