package provider

import (
	"errors"
	"fmt"
)

// Kind is what an error means to the caller. Every kind but OutcomeUnknown promises that nothing changed.
type Kind string

// The kinds.
const (
	// Throttled calls may be repeated at a slower pace.
	Throttled Kind = "throttled"
	// Quota errors last until an address is freed or a limit is raised.
	Quota Kind = "quota"
	// DailyQuota errors last until the cloud's day ends.
	DailyQuota Kind = "daily_quota"
	// NotFound may only mean that the cloud lags behind a write.
	NotFound Kind = "not_found"
	// InstanceNotFound concerns the target, not the address.
	InstanceNotFound Kind = "instance_not_found"
	// HasPublicIP means that binding would destroy an ordinary public IP, and the options forbid that.
	HasPublicIP Kind = "has_public_ip"
	// Busy means a wrong state: read again, then repeat.
	Busy Kind = "busy"
	// Unsettled means that no call was made, for want of a current read. No provider returns it.
	Unsettled Kind = "unsettled"
	// Denied covers credentials and permissions.
	Denied Kind = "denied"
	// Rejected calls fail until somebody changes something.
	Rejected Kind = "rejected"
	// TokenSpent means that the allocation failed and needs a new token.
	TokenSpent Kind = "token_spent"
	// OutcomeUnknown calls may have taken effect, or may yet.
	OutcomeUnknown Kind = "outcome_unknown"
)

// Error is a failed call. Its text is shown to users, so it holds no credential, and no request id either:
// that would make each retry look like news.
type Error struct {
	Kind Kind
	// Action and Code are the cloud's own words.
	Action  string
	Code    string
	Message string
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("%s: %s", e.Action, e.Message)
	}
	return fmt.Sprintf("%s: %s: %s", e.Action, e.Code, e.Message)
}

// KindOf returns the meaning of err: "" for nil, and OutcomeUnknown for an error that does not say.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	if cloudErr, ok := errors.AsType[*Error](err); ok {
		return cloudErr.Kind
	}
	return OutcomeUnknown
}

// CodeOf returns the cloud's code for err, or "".
func CodeOf(err error) string {
	if cloudErr, ok := errors.AsType[*Error](err); ok {
		return cloudErr.Code
	}
	return ""
}

// HalfDone is for the failure of a call that follows another of the same write, which has had its effect.
func HalfDone(err error) error {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	unknown := *refusal
	unknown.Kind = OutcomeUnknown
	return &unknown
}
