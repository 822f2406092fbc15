package kube

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/pkg/placement"
)

const (
	// maxNote is the API server's limit.
	maxNote = 1024
	// The recorder sends each Event at once, so thousands of waiting nodes would swamp the API server and cost
	// us the Lease. They are queued and paced, and routine ones are dropped while the queue is long.
	eventsPerSecond = 25
	eventBurst      = 10
	routineBacklog  = 500
	maxBacklog      = 10000
)

// Announcer records Events, and repeats none: a wait is announced when it begins or its cause changes.
type Announcer struct {
	recorder events.EventRecorder
	scheme   *runtime.Scheme
	last     *cache.LRUExpireCache
	queue    chan *announcement
}

type announcement struct {
	about *corev1.ObjectReference
	news  placement.Problem
}

// NewAnnouncer returns an Announcer that has said nothing yet.
func NewAnnouncer(recorder events.EventRecorder, scheme *runtime.Scheme) *Announcer {
	return &Announcer{recorder: recorder, scheme: scheme, last: cache.NewLRUExpireCache(1 << 14), queue: make(chan *announcement, maxBacklog)}
}

type topic struct {
	object  types.UID
	subject string
}

// Announce records an Event unless it is the last one about this object.
func (a *Announcer) Announce(object client.Object, news placement.Problem) {
	a.AnnounceOn(object, "", news)
}

// AnnounceOn does the same for one of several subjects that an object has.
func (a *Announcer) AnnounceOn(object client.Object, subject string, news placement.Problem) {
	key, sum := topic{object.GetUID(), subject}, checksum(news)
	if last, said := a.last.Get(key); said && last == sum {
		return
	}
	a.last.Add(key, sum, 365*24*time.Hour)
	a.Record(object, news)
}

// Forget lets an object's last Event be announced again.
func (a *Announcer) Forget(object client.Object) { a.last.Remove(topic{object: object.GetUID()}) }

// Record records an Event, for callers who know that it is news.
func (a *Announcer) Record(object client.Object, news placement.Problem) {
	about, err := reference.GetReference(a.scheme, object)
	if err != nil || news.Routine() && len(a.queue) >= routineBacklog {
		return
	}
	select {
	case a.queue <- &announcement{about, news}:
	default:
	}
}

// Start sends Events until ctx ends.
func (a *Announcer) Start(ctx context.Context) error {
	for pace := rate.NewLimiter(eventsPerSecond, eventBurst); pace.Wait(ctx) == nil; {
		select {
		case <-ctx.Done():
		case next := <-a.queue:
			a.send(next.about, next.news)
		}
	}
	return nil
}

func (a *Announcer) send(about *corev1.ObjectReference, news placement.Problem) {
	severity := corev1.EventTypeWarning
	if news.Routine() {
		severity = corev1.EventTypeNormal
	}
	note := news.Message
	if len(note) > maxNote {
		note = strings.ToValidUTF8(note[:maxNote], "")
	}
	// The recorder folds Events that differ only in their note, but keeps those with different actions apart.
	action := fmt.Sprintf("Reconcile-%08x", checksum(news))
	a.recorder.Eventf(about, nil, severity, string(news.Reason), action, "%s", note)
}

func checksum(news placement.Problem) uint32 {
	return crc32.ChecksumIEEE([]byte(string(news.Reason) + news.Message))
}
