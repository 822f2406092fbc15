package world

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
)

// addressRecord is what has happened to an address. Events arrive late, so they are judged by the past.
type addressRecord struct {
	id, ip string
	gone   bool
	// wasGone stays set if the address comes back.
	wasGone bool
	// releasedAt is when an operator's release ended it, and releasedFor the object that its tags named then.
	releasedAt  time.Time
	releasedFor string
	// detached means that it has left an instance when the operator did not mean it to.
	detached bool
	// departures counts how often an operator took it off an instance.
	departures int
	// clusters are the values that its cluster tag has had.
	clusters []string
	// dueTimes are those that it has been marked with.
	dueTimes []time.Time
}

// after returns the record with one more change.
func (r addressRecord) after(change cloudmodel.Change, byOperator bool) addressRecord {
	before, after, call := change.Before, change.After, change.Call
	latest := cmp.Or(after, before)
	r.id, r.ip, r.gone = latest.ID, cmp.Or(latest.IP, r.ip), after == nil
	r.wasGone = r.wasGone || r.gone
	if byOperator && before != nil && after != nil && before.Instance != "" && before.Instance != after.Instance {
		r.departures++
	}
	r.clusters = append(r.clusters, latest.Tags[v1alpha1.TagCluster])
	if Marked(*latest) {
		r.dueTimes = append(r.dueTimes, DueAt(*latest))
	}
	if call.Operation == cloudmodel.OpRelease && r.gone && byOperator {
		r.releasedAt, r.releasedFor = time.Now(), latest.Tags[v1alpha1.TagName]
	}
	if before != nil && after != nil && before.Instance != "" && before.Instance != after.Instance {
		moved := call.Operation == cloudmodel.OpAssociate && after.Instance != ""
		intended := byOperator && !call.Late && (call.Operation == cloudmodel.OpDisassociate || moved)
		failedToBind := change.Deferred && before.Phase == cloudmodel.Binding
		r.detached = r.detached || !intended && !failedToBind
	}
	return r
}

// sendEvent checks an operator's Event and passes it on. A shared world keeps it from the API server, since
// thousands of histories would spend their time on Events.
func (w *World) sendEvent(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	// A patch only counts the repeats of an Event.
	if request.Method == http.MethodPost {
		event, err := decodeEvent(request)
		if err != nil {
			w.recordBroken("an Event cannot be read: " + err.Error())
			return nil, err
		}
		w.observeEvent(event)
	}
	if w.Shared {
		return reply(request, http.StatusCreated, []byte(`{"apiVersion": "events.k8s.io/v1", "kind": "Event"}`)), nil
	}
	return next.RoundTrip(request)
}

func decodeEvent(request *http.Request) (corev1.Event, error) {
	body, err := request.GetBody()
	if err != nil {
		return corev1.Event{}, err
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return corev1.Event{}, err
	}
	var sent eventsv1.Event
	_, _, err = scheme.Codecs.UniversalDeserializer().Decode(data, nil, &sent)
	return corev1.Event{
		ObjectMeta: sent.ObjectMeta, InvolvedObject: sent.Regarding, EventTime: sent.EventTime,
		Type: sent.Type, Reason: sent.Reason, Message: sent.Note,
	}, err
}

func (w *World) observeEvent(event corev1.Event) {
	about := event.InvolvedObject
	w.mu.Lock()
	w.ledger.events[about.UID] = append(w.ledger.events[about.UID], event)
	w.mu.Unlock()

	check := eventChecks[v1alpha1.Reason(event.Reason)]
	if check == nil {
		return
	}
	line := fmt.Sprintf("Event %s on %s: %s", event.Reason, about.Name, event.Message)
	w.Logf("  %s", line)
	if objection := check(w.auditOf(event)); objection != "" {
		w.recordBroken("false " + line + ": " + objection)
	}
}

// eventAudit is an Event and the facts that bear on it.
type eventAudit struct {
	*World
	event corev1.Event
	// mentioned are the names and other terms in its message.
	mentioned sets.Set[string]
	// address is the one that it mentions, or zero.
	address addressRecord
}

