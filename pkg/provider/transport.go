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
	message := "the reply was lost or unreadable"
	opErr, onTheWire := errors.AsType[*net.OpError](err)
	if onTheWire && opErr.Op == "dial" {
		message = "cannot connect to the endpoint: " + rootCause(opErr).Error()
	} else if errors.Is(err, context.DeadlineExceeded) {
		message = "no reply in time"
	} else if certErr, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		message = certErr.Error()
	} else if onTheWire {
		message = "the connection broke: " + rootCause(opErr).Error()
	}
	return &Error{Kind: OutcomeUnknown, Action: action, Message: message}
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
