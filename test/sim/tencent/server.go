// Package tencent simulates the address, tag, instance and identity actions of Tencent Cloud's API 3.0, for the real
// SDK to talk to. Its request types are its own, so that a misspelt field in the provider is an unknown parameter here.
package tencent

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"
	strictjson "sigs.k8s.io/json"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim/iam"
)

// The key that the simulator accepts.
const (
	SecretID  = "AKIDSIMULATED"
	SecretKey = "simulated-secret-key"
)

// Style is how Tencent Cloud spells things.
var Style = cloudmodel.Style{
	AddressID: "eip-%08x", InstanceID: "ins-%08x", ProviderID: "qcloud:///900001/%s",
	Region: "ap-singapore", Kind: "EIP",
}

// Quirks are the points on which the documentation conflicts with itself or is silent.
type Quirks struct {
	// OrdinaryIPBlocks refuses to bind to an instance with an ordinary public IP. Otherwise binding frees it.
	OrdinaryIPBlocks bool
	// HidesAnycast lists only plain EIPs unless the types are named.
	HidesAnycast bool
	// TagsMustExist refuses to allocate with a pair that CreateTag has not made.
	TagsMustExist bool
	// TokensOutliveAddresses replays a client token even after its address is released.
	TokensOutliveAddresses bool
	// NewestFirst is the order of listings.
	NewestFirst bool
	// OmitsTaskID leaves TaskId out of replies.
	OmitsTaskID bool
	// Legacy is an account that buys bandwidth with its instances.
	Legacy bool
	// DeniesDescribeInstances is a policy without that optional permission.
	DeniesDescribeInstances bool
}

// Simulator serves one account. The account's lock guards its private fields.
type Simulator struct {
	Account *cloudmodel.Account
	Quirks
	// AnyKey accepts every key, for people who try the sandbox with their own dummy.
	AnyKey bool
	// DailyQuota is the most allocations. Zero means twice the quota.
	DailyQuota int
	Roles      iam.Roles

	allocations int
	tokens      map[string]string
	// tagValues has every value that each key has ever had.
	tagValues map[string]sets.Set[string]
}

// reply is the body of an answer. Each action fills in its own fields.
type reply struct {
	RequestID          string              `json:"RequestId"`
	Error              *cloudmodel.Refusal `json:",omitempty"`
	TaskID             string              `json:"TaskId,omitempty"`
	TotalCount         *int                `json:",omitempty"`
	AddressSet         json.RawMessage     `json:",omitempty"`
	FailedResources    []failedResource    `json:",omitempty"`
	QuotaSet           []quota             `json:",omitempty"`
	InstanceSet        []instanceJSON      `json:",omitzero"`
	AccountID          string              `json:"AccountId,omitempty"`
	NetworkAccountType string              `json:",omitempty"`

	SecurityGroup          *groupJSON     `json:",omitempty"`
	SecurityGroupSet       []groupJSON    `json:",omitempty"`
	SecurityGroupPolicySet *policySetJSON `json:",omitempty"`
}

type handler func(*Simulator, *cloudmodel.Tx, []byte) (reply, error)

// strictly decodes a request as the API does: names are case-sensitive, and none may be unknown.
func strictly[Request any](serve func(*Simulator, *cloudmodel.Tx, Request) (reply, error)) handler {
	return func(s *Simulator, tx *cloudmodel.Tx, body []byte) (reply, error) {
		var request Request
		unknown, err := strictjson.UnmarshalStrict(body, &request)
		if err != nil {
			return reply{}, cloudmodel.Refuse("InvalidParameter", err.Error())
		}
		if len(unknown) > 0 {
			return reply{}, cloudmodel.Refuse("UnknownParameter", unknown[0].Error())
		}
		return serve(s, tx, request)
	}
}

