package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// outageRetry is how often a request is repeated while the API server is down. Jitter makes it up to twice that.
const outageRetry = time.Second

// Unavailable reports whether err means that the API server is down or out of reach, as opposed to a refusal.
func Unavailable(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		// This one has the code of a timeout, but asks for a different request.
		mustRelist := apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
		return status.ErrStatus.Code >= http.StatusInternalServerError && !mustRelist
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	_, isNetwork := errors.AsType[net.Error](err)
	return isNetwork || utilnet.IsProbableEOF(err)
}

// RetryWhileUnavailable repeats a request at a steady pace until the API server answers it or ctx ends.
func RetryWhileUnavailable[T any](ctx context.Context, request func() (T, error)) (T, error) {
	const triesPerLogLine = 30
	for tries := 0; ; tries++ {
		result, err := request()
		if !Unavailable(err) || ctx.Err() != nil {
			return result, err
		}
		if tries%triesPerLogLine == 0 {
			log.FromContext(ctx).Error(err, "Waiting for the API server")
		}
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(wait.Jitter(outageRetry, 1)):
		}
	}
}
