//go:build moto

package conformance

import (
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/test/moto"
)

// TestMoto checks the wire format against an EC2 that nobody here wrote. moto does not say which instance an
// interface's address is on, and enforces little, so only the ordinary path runs.
func TestMoto(t *testing.T) {
	cloud, instances := moto.Start(t)
	instance := instances[0]
	s := newSubject(t, cloud, [2]string{instance})
	s.tags()
	bound := s.associate(s.allocate(), instance)
	s.Expect(bound.Association.InterfaceID).To(Equal(s.instance(instance).Interfaces[0].ID))
	s.release(bound)
	s.unknownIDs()
	s.groupLife()
}
