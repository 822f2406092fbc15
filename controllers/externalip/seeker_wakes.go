package externalip

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
)

// firstSeekers is how many of the floating addresses that find no vacant node are told of one at once. Each looks at
// all its nodes, so telling them all of every node would cost the cube of their number.
const firstSeekers = 2

// seekerWakes tells the other addresses of a node a moment later, unless it has been taken by then.
type seekerWakes struct {
	mu sync.Mutex
	// offerAgain is nil until the controller has started.
	offerAgain func(node string)
	// offered are the nodes for which that is about to be called.
	offered sets.Set[string]
}

func (r *Reconciler) startSeekerWakes(ctx context.Context, queue kube.Queue) error {
	r.seekers.mu.Lock()
	defer r.seekers.mu.Unlock()
	r.seekers.offered = sets.New[string]()
	r.seekers.offerAgain = func(node string) { r.offerToAll(ctx, queue, node) }
	return nil
}

// offerLater reports whether the node will be offered to all in a moment.
func (r *Reconciler) offerLater(node string) bool {
	w := &r.seekers
	w.mu.Lock()
	defer w.mu.Unlock()
	offer := w.offerAgain
	if offer != nil && !w.offered.Has(node) {
		w.offered.Insert(node)
		time.AfterFunc(r.Timing.Poll, func() {
			w.mu.Lock()
			w.offered.Delete(node)
			w.mu.Unlock()
			offer(node)
		})
	}
	return offer != nil
}

func (r *Reconciler) offerToAll(ctx context.Context, queue kube.Queue, name string) {
	node, _ := kube.Find[corev1.Node](ctx, r.Client, name) // The cache only fails while it stops.
	if node == nil || ctx.Err() != nil {
		return
	}
	l := r.lookups()
	switch {
	case !lookup.NodeOf(node, r.Cloud).Ready || l.isHeld(ctx, name):
	case r.destinations.isChosen(name): // No event tells when an address gives its choice up.
		r.offerLater(name)
	default:
		l.add(ctx, kube.ByTrait, selecting(node), kube.Seeking)
		kube.Enqueue(queue, false, l.requests)
	}
}

// addFirstSeekers adds the floating addresses that might go to a node, unless one has chosen it. Of those that find
// none vacant, it adds only the first by name.
func (l *lookups) addFirstSeekers(ctx context.Context, node *corev1.Node) {
	if l.reconciler.destinations.isChosen(node.Name) && l.reconciler.offerLater(node.Name) {
		return
	}
	seekers, err := kube.ByTrait.IPs(ctx, l.cache, kube.Seeking)
	l.err = errors.Join(l.err, err)
	selects, room := selecting(node), firstSeekers
	var lackingNode []*v1alpha1.ExternalIP
	for i := range seekers {
		if ip := &seekers[i]; kube.FindsNoVacantNode(ip) {
			lackingNode = append(lackingNode, ip)
		} else if selects(ip) {
			l.requests = append(l.requests, kube.Requests(ip.Name)...)
		}
	}
	slices.SortFunc(lackingNode, func(a, b *v1alpha1.ExternalIP) int { return cmp.Compare(a.Name, b.Name) })
	for _, ip := range lackingNode {
		if room <= 0 && l.reconciler.offerLater(node.Name) {
			return
		}
		if selects(ip) {
			l.requests, room = append(l.requests, kube.Requests(ip.Name)...), room-1
		}
	}
}
