package provider

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"
)

// CallTimeout bounds one call. It is shorter than the time for which an unknown outcome is looked for.
const CallTimeout = 10 * time.Second

// TransportError describes a call that got no usable reply, in words that stay the same from try to try.
func TransportError(action string, err error) *Error {
	return &Error{Kind: OutcomeUnknown, Action: action, Message: transportCause(err)}
}

func transportCause(err error) string {
	opErr, isNetwork := errors.AsType[*net.OpError](err)
	certErr, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	dnsErr, isLookup := errors.AsType[*net.DNSError](err)
	switch {
	case isLookup:
		// The resolver's own text names a local port, which differs each time.
		return "cannot connect to the endpoint: the DNS lookup of " + dnsErr.Name + " failed"
	case isNetwork && opErr.Op == "dial":
		return "cannot connect to the endpoint: " + rootCause(opErr).Error()
	case errors.Is(err, context.DeadlineExceeded):
		return "no reply in time"
	case isCertificate:
		return certErr.Error()
	case isNetwork:
		return "the connection broke: " + rootCause(opErr).Error()
	}
	return "the reply was lost or unreadable"
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
