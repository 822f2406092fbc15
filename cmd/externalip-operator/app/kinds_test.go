package app

import (
	"context"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/internal/kube"
)

// scriptedLister answers each List with the next error, and then with success.
type scriptedLister struct {
	client.Reader
	answers []error
}

func (l *scriptedLister) List(context.Context, client.ObjectList, ...client.ListOption) (err error) {
	if len(l.answers) > 0 {
		err, l.answers = l.answers[0], l.answers[1:]
	}
	return err
}

func TestTheManagerStopsOnlyOnceAnAbsentKindIsUsable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		live := &scriptedLister{answers: []error{
			&meta.NoKindMatchError{},
			apierrors.NewNotFound(schema.GroupResource{}, ""),
			syscall.ECONNREFUSED,
			apierrors.NewForbidden(schema.GroupResource{}, "", nil),
		}}
		watcher := &kindWatcher{live: live, absent: []kube.Kind{"Example"}, logger: logr.Discard()}
		g.Expect(watcher.Start(t.Context())).To(MatchError(ErrKindAppeared))
		g.Expect(live.answers).To(BeEmpty())
	})
}
