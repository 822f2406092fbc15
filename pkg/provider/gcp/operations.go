package gcp

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/pkg/provider"
)

const (
	// unansweredFor is how long the operation of a call that got no reply is looked for.
	unansweredFor = 2 * time.Minute
	// outcomeFor is how long the end of an operation is remembered.
	outcomeFor = 10 * time.Minute
)

// operation is a write that the cloud may be working on. Its resource shows nothing of that.
type operation struct {
	write
	requestID string
	// name is the cloud's. It tells the operation from an earlier one whose request id the cloud has forgotten.
	name string
	// It concerns an address, an instance, both, or a VPC rule.
	addressID, instanceID, ruleName string
	// addressName is only set for an allocation.
	addressName string
	// heardAt is when it was sent, or last shown by the cloud. accepted means that the cloud has shown it.
	heardAt  time.Time
	accepted bool
	// acceptedAt is when the cloud first showed it.
	acceptedAt time.Time
}

// subject is what an operation's outcome is asked for by.
func (o operation) subject() string {
	return cmp.Or(o.addressID, o.instanceID, o.ruleName)
}

func (o operation) place() string {
	if o.ruleName != "" {
		return global
	}
	zone, _ := zoneAndName(o.instanceID)
	return zone
}

// operations remembers those that have not ended, and how the last one for each address and instance went.
type operations struct {
	mu       sync.Mutex
	open     map[string]operation
	progress map[string]provider.Progress
	// last has the request id that each progress belongs to.
	last map[string]string
	// The operations of an earlier leader are looked for twice: at once, and when its last call must have arrived.
	// These are the beginnings of the first search and of the latest.
	firstSearch, lastSearch time.Time
}

func newOperations() *operations {
	return &operations{
		open: map[string]operation{}, progress: map[string]provider.Progress{}, last: map[string]string{},
	}
}

func (c *cloud) Progress(addressID string) provider.Progress {
	return c.operations.progressOf(addressID)
}

func (t *operations) progressOf(subject string) provider.Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.progress[subject]
}

// unanswered returns the request id of the same write, if that has been sent and may yet arrive.
func (t *operations) unanswered(wanted operation) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, o := range t.open {
		if !o.accepted && o.write == wanted.write && o.addressID == wanted.addressID &&
			o.instanceID == wanted.instanceID {
			return id
		}
	}
	return ""
}

// begin notes a call. shown is the reply, or nil if there was none.
func (t *operations) begin(o operation, shown *compute.Operation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o.heardAt = time.Now()
	t.open[o.requestID] = o
	if shown != nil {
		t.update(o, shown)
	}
}

// see notes what a list shows of an operation, if that is still open.
func (t *operations) see(shown *compute.Operation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if o, open := t.open[shown.ClientOperationId]; open && (!o.accepted || o.name == shown.Name) {
		t.update(o, shown)
	}
}

func (t *operations) update(o operation, shown *compute.Operation) {
	if o.write == reserve && shown.TargetId != 0 {
		o.addressID, o.addressName = addressID(shown.TargetId), path.Base(shown.TargetLink)
	}
	o.acceptedAt = cmp.Or(o.acceptedAt, time.Now())
	first, progress := !o.accepted, provider.Progress{Operation: o.operation, BeganAt: o.acceptedAt}
	o.accepted, o.name, o.heardAt = true, shown.Name, time.Now()
	t.open[o.requestID] = o
	if o.ruleName != "" {
		progress.Err = t.progress[o.ruleName].Err
	}
	if shown.Status == "DONE" {
		progress.EndedAt, progress.Err = o.heardAt, failureOf(o.action, shown)
		delete(t.open, o.requestID)
	}
	// The end of an earlier write must not pass for that of the last.
	if first || t.last[o.subject()] == o.requestID {
		t.last[o.subject()] = o.requestID
		t.progress[o.subject()] = progress
	}
}

// list returns the open operations, and forgets what is too old to matter.
func (t *operations) list() []operation {
	t.mu.Lock()
	defer t.mu.Unlock()
	for subject, progress := range t.progress {
		if !progress.EndedAt.IsZero() && time.Since(progress.EndedAt) > outcomeFor {
			t.forget(subject)
		}
	}
	return slices.Collect(maps.Values(t.open))
}

// running returns the open operations that the cloud has shown.
func (t *operations) running() []operation {
	return slices.DeleteFunc(t.list(), func(o operation) bool { return !o.accepted })
}

// miss notes that a list lacks an operation. One that stays away has never arrived, or has been deleted.
func (t *operations) miss(requestID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if o, open := t.open[requestID]; open && time.Since(o.heardAt) > unansweredFor {
		delete(t.open, requestID)
		if t.last[o.subject()] == requestID {
			t.forget(o.subject())
		}
	}
}

func (t *operations) forget(subject string) {
	delete(t.progress, subject)
	delete(t.last, subject)
}

// allProgress returns a copy.
func (t *operations) allProgress() map[string]provider.Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.progress)
}

// Resume makes the next read look for running operations again.
func (c *cloud) Resume() {
	for _, t := range []*operations{c.operations, c.ruleOperations} {
		t.mu.Lock()
		t.firstSearch, t.lastSearch = time.Time{}, time.Time{}
		t.mu.Unlock()
	}
}

func (t *operations) searchIsDue() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	second := t.firstSearch.Add(provider.CallTimeout)
	return t.firstSearch.IsZero() || t.lastSearch.Before(second) && time.Now().After(second)
}

// follow is adopt for the result of a whole search.
func (t *operations) follow(running []*compute.Operation, searchedAt time.Time) {
	t.adopt(running, searchedAt)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.firstSearch, t.lastSearch = cmp.Or(t.firstSearch, searchedAt), searchedAt
}

// adopt takes up those of the running operations that an operator began, and that are not known yet.
func (t *operations) adopt(running []*compute.Operation, searchedAt time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, shown := range running {
		w, number, ours := parseRequestID(shown.ClientOperationId)
		if _, known := t.open[shown.ClientOperationId]; !ours || known {
			continue
		}
		o := operation{write: w, requestID: shown.ClientOperationId, instanceID: instanceOfURL(shown.TargetLink)}
		switch {
		case w.operation == provider.OpEditGroup:
			o.ruleName = path.Base(shown.TargetLink)
		case w.operation == provider.OpAllocate:
			o.addressID = addressID(shown.TargetId)
		case w.operation != "":
			o.addressID = addressID(number)
		}
		// If this process has written since the search began, its own operation is the later one.
		if progress := t.progress[o.subject()]; !progress.Running() && progress.EndedAt.Before(searchedAt) {
			t.update(o, shown)
		}
	}
}
