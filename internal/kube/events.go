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

	"externalip.dev/operator/api/v1alpha1"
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
	// The last Event about a topic is forgotten only to make room for another.
	rememberedTopics = 1 << 14
	forever          = 365 * 24 * time.Hour
)

// News is what an Event says. A problems.Problem is one.
type News interface {
	// Event returns the reason, the whole message, and the remedy with which that message ends.
	Event() (reason v1alpha1.Reason, message, remedy string)
	// Routine reports whether it needs nobody's attention.
	Routine() bool
}

// Announcer records Events, and repeats none: a wait is announced when it begins or its cause changes.
type Announcer struct {
	recorder events.AnnotatedEventRecorder
	scheme   *runtime.Scheme
	last     *cache.LRUExpireCache
	queue    chan *announcement
}

type announcement struct {
	about *corev1.ObjectReference
	news  News
}

// NewAnnouncer returns an Announcer that has said nothing yet.
func NewAnnouncer(recorder events.AnnotatedEventRecorder, scheme *runtime.Scheme) *Announcer {
	return &Announcer{
		recorder: recorder,
		scheme:   scheme,
		last:     cache.NewLRUExpireCache(rememberedTopics),
		queue:    make(chan *announcement, maxBacklog),
	}
}

type topic struct {
	object  types.UID
	subject string
}

// Announce records an Event unless it is the last one about this object.
func (a *Announcer) Announce(object client.Object, news News) {
	a.AnnounceOn(object, "", news)
}

// AnnounceOn does the same for one of several subjects that an object has.
func (a *Announcer) AnnounceOn(object client.Object, subject string, news News) {
	key, sum := topic{object.GetUID(), subject}, checksum(news)
	if last, said := a.last.Get(key); said && last == sum {
		return
	}
	a.last.Add(key, sum, forever)
	a.Record(object, news)
}

// Forget lets an object's last Event be announced again.
func (a *Announcer) Forget(object client.Object) { a.last.Remove(topic{object: object.GetUID()}) }

// Record records an Event, for callers who know that it is news.
func (a *Announcer) Record(object client.Object, news News) {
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
	pace := rate.NewLimiter(eventsPerSecond, eventBurst)
	for pace.Wait(ctx) == nil {
		select {
		case <-ctx.Done():
		case next := <-a.queue:
			a.send(next.about, next.news)
		}
	}
	return nil
}

func (a *Announcer) send(about *corev1.ObjectReference, news News) {
	severity := corev1.EventTypeWarning
	if news.Routine() {
		severity = corev1.EventTypeNormal
	}
	reason, note, remedy := news.Event()
	if len(note) > maxNote {
		note = strings.ToValidUTF8(note[:maxNote], "")
	}
	// The recorder folds Events that differ only in their note, but keeps those with different actions apart.
	action := fmt.Sprintf("Reconcile-%08x", checksum(news))
	var annotations map[string]string
	if remedy != "" {
		annotations = map[string]string{v1alpha1.AnnotationRemedy: remedy}
	}
	a.recorder.AnnotatedEventf(about, nil, annotations, severity, string(reason), action, "%s", note)
}

func checksum(news News) uint32 {
	reason, message, _ := news.Event()
	return crc32.ChecksumIEEE([]byte(string(reason) + message))
}
