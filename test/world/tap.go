package world

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

var errCut = errors.New("the connection is cut")

// Request is one request of an operator to the API server.
type Request struct {
	Method, Resource, Name string
	Watch                  bool
}

// Write reports whether the request asks for a change.
func (r Request) Write() bool { return r.Method != http.MethodGet }

// APIFault is what goes wrong with a request. The zero value is nothing.
type APIFault struct {
	// Status refuses the request with that HTTP status.
	Status int
	// LoseReply lets it take effect and cuts the connection.
	LoseReply bool
	// Then runs once it has had its effect, before the reply.
	Then func()
}

// InjectAPI decides the fault of each request from now on, Events aside. nil ends that.
func (w *World) InjectAPI(faults func(Request) APIFault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.apiFaults = faults
}

// tap sits between an operator and the API server.
type tap struct {
	operator *Operator
	writes   atomic.Int64

	mu sync.Mutex
	// gates block the watches of a resource until they are closed.
	gates   map[string]chan struct{}
	watches []io.Closer
	// watchesEnd has, by resource, the channels that close when the operator ends its watches.
	watchesEnd map[string][]<-chan struct{}
}

func newTap(o *Operator) *tap {
	return &tap{operator: o, gates: map[string]chan struct{}{}, watchesEnd: map[string][]<-chan struct{}{}}
}

// Watches reports whether the operator has a watch of a resource that it has not ended.
func (t *tap) Watches(resource string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, ended := range t.watchesEnd[resource] {
		select {
		case <-ended:
		default:
			return true
		}
	}
	return false
}

// Writes counts the operator's requests for a change, Events aside.
func (t *tap) Writes() int64 { return t.writes.Load() }

// Stall keeps the operator's cache of a resource, such as "nodes", from learning anything until resume is called.
func (t *tap) Stall(resource string) (resume func()) {
	gate := make(chan struct{})
	t.mu.Lock()
	defer t.mu.Unlock()
	t.gates[resource] = gate
	return sync.OnceFunc(func() { close(gate) })
}

// CutWatches ends every watch, as the restart of an API server does.
func (t *tap) CutWatches() {
	t.mu.Lock()
	watches := t.watches
	t.watches = nil
	t.mu.Unlock()
	for _, watch := range watches {
		_ = watch.Close()
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (t *tap) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) { return t.roundTrip(next, request) })
}

func parse(request *http.Request) Request {
	parts := strings.Split(strings.Trim(request.URL.Path, "/"), "/")
	if parts[0] == "apis" {
		parts = parts[1:]
	}
	parts = parts[min(2, len(parts)):] // What follows the group and the version.
	if len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	parts = append(parts, "", "")
	return Request{
		Method:   request.Method,
		Resource: parts[0],
		Name:     parts[1],
		Watch:    request.URL.Query().Get("watch") == "true",
	}
}

func (t *tap) roundTrip(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	o, w, r := t.operator, t.operator.world, parse(request)
	if r.Write() {
		jitter()
	}
	w.mu.Lock()
	faults := w.apiFaults
	w.mu.Unlock()
	var fault APIFault
	if r.Resource != "events" && faults != nil && !o.Dead() {
		fault = faults(r)
	}
	if o.Dead() {
		return nil, errCut
	}
	if r.Resource == "events" {
		return w.sendEvent(next, request)
	}
	if fault.Status != 0 || fault.LoseReply {
		w.Logf("fault in %s %s/%s: status=%d replyLost=%t", r.Method, r.Resource, r.Name, fault.Status, fault.LoseReply)
	}
	if fault.Status != 0 {
		return refuse(request, fault.Status), nil
	}
	if r.Write() {
		t.writes.Add(1)
		w.checkRequest(r, request)
	}

	response, err := next.RoundTrip(t.confined(r, request))
	if err != nil {
		return nil, err
	}
	if r.Watch {
		response.Body = t.gated(r.Resource, request, response.Body)
		return response, nil
	}
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	if r.Resource == "externalips" && response.StatusCode < http.StatusMultipleChoices {
		w.observeReply(o, r, body)
	}
	if r.Resource == "externalipclaims" && r.Write() && response.StatusCode < http.StatusMultipleChoices {
		w.observeClaim(body)
	}
	if fault.Then != nil {
		fault.Then()
	}
	if fault.LoseReply || o.Dead() {
		return nil, errCut
	}
	return response, nil
}

// confined hides other worlds' objects from lists and watches.
func (t *tap) confined(r Request, request *http.Request) *http.Request {
	w := t.operator.world
	if w.Shared && r.Method == http.MethodPost && r.Resource == "externalipclaims" {
		return w.withLabelledClaim(request)
	}
	if !w.Shared || r.Write() || r.Name != "" || r.Resource == "namespaces" {
		return request
	}
	request = request.Clone(request.Context())
	query := request.URL.Query()
	query.Set(
		"labelSelector",
		strings.TrimPrefix(query.Get("labelSelector")+","+v1alpha1.LabelWatchFilter+"="+w.ID, ","),
	)
	request.URL.RawQuery = query.Encode()
	return request
}

type gatedBody struct {
	io.ReadCloser
	wait func()
}

func (b gatedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	jitter()
	b.wait()
	return n, err
}

func (t *tap) gated(resource string, request *http.Request, body io.ReadCloser) io.ReadCloser {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watches = append(t.watches, body)
	t.watchesEnd[resource] = append(t.watchesEnd[resource], request.Context().Done())
	return gatedBody{body, func() {
		t.mu.Lock()
		gate := t.gates[resource]
		t.mu.Unlock()
		if gate != nil {
			select {
			case <-gate:
			case <-request.Context().Done():
			}
		}
	}}
}

func refuse(request *http.Request, code int) *http.Response {
	body, _ := json.Marshal(metav1.Status{ //nolint:errchkjson // It has nothing that could fail.
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure,
		Code: int32(code), Message: "injected " + http.StatusText(code), //nolint:gosec // An HTTP status.
	})
	return reply(request, code, body)
}

func reply(request *http.Request, code int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: code, Request: request, Body: io.NopCloser(bytes.NewReader(body)),
		Header: http.Header{"Content-Type": {"application/json"}},
	}
}
