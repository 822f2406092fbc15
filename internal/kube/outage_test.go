package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/url"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

var errRefused = &url.Error{Op: "Get", Err: syscall.ECONNREFUSED}

func TestAnOutageIsToldFromARefusal(t *testing.T) {
	tooLarge := apierrors.NewTimeoutError("", 1)
	tooLarge.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge}}
	for _, test := range []struct {
		err  error
		want bool
	}{
		{nil, false},
		{errRefused, true},
		{io.ErrUnexpectedEOF, true},
		{context.DeadlineExceeded, true},
		{apierrors.NewServiceUnavailable("starting"), true},
		{apierrors.NewInternalError(errors.New("etcd is down")), true},
		{apierrors.NewUnauthorized(""), false},
		{apierrors.NewResourceExpired(""), false},
		{apierrors.NewTooManyRequests("", 1), false},
		{tooLarge, false},
		{&url.Error{Op: "Get", Err: &tls.CertificateVerificationError{}}, false},
	} {
		NewWithT(t).Expect(Unavailable(test.err)).To(Equal(test.want), "%#v", test.err)
	}
}

func TestAnInformerSyncsSoonAfterALongOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		returnsAt := time.Now().Add(10 * time.Minute)
		informer := newInformer(&toolscache.ListWatch{
			ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				return &corev1.NodeList{}, nil
			},
			WatchFuncWithContext: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
				if time.Now().Before(returnsAt) {
					return nil, errRefused
				}
				if options.SendInitialEvents != nil {
					return nil, apierrors.NewBadRequest("this server cannot stream a list")
				}
				return watch.NewFake(), nil
			},
		}, &corev1.Node{}, 0, nil)
		go informer.RunWithContext(t.Context())
		time.Sleep(time.Until(returnsAt) + 2*outageRetry)
		synctest.Wait()
		NewWithT(t).Expect(informer.HasSynced()).To(BeTrue())
	})
}
