package kube

import (
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/pkg/placement"
)

// maxNote is the API server's limit.
const maxNote = 1024

// Announcer records Events, and repeats none: a wait is announced when it begins or its cause changes.
type Announcer struct {
	recorder events.EventRecorder
	last     *cache.LRUExpireCache
}

// NewAnnouncer returns an Announcer that has said nothing yet.
func NewAnnouncer(recorder events.EventRecorder) *Announcer {
	return &Announcer{recorder: recorder, last: cache.NewLRUExpireCache(1 << 14)}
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
	key := topic{object.GetUID(), subject}
	if last, said := a.last.Get(key); said && last == news {
		return
	}
	a.last.Add(key, news, 365*24*time.Hour)
	a.Record(object, news)
}

// Forget lets an object's last Event be announced again.
func (a *Announcer) Forget(object client.Object) { a.last.Remove(topic{object: object.GetUID()}) }

// Record records an Event, for callers who know that it is news.
func (a *Announcer) Record(object client.Object, news placement.Problem) {
	severity := corev1.EventTypeWarning
	if news.Routine() {
		severity = corev1.EventTypeNormal
	}
	note := news.Message
	if len(note) > maxNote {
		note = strings.ToValidUTF8(note[:maxNote], "")
	}
	// The recorder folds Events that differ only in their note, but keeps those with different actions apart.
	action := fmt.Sprintf("Reconcile-%08x", crc32.ChecksumIEEE([]byte(note)))
	a.recorder.Eventf(object, nil, severity, string(news.Reason), action, "%s", note)
}