func (w *World) auditOf(event corev1.Event) eventAudit {
	a := eventAudit{World: w, event: event, mentioned: sets.New[string]()}
	for term := range strings.FieldsSeq(event.Message) {
		a.mentioned.Insert(strings.Trim(term, `().,;:"`))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, address := range w.ledger.addresses {
		if a.mentioned.HasAny(address.id, address.ip) {
			a.address = address
		}
	}
	return a
}

// eventChecks return why an Event is false, or "".
var eventChecks = map[v1alpha1.Reason]func(eventAudit) string{
	v1alpha1.ReasonDetached: eventAudit.checkDetached,
	v1alpha1.ReasonReleased: eventAudit.checkReleased,
	v1alpha1.ReasonRetained: eventAudit.checkRetained,
	v1alpha1.ReasonLost:     eventAudit.checkLost,
	v1alpha1.ReasonOrphaned: eventAudit.checkOrphaned,
	v1alpha1.ReasonHandover: eventAudit.checkHandover,

	v1alpha1.ReasonReleaseScheduled: eventAudit.checkReleaseScheduled,
}

// versions returns an ExternalIP as the API server has shown it to any operator, in no order.
func (a eventAudit) versions(name string, uid types.UID) (versions []apiReply) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, operator := range a.operators {
		for _, version := range a.ledger.replies[replyKey{operator, name}] {
			if version.ip.UID == uid {
				versions = append(versions, version)
			}
		}
	}
	return versions
}

func (a eventAudit) checkDetached() string {
	if !a.address.detached {
		return "nobody detached the address"
	}
	return ""
}

func (a eventAudit) checkReleased() string {
	if !a.address.gone {
		return "the cloud has not released the address"
	}
	return ""
}

func (a eventAudit) checkRetained() string {
	about := a.event.InvolvedObject
	deleting := func(version apiReply) bool { return version.ip.Deleting() }
	switch {
	case a.address.id == "":
		return "there was never such an address"
	case a.address.releasedFor == about.Name && a.address.releasedAt.Before(a.event.EventTime.Time):
		return "the operator has released the address"
	case !slices.ContainsFunc(a.versions(about.Name, about.UID), deleting):
		return "the object was not deleted"
	}
	return ""
}

func (a eventAudit) checkLost() string {
	if a.address.id != "" && !a.address.wasGone {
		return "the address exists"
	}
	return ""
}

func (a eventAudit) checkOrphaned() string {
	for _, group := range a.Cloud.Groups() {
		if a.mentioned.Has(group.ID) && a.ours(group) {
			return a.checkOrphanedGroup(group.Tags[v1alpha1.TagFirewall])
		}
	}
	if a.Cloud.GCE != nil {
		for _, rule := range a.Cloud.GCE.Rules() {
			if _, firewall, tagged := strings.Cut(rule.Description, v1alpha1.TagFirewall+"="); tagged &&
				a.mentioned.Has(rule.Name) {
				return a.checkOrphanedGroup(strings.TrimSuffix(firewall, ")"))
			}
		}
	}
	if !slices.Contains(a.address.clusters, a.Operator().Options.ClusterID) {
		return "the address was never tagged for this cluster"
	}
	var ips v1alpha1.ExternalIPList
	if err := a.Client.List(a.Ctx, &ips, a.mine()); err != nil {
		return "it cannot be checked: " + err.Error()
	}
	// An object may take the address between the sweep and its Event.
	sweptAfter := a.event.EventTime.Add(-transit)
	hadIt := func(version apiReply) bool {
		return version.ip.AddressID() == a.address.id && version.at.Before(sweptAfter)
	}
	for _, ip := range ips.Items {
		if ip.AddressID() == a.address.id && slices.ContainsFunc(a.versions(ip.Name, ip.UID), hadIt) {
			return "ExternalIP " + ip.Name + " has the address"
		}
	}
	return ""
}

func (a eventAudit) checkHandover() string {
	about, assigned := a.event.InvolvedObject, sets.New[string]()
	for _, version := range a.versions(about.Name, about.UID) {
		if node := version.ip.Spec.NodeName; node != "" {
			assigned.Insert(node)
		}
	}
	if assigned.Intersection(a.mentioned).Len() < 2 {
		return fmt.Sprintf("the member has only been assigned to %v", sets.List(assigned))
	}
	return ""
}
