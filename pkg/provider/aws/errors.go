package aws

import (
	"errors"
	"net/http"
	"strings"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"externalip.dev/operator/pkg/provider"
)

var kinds = map[string]provider.Kind{
	"RequestLimitExceeded": provider.Throttled,
	"Throttling":           provider.Throttled,

	"AddressLimitExceeded":        provider.Quota,
	"InsufficientAddressCapacity": provider.Quota,
	"TagLimitExceeded":            provider.Quota,

	"InvalidAllocationID.NotFound":  provider.NotFound,
	"InvalidAssociationID.NotFound": provider.NotFound,
	"InvalidAddress.NotFound":       provider.NotFound,
	"InvalidElasticIpID.NotFound":   provider.NotFound,

	"InvalidInstanceID.NotFound":         provider.InstanceNotFound,
	"InvalidNetworkInterfaceID.NotFound": provider.InstanceNotFound,

	"IncorrectInstanceState":     provider.Busy,
	"InvalidIPAddress.InUse":     provider.Busy,
	"DependencyViolation":        provider.Busy,
	"ConcurrentTagAccess":        provider.Busy,
	"Resource.AlreadyAssociated": provider.Busy,

	"SecurityGroupLimitExceeded":              provider.Quota,
	"RulesPerSecurityGroupLimitExceeded":      provider.Quota,
	"SecurityGroupsPerInterfaceLimitExceeded": provider.Quota,
	"SecurityGroupsPerInstanceLimitExceeded":  provider.Quota,
	"InvalidGroup.NotFound":                   provider.NotFound,
	"InvalidPermission.NotFound":              provider.NotFound,
	"InvalidSecurityGroupRuleId.NotFound":     provider.NotFound,
	"InvalidGroup.Duplicate":                  provider.Busy,
	"InvalidPermission.Duplicate":             provider.Busy,

	"UnauthorizedOperation": provider.Denied,
	"RequestExpired":        provider.Denied,
	"SignatureDoesNotMatch": provider.Denied,
	"AccessDenied":          provider.Denied,
	"InvalidClientTokenId":  provider.Denied,
	"ExpiredToken":          provider.Denied,
	// Also the answer for an address that is now another account's, but never proof of that.
	"AuthFailure": provider.Denied,
}

func classify(action string, err error) error {
	if err == nil {
		return nil
	}
	if credentialsErr, ok := errors.AsType[*provider.Error](err); ok {
		return credentialsErr
	}
	apiErr, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return provider.TransportError(action, err)
	}
	kind, known := kinds[apiErr.ErrorCode()]
	if !known {
		kind = provider.OutcomeUnknown
		reply, hasStatus := errors.AsType[*awshttp.ResponseError](err)
		if hasStatus && reply.HTTPStatusCode() < http.StatusInternalServerError {
			kind = provider.Rejected
		}
	}
	if action == "ReleaseAddress" && kind == provider.InstanceNotFound {
		kind = provider.Busy // The interface that had the address is still being deleted.
	}
	// The encoded part of a denial is long, and differs each time.
	message, _, _ := strings.Cut(apiErr.ErrorMessage(), " Encoded authorization failure message")
	return &provider.Error{Kind: kind, Action: action, Code: apiErr.ErrorCode(), Message: message}
}
