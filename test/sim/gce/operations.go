package gce

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/internal/cloudmodel"
)

const done = "DONE"

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// errorCodes are how an operation spells the reasons of a reply.
var errorCodes = map[string]string{
	"notFound": "RESOURCE_NOT_FOUND", "alreadyExists": "RESOURCE_ALREADY_EXISTS", "quotaExceeded": "QUOTA_EXCEEDED",
	"conditionNotMet": "CONDITION_NOT_MET", "resourceNotReady": "RESOURCE_NOT_READY", "internalError": "INTERNAL_ERROR",
	"resourceInUseByAnotherResource": "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE",
}

type operation struct {
	*compute.Operation
	// place is the zone or the region, and empty for a global operation.
	place string
}

// write is what an operation does. Until that ends, its resource shows nothing of it.
type write struct {
	// target is the resource's path within the project.
	target   string
	targetID uint64
	// plan returns the change, or why it cannot be made. It runs for the reply, and again at the end.
	plan func(*cloudmodel.Tx) (apply func(), _ error)
	// begin and undo, if set, make a change that shows at once, and take it back after a failure.
	begin, undo func(*cloudmodel.Tx)
}

func placeOf(r request) string { return cmp.Or(r.PathValue("zone"), r.PathValue("region")) }

// repeated returns the operation that an earlier call with the same request id began, if that is remembered.
func (s *Simulator) repeated(r request) *operation {
	id := r.query("requestId")
	for _, o := range slices.Backward(s.operations) {
		if id != "" && o.ClientOperationId == id && (o.Status != done || !s.ForgetsRequestIDs) {
			return o
		}
	}
	return nil
}

func (s *Simulator) start(tx *cloudmodel.Tx, r request, w write) (any, error) {
	id, link := r.query("requestId"), selfLink+r.PathValue("project")+"/"+w.target
	if id != "" && !uuidPattern.MatchString(id) {
		return nil, invalid("requestId", id, "It must be a UUID.")
	}
	running := func(o *operation) bool { return o.Status != done && o.TargetLink == link }
	if s.RefusesConcurrentWrites && slices.ContainsFunc(s.operations, running) {
		return nil, cloudmodel.Refuse("resourceNotReady", "The resource '"+w.target+"' is not ready")
	}
	_, refused := w.plan(tx)
	if refused != nil {
		// What is wrong with the request's own path is always in the reply.
		if refusal, _ := inWords(refused); !s.FailsInOperation || refusal.Code == "notFound" {
			return nil, refused
		}
	}
	o := &operation{place: placeOf(r), Operation: &compute.Operation{
		Name: fmt.Sprintf("operation-%09d", len(s.operations)), Status: "RUNNING",
		ClientOperationId: id, TargetLink: link, TargetId: w.targetID,
	}}
	s.operations = append(s.operations, o)
	if refused == nil && w.begin != nil {
		w.begin(tx)
	}
	tx.Defer(func(tx *cloudmodel.Tx) { o.end(finish(tx, w, refused)) })
	return o.Operation, nil
}

func finish(tx *cloudmodel.Tx, w write, refused error) error {
	if refused != nil {
		return refused
	}
	apply, err := w.plan(tx)
	if tx.Doomed {
		err = cloudmodel.ErrInternal
	}
	if err == nil {
		apply()
	} else if w.undo != nil {
		w.undo(tx)
	}
	return err
}

// end replaces the operation, since a reply may still be reading it.
func (o *operation) end(err error) {
	ended := *o.Operation
	ended.Status, o.Operation = done, &ended
	if err != nil {
		refusal, status := inWords(err)
		ended.HttpErrorStatusCode = int64(status)
		ended.Error = &compute.OperationError{Errors: []*compute.OperationErrorErrors{
			{Code: cmp.Or(errorCodes[refusal.Code], "INVALID_FIELD_VALUE"), Message: refusal.Message},
		}}
	}
}

func (s *Simulator) listOperations(_ *cloudmodel.Tx, r request) (any, error) {
	var all []*compute.Operation
	for _, o := range s.operations {
		if o.place == placeOf(r) {
			all = append(all, o.Operation)
		}
	}
	return page(r, all, func(o *compute.Operation) fields {
		return fields{"name": o.Name, "status": o.Status, "clientOperationId": o.ClientOperationId}
	})
}

func (s *Simulator) getOperation(_ *cloudmodel.Tx, r request) (any, error) {
	for _, o := range slices.Backward(s.operations) {
		if o.place == placeOf(r) && o.Name == r.PathValue("name") {
			return o.Operation, nil
		}
	}
	return nil, notFound("operations/" + r.PathValue("name"))
}