var (
	versions = map[string]string{"vpc": "2017-03-12", "cvm": "2017-03-12", "tag": "2018-08-13", "sts": "2018-08-13"}
	actions  = map[string]struct {
		operation cloudmodel.Operation
		perSecond int
		serve     handler
	}{
		"vpc/AllocateAddresses":          {cloudmodel.OpAllocate, 10, strictly((*Simulator).allocate)},
		"vpc/AssociateAddress":           {cloudmodel.OpAssociate, 10, strictly((*Simulator).associate)},
		"vpc/DisassociateAddress":        {cloudmodel.OpDisassociate, 10, strictly((*Simulator).disassociate)},
		"vpc/ReleaseAddresses":           {cloudmodel.OpRelease, 10, strictly((*Simulator).release)},
		"vpc/ModifyAddressesBandwidth":   {cloudmodel.OpConfigure, 10, strictly((*Simulator).modifyBandwidth)},
		"vpc/ReturnNormalAddresses":      {cloudmodel.OpAssociate, 2, strictly((*Simulator).returnOrdinary)},
		"vpc/DescribeAddresses":          {cloudmodel.OpRead, 20, strictly((*Simulator).describe)},
		"vpc/DescribeAddressQuota":       {cloudmodel.OpRead, 10, strictly((*Simulator).describeQuota)},
		"vpc/DescribeNetworkAccountType": {cloudmodel.OpRead, 10, strictly((*Simulator).describeAccount)},
		"cvm/DescribeInstances":          {cloudmodel.OpInstances, 40, strictly((*Simulator).describeInstances)},
		"sts/GetCallerIdentity":          {cloudmodel.OpRead, 20, strictly((*Simulator).callerIdentity)},
		"tag/CreateTag":                  {cloudmodel.OpTag, 10, strictly((*Simulator).createTag)},
		"tag/TagResources":               {cloudmodel.OpTag, 10, strictly((*Simulator).tagResources)},
		"tag/UnTagResources":             {cloudmodel.OpTag, 10, strictly((*Simulator).untagResources)},
	}
	faults = map[error]*cloudmodel.Refusal{
		cloudmodel.ErrThrottled: {
			Code: "RequestLimitExceeded", Message: "Your current request times exceed the frequency limit.",
		},
		cloudmodel.ErrDenied: {
			Code: "UnauthorizedOperation", Message: "You are not authorized to perform this operation.",
		},
		cloudmodel.ErrQuota:    {Code: "AddressQuotaLimitExceeded", Message: "The account quota is reached."},
		cloudmodel.ErrInternal: {Code: "InternalError", Message: "An internal error occurred."},
	}
)

// Handler serves the API, and logs its calls under the name caller.
func (s *Simulator) Handler(caller string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answer, err := s.serve(caller, request)
		if errors.Is(err, cloudmodel.ErrNoReply) {
			panic(http.ErrAbortHandler)
		}
		if refusal, ok := errors.AsType[*cloudmodel.Refusal](err); ok {
			answer = &reply{Error: refusal}
		} else if err != nil {
			answer = &reply{Error: faults[err]}
		}
		answer.RequestID = "simulated"
		if s.OmitsTaskID {
			answer.TaskID = ""
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(struct{ Response *reply }{answer})
	})
}

func (s *Simulator) serve(caller string, request *http.Request) (*reply, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, cloudmodel.ErrNoReply
	}
	service, err := s.verify(request, body)
	if err != nil {
		return nil, err
	}
	name := request.Header.Get("X-TC-Action")
	action, known := actions[service+"/"+name]
	switch {
	case !known:
		return nil, cloudmodel.Refuse("InvalidAction", "The action "+name+" does not exist in "+service+".")
	case request.Header.Get("X-TC-Version") != versions[service]:
		return nil, cloudmodel.Refuse("NoSuchVersion", "The API version does not exist.")
	case request.Header.Get("X-TC-Region") != Style.Region:
		return nil, cloudmodel.Refuse("UnsupportedRegion", "The action does not support this region.")
	}

	var paging struct{ Offset int }
	_ = json.Unmarshal(body, &paging) // The action reports a body that does not parse.
	call := cloudmodel.Call{Caller: caller, Action: name, Operation: action.operation, Continuation: paging.Offset > 0}
	if strings.Contains(string(body), `"instance-id"`) {
		call.Operation = cloudmodel.OpInstances
	}
	answer := new(reply)
	bucket := cloudmodel.Bucket{Name: name, Burst: action.perSecond, PerSecond: rate.Limit(action.perSecond)}
	return answer, s.Account.Serve(call, bucket, func(tx *cloudmodel.Tx) (err error) {
		if err := s.authorise(caller, service, name); err != nil {
			return err
		}
		if s.tokens == nil {
			s.tokens, s.tagValues = map[string]string{}, map[string]sets.Set[string]{}
		}
		*answer, err = action.serve(s, tx, body)
		return err
	})
}
