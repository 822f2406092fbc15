package tencent

import (
	"cmp"
	"errors"
	"strings"

	tcerrors "github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/errors"

	"externalip.dev/operator/pkg/provider"
)

// kinds is looked up by the whole code, then by its last part, then by its first: the cloud files the same
// fault under several families.
var kinds = map[string]provider.Kind{
	"RequestLimitExceeded": provider.Throttled,

	"AddressQuotaLimitExceeded.DailyAllocate": provider.DailyQuota,
	"AddressQuotaLimitExceeded":               provider.Quota,
	"LimitExceeded":                           provider.Quota,
	"ResourceInsufficient":                    provider.Quota,
	"BalanceInsufficient":                     provider.Quota,

	"InvalidAddressId.NotFound":  provider.NotFound,
	"AddressNotFound":            provider.NotFound,
	"InvalidInstanceId.NotFound": provider.InstanceNotFound,
	"InstanceHasWanIP":           provider.HasPublicIP,
	"DeliveryFailed":             provider.TokenSpent,

	"MutexTaskRunning":            provider.Busy,
	"MutexOperation":              provider.Busy,
	"InstanceOperationInProgress": provider.Busy,
	"ResourceTagProcessing":       provider.Busy,
	"AddressStatusNotPermit":      provider.Busy,
	"InvalidAddressIdStatus":      provider.Busy,
	"InvalidAddressState":         provider.Busy,
	"InvalidInstanceState":        provider.Busy,
	"InstanceStateNotSupported":   provider.Busy,
	"InstanceStatusNotPermit":     provider.Busy,
	"AlreadyBindEip":              provider.Busy,

	"ResourceNotFound":                provider.NotFound,
	"InvalidSecurityGroupID.NotFound": provider.NotFound,
	"InvalidSecurityGroupId.NotFound": provider.NotFound,
	"ResourceInUse":                   provider.Busy,
	"VersionMismatch":                 provider.Busy,
	"DuplicatePolicy":                 provider.Busy,

	"AuthFailure":           provider.Denied,
	"UnauthorizedOperation": provider.Denied,

	"InternalError":       provider.OutcomeUnknown,
	"InternalServerError": provider.OutcomeUnknown,
	"ServiceUnavailable":  provider.OutcomeUnknown,
	"TaskFailed":          provider.OutcomeUnknown,
}

func classify(action string, err error) error {
	if err == nil {
		return nil
	}
	sdkErr, ok := errors.AsType[*tcerrors.TencentCloudSDKError](err)
	if !ok || strings.HasPrefix(sdkErr.Code, "ClientError") {
		return provider.TransportError(action, err)
	}
	return refusal(action, sdkErr.Code, sdkErr.Message)
}

func kindOf(code string) provider.Kind {
	family, detail, _ := strings.Cut(code, ".")
	return cmp.Or(kinds[code], kinds[detail], kinds[family], provider.Rejected)
}

func refusal(action, code, message string) error {
	err := &provider.Error{Kind: kindOf(code), Action: action, Code: code, Message: message}
	if rejectsKey(code) {
		err.Message = "the credentials were not accepted" // The cloud's text may quote them.
	}
	return err
}

// rejectsKey tells a key that is not accepted from one that lacks a permission.
func rejectsKey(code string) bool {
	family, detail, _ := strings.Cut(code, ".")
	return family == "AuthFailure" && detail != "UnauthorizedOperation"
}
