package world

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/problems"
)

// ledger is what the checks of the promises remember. World.mu guards it.
type ledger struct {
	// replies are what the API server has told each operator about each ExternalIP, not counting watches.
	replies map[replyKey][]apiReply
	// statusesLost means that the custom resources have been lost once.
	statusesLost bool
	// listedAt is when each operator has listed them all, oldest first.
	listedAt map[*Operator][]time.Time
	// published has the IP that each object last showed, and everPublished the id of every such address.
	published     map[types.UID]string
	everPublished sets.Set[string]
	// touchedAt is when somebody else last changed an address, and createdAt when it came to be.
	touchedAt, createdAt map[string]time.Time
	// changedAt is when anybody last changed it.
	changedAt map[string]time.Time
	// deletedNodes has the instances whose Node has been deleted.
	deletedNodes sets.Set[string]
	// releaseRequested has the IPs whose wait a user has ended.
	releaseRequested sets.Set[string]
	// blindSince is set while every read fails.
	blindSince time.Time
	summaries  map[types.UID]string
	// addresses has the past of every address by its id, and events the Events about each object.
	addresses map[string]addressRecord
	events    map[types.UID][]corev1.Event
	// shownBy has, by IP, the claim that showed it last.
	shownBy   map[string]*v1alpha1.ExternalIPClaim
	groups    groupLedger
	ephemeral ephemeralLedger
}

type replyKey struct {
	operator *Operator
	name     string
}

// apiReply is an ExternalIP as the API server returned it.
type apiReply struct {
	ip *v1alpha1.ExternalIP
	at time.Time
}

func newLedger() ledger {
	return ledger{
		replies: map[replyKey][]apiReply{}, listedAt: map[*Operator][]time.Time{},
		published:     map[types.UID]string{},
		everPublished: sets.New[string](), touchedAt: map[string]time.Time{}, createdAt: map[string]time.Time{},
		changedAt: map[string]time.Time{}, deletedNodes: sets.New[string](), summaries: map[types.UID]string{},
		addresses: map[string]addressRecord{}, events: map[types.UID][]corev1.Event{},
		shownBy: map[string]*v1alpha1.ExternalIPClaim{}, ephemeral: newEphemeralLedger(),
		releaseRequested: sets.New[string](),
	}
}

func (w *World) breaks(promise int, format string, args ...any) {
	w.recordBroken(fmt.Sprintf("promise %d: %s", promise, fmt.Sprintf(format, args...)))
}

func (w *World) recordBroken(line string) {
	w.Logf("BROKEN %s", line)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.broken = append(w.broken, line)
}

// Broken returns the promises that have been broken.
func (w *World) Broken() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Concat(w.broken, w.beyondRoles())
}

// observeReply notes what the API server told an operator about ExternalIPs.
func (w *World) observeReply(o *Operator, r Request, body []byte) {
	var reply struct {
		v1alpha1.ExternalIP
		Items []v1alpha1.ExternalIP `json:"items"`
	}
	if json.Unmarshal(body, &reply) != nil {
		return
	}
	now := time.Now()
	w.mu.Lock()
	switch reply.Kind {
	case "ExternalIP":
		reply.Items = append(reply.Items, reply.ExternalIP)
	case "ExternalIPList":
		w.ledger.listedAt[o] = append(w.ledger.listedAt[o], now)
	}
	for i := range reply.Items {
		key := replyKey{o, reply.Items[i].Name}
		w.ledger.replies[key] = append(w.ledger.replies[key], apiReply{&reply.Items[i], now})
	}
	w.mu.Unlock()
	if r.Write() && reply.Kind == "ExternalIP" {
		w.checkPublished(&reply.ExternalIP)
	}
}

// checkPublished requires an object to keep its IP until the user gives that up.
func (w *World) checkPublished(ip *v1alpha1.ExternalIP) {
	status := ip.Status
	summary := fmt.Sprintf("%s: wants=%q %s %s %s on=%q", ip.Name, ip.Spec.NodeName, status.State,
		problems.Of(status.Conditions, v1alpha1.ConditionReady).Reason, ip.AddressID(), status.NodeName)
	w.mu.Lock()
	before, changed := w.ledger.published[ip.UID], w.ledger.summaries[ip.UID] != summary
	w.ledger.summaries[ip.UID] = summary
	if status.State == v1alpha1.StateLost && ip.Annotations[v1alpha1.AnnotationAddressID] != "" {
		w.ledger.published[ip.UID] = ""
	} else if status.PublicIPAddress != "" {
		w.ledger.published[ip.UID] = status.PublicIPAddress
		w.ledger.everPublished.Insert(status.AddressID)
	}
	w.mu.Unlock()
	if changed {
		w.Logf("  status %s", summary)
	}
	if before != "" && status.PublicIPAddress != "" && before != status.PublicIPAddress {
		w.breaks(2, "%s went from %s to %s without being Lost", ip.Name, before, status.PublicIPAddress)
	}
}

// checkRequest looks for edits of what is the user's.
func (w *World) checkRequest(r Request, request *http.Request) {
	if r.Method != http.MethodPatch || request.GetBody == nil {
		return
	}
	var patch struct {
		Metadata struct{ Finalizers []string }
		Spec     json.RawMessage
	}
	body, _ := request.GetBody()
	text, _ := io.ReadAll(body)
	if json.Unmarshal(text, &patch) != nil {
		return
	}
	switch {
	case r.Resource == "nodes" && len(patch.Metadata.Finalizers) > 0:
		w.breaks(5, "node %s got a finalizer", r.Name)
	case patch.Spec != nil && r.Resource == "externalippools":
		w.breaks(5, "the spec of pool %s was edited", r.Name)
	case patch.Spec != nil && r.Resource == "externalips":
		if ip, _ := kube.Find[v1alpha1.ExternalIP](w.Ctx, w.Client, r.Name); ip != nil && ip.Pool() == "" {
			w.breaks(5, "the spec of %s was edited", r.Name)
		}
	}
}
