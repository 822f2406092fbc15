package gcp

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/compute/metadata"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"externalip.dev/operator/pkg/provider"
)

// kinds is looked up in lower case and without underscores: a reply says quotaExceeded, an operation QUOTA_EXCEEDED.
// The reason goes before the status, since throttling, quotas and denials are all 403.
var kinds = map[string]provider.Kind{
	"ratelimitexceeded":             provider.Throttled,
	"userratelimitexceeded":         provider.Throttled,
	"resourceoperationrateexceeded": provider.Throttled,

	"quotaexceeded":    provider.Quota,
	"ipspaceexhausted": provider.Quota,

	"resourcenotready":               provider.Busy,
	"resourceinusebyanotherresource": provider.Busy,
	"ipinusebyanotherresource":       provider.Busy,
	"alreadyexists":                  provider.Busy,
	"resourcealreadyexists":          provider.Busy,
}

var statusKinds = map[int]provider.Kind{
	http.StatusUnauthorized:    provider.Denied,
	http.StatusForbidden:       provider.Denied,
	http.StatusNotFound:        provider.NotFound,
	http.StatusRequestTimeout:  provider.OutcomeUnknown,
	http.StatusTooManyRequests: provider.Throttled,
}

func classify(action string, err error) error {
	if err == nil {
		return nil
	}
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		reason := ""
		if len(reply.Errors) > 0 {
			reason = reply.Errors[0].Reason
		}
		return refusal(action, reply.Code, reason, cmp.Or(reply.Message, http.StatusText(reply.Code)))
	}
	if status, fromCredentials := credentialsStatus(err); fromCredentials {
		// The server's text may quote the credentials.
		refused := &provider.Error{Kind: provider.Denied, Action: action,
			Message: "the credentials gave no access token"}
		if status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
			status >= http.StatusInternalServerError {
			// The call has not gone out, so nothing has changed.
			refused.Kind, refused.Message = provider.Busy, "the server of access tokens is busy or down"
		}
		return refused
	}
	return provider.TransportError(action, err)
}

// credentialsStatus returns the HTTP status with which the token or metadata server has failed, or 0 if it is unknown.
func credentialsStatus(err error) (status int, fromCredentials bool) {
	if failure, ok := errors.AsType[*metadata.Error](err); ok {
		return failure.Code, true
	}
	if failure, ok := errors.AsType[*auth.Error](err); ok {
		if failure.Response != nil {
			status = failure.Response.StatusCode
		}
		return status, true
	}
	_, noAccount := errors.AsType[metadata.NotDefinedError](err)
	return 0, noAccount
}

// failureOf returns why an operation that is done has failed, or nil.
func failureOf(action string, operation *compute.Operation) error {
	if operation.Error == nil || len(operation.Error.Errors) == 0 {
		return nil
	}
	first := operation.Error.Errors[0]
	err := refusal(action, int(operation.HttpErrorStatusCode), first.Code, first.Message)
	if action == reserve.action && alreadyExists(err) {
		return withKind(err, provider.OutcomeUnknown) // Only an earlier call with this token can have used the name.
	}
	return err
}

func alreadyExists(err error) bool {
	return provider.CodeOf(err) == "alreadyExists" || provider.CodeOf(err) == "RESOURCE_ALREADY_EXISTS"
}

func refusal(action string, status int, reason, message string) error {
	kind := cmp.Or(kinds[strings.ToLower(strings.ReplaceAll(reason, "_", ""))], statusKinds[status], provider.Rejected)
	words := strings.ToLower(strings.ReplaceAll(message, "-", " "))
	switch {
	case status >= http.StatusInternalServerError:
		kind = provider.OutcomeUnknown
	case status == http.StatusUnauthorized:
		message = "the credentials were not accepted"
	case status == http.StatusPreconditionFailed && action == label.action:
		kind = provider.Busy // The fingerprint is stale. For other calls, this status is an organisation's policy.
	case kind == provider.NotFound && strings.HasSuffix(action, "AccessConfig"):
		kind = provider.InstanceNotFound
	case kind == provider.Rejected && action == bind.action &&
		(strings.Contains(words, "in use") || strings.Contains(words, "one access config")):
		kind = provider.Busy // Only the text tells a taken address or interface from a bad request.
	}
	return &provider.Error{Kind: kind, Action: action, Code: reason, Message: strings.TrimSuffix(message, ".")}
}

// aboutSettings keeps a project or region that does not exist from passing for lag.
func aboutSettings(err error) error {
	if missing, ok := errors.AsType[*provider.Error](err); ok && missing.Kind == provider.NotFound {
		missing.Kind = provider.Rejected
		missing.Message += " (check --gcp-project and --region)"
	}
	return err
}

// withKind gives one of this package's errors another meaning.
func withKind(err error, kind provider.Kind) error {
	if cloudErr, ok := errors.AsType[*provider.Error](err); ok {
		cloudErr.Kind = kind
	}
	return err
}
