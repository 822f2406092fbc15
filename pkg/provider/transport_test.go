package provider

import (
	"net"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAFailedLookupReadsTheSameEachTime(t *testing.T) {
	lookup := &net.DNSError{Name: "sts.example", Err: "read udp 10.0.0.5:41234->10.0.0.10:53: i/o timeout"}
	NewWithT(t).Expect(TransportError("Call", &net.OpError{Op: "dial", Err: lookup})).To(
		MatchError("Call: cannot connect to the endpoint: the DNS lookup of sts.example failed"))
}
