package tencent

import (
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

func refusal(action, code, message string) error {
	family, detail, _ := strings.Cut(code, ".")
	err := &provider.Error{Kind: provider.Rejected, Action: action, Code: code, Message: message}
	for _, key := range []string{code, detail, family} {
		if kind, ok := kinds[key]; ok {
			err.Kind = kind
			break
		}
	}
	if family == "AuthFailure" && detail != "UnauthorizedOperation" {
		err.Message = "the credentials were not accepted" // The cloud's text may quote them.
	}
	return err
}
