// Package ec2 simulates the Elastic IP part of EC2's Query API, for the real SDK to talk to.
package ec2

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim/iam"
)

// AccessKeyID is the only key that the simulator accepts.
const AccessKeyID = "AKIASIMULATED"

// Style is how EC2 spells things.
var Style = cloudmodel.Style{
	AddressID: "eipalloc-%017x", InstanceID: "i-%017x", ProviderID: "aws:///eu-west-1a/%s", Region: "eu-west-1",
	ProviderIDIn: func(borderGroup, instance string) string { return "aws:///" + zoneIn(borderGroup) + "/" + instance },
}

func isWavelength(borderGroup string) bool { return strings.Contains(borderGroup, "-wlz-") }

func zoneIn(borderGroup string) string {
	if isWavelength(borderGroup) {
		return borderGroup
	}
	return borderGroup + "a"
}

// Quirks are behaviours that depend on the account, or that the documentation leaves open.
type Quirks struct {
	// DefaultVPC releases an address that is still associated.
	DefaultVPC bool
	// SharedBuckets has one rate limit for each category of action, as older documentation says.
	SharedBuckets bool
	// RepeatFails refuses to associate an address with the interface that has it already.
	RepeatFails bool
	// RefusesTakenPrivateIP refuses a second address for a secondary private IP, which otherwise displaces the first.
	RefusesTakenPrivateIP bool
	// HidesAddressesInPrefixes leaves the addresses on IPs within a prefix out of the interface's description.
	HidesAddressesInPrefixes bool
	// NamesInstanceOfBranch shows an address on a branch interface with the instance of its trunk.
	NamesInstanceOfBranch bool
	// ScopedPolicy denies unbinding an association that has gone, since it has no tags for the policy to match.
	ScopedPolicy bool
}

// Simulator serves one account.
type Simulator struct {
	// AnyKey accepts every access key, for people who try the sandbox with their own dummy.
	AnyKey  bool
	Account *cloudmodel.Account
	Quirks
	// Pools gives the range of each BYOIP or IPAM pool from which a particular IP may be asked for.
	Pools map[string]netip.Prefix
	// UntaggedNodeGroup leaves the group of the nodes without the cluster's tag, which EKS gives it.
	UntaggedNodeGroup bool
	Roles             iam.Roles
}

// reply is the body of a successful answer. Each action fills in its own fields.
type reply struct {
	XMLName       xml.Name
	RequestID     string          `xml:"requestId"`
	Return        bool            `xml:"return,omitempty"`
	AllocationID  string          `xml:"allocationId,omitempty"`
	PublicIP      string          `xml:"publicIp,omitempty"`
	CarrierIP     string          `xml:"carrierIp,omitempty"`
	BorderGroup   string          `xml:"networkBorderGroup,omitempty"`
	AssociationID string          `xml:"associationId,omitempty"`
	Addresses     []addressXML    `xml:"addressesSet>item"`
	Interfaces    []eniXML        `xml:"networkInterfaceSet>item"`
	NextToken     string          `xml:"nextToken,omitempty"`
	Attributes    []limitXML      `xml:"accountAttributeSet>item"`
	RouteTables   []routeTableXML `xml:"routeTableSet>item"`
	GroupID       string          `xml:"groupId,omitempty"`
	Groups        []groupXML      `xml:"securityGroupInfo>item"`
	Rules         []ruleXML       `xml:"securityGroupRuleSet>item"`
}

type action struct {
	operation cloudmodel.Operation
	bucket    cloudmodel.Bucket
	serve     func(*Simulator, *cloudmodel.Tx, query) (reply, error)
}

var (
	mutating = cloudmodel.Bucket{Name: "mutating", Burst: 50, PerSecond: 5}
	reading  = cloudmodel.Bucket{Name: "reading", Burst: 100, PerSecond: 20}
	tagging  = cloudmodel.Bucket{Name: "tagging", Burst: 100, PerSecond: 10}

	actions = map[string]action{
		"AllocateAddress":           {cloudmodel.OpAllocate, mutating, (*Simulator).allocate},
		"AssociateAddress":          {cloudmodel.OpAssociate, mutating, (*Simulator).associate},
		"DisassociateAddress":       {cloudmodel.OpDisassociate, mutating, (*Simulator).disassociate},
		"ReleaseAddress":            {cloudmodel.OpRelease, mutating, (*Simulator).release},
		"CreateTags":                {cloudmodel.OpTag, tagging, (*Simulator).createTags},
		"DeleteTags":                {cloudmodel.OpTag, tagging, (*Simulator).deleteTags},
		"DescribeAddresses":         {cloudmodel.OpRead, reading, (*Simulator).describeAddresses},
		"DescribeNetworkInterfaces": {cloudmodel.OpInstances, reading, (*Simulator).describeInterfaces},
		"DescribeRouteTables":       {cloudmodel.OpRead, reading, (*Simulator).describeRouteTables},
		"DescribeAccountAttributes": {cloudmodel.OpRead, reading, (*Simulator).describeAttributes},
	}
)

// Handler serves the API, and logs its calls under the name caller.
func (s *Simulator) Handler(caller string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.FormValue("Action") == getCallerIdentity {
			s.serveIdentity(caller, w, request)
			return
		}
		answer, err := s.serve(caller, request)
		if errors.Is(err, cloudmodel.ErrNoReply) {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
		if err != nil {
			writeError(w, err)
			return
		}
		answer.XMLName = xml.Name{
			Space: "http://ec2.amazonaws.com/doc/2016-11-15/", Local: request.Form.Get("Action") + "Response",
		}
		_ = xml.NewEncoder(w).Encode(answer)
	})
}

func hasOurKey(request *http.Request) bool {
	return strings.HasPrefix(request.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="+AccessKeyID+"/")
}

func (s *Simulator) serve(caller string, request *http.Request) (*reply, error) {
	if err := request.ParseForm(); err != nil {
		return nil, cloudmodel.Refuse("MalformedQueryString", err.Error())
	}
	if !s.AnyKey && !hasOurKey(request) {
		return nil, cloudmodel.Refuse("AuthFailure", "AWS was not able to validate the provided access credentials")
	}
	q := query{request.Form}
	name := q.Get("Action")
	wanted, known := actions[name]
	if !known || q.Get("Version") != "2016-11-15" {
		return nil, cloudmodel.Refuse("InvalidAction", "The action "+name+" is not valid for this web service.")
	}
	if !s.SharedBuckets {
		wanted.bucket.Name = name
	}
	answer := new(reply)
	call := cloudmodel.Call{Caller: caller, Action: name, Operation: wanted.operation, Continuation: q.Has("NextToken")}
	return answer, s.Account.Serve(call, wanted.bucket, func(tx *cloudmodel.Tx) (err error) {
		if err := s.authorise(tx, caller, q); err != nil {
			return err
		}
		if q.Get("DryRun") == "true" {
			return cloudmodel.Refuse("DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
		}
		*answer, err = wanted.serve(s, tx, q)
		return err
	})
}

var (
	faults = map[error]*cloudmodel.Refusal{
		cloudmodel.ErrThrottled: {Code: "RequestLimitExceeded", Message: "Request limit exceeded."},
		cloudmodel.ErrDenied: {
			Code: "UnauthorizedOperation",
			Message: "You are not authorized to perform this operation. " +
				"Encoded authorization failure message: c2ltdWxhdGVk",
		},
		cloudmodel.ErrQuota: {
			Code: "AddressLimitExceeded", Message: "The maximum number of addresses has been reached.",
		},
		cloudmodel.ErrInternal: {Code: "InternalError", Message: "An internal error has occurred."},
	}
	statuses = map[string]int{
		"RequestLimitExceeded":  http.StatusServiceUnavailable,
		"UnauthorizedOperation": http.StatusForbidden,
		"InternalError":         http.StatusInternalServerError,
		"AuthFailure":           http.StatusUnauthorized,
		"DryRunOperation":       http.StatusPreconditionFailed,
	}
)

func writeError(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*cloudmodel.Refusal](err)
	if !ok {
		refusal = faults[err]
	}
	w.WriteHeader(cmp.Or(statuses[refusal.Code], http.StatusBadRequest))
	_ = xml.NewEncoder(w).Encode(struct {
		XMLName   xml.Name            `xml:"Response"`
		Error     *cloudmodel.Refusal `xml:"Errors>Error"`
		RequestID string
	}{Error: refusal, RequestID: "simulated"})
}

// query reads the Query API's numbered parameters.
type query struct{ url.Values }

func (q query) list(prefix string) (values []string) {
	for n := 1; q.Has(fmt.Sprintf("%s.%d", prefix, n)); n++ {
		values = append(values, q.Get(fmt.Sprintf("%s.%d", prefix, n)))
	}
	return values
}

// tags has a nil value for a key that came without one.
func (q query) tags(prefix string) map[string]*string {
	tags := map[string]*string{}
	for n := 1; q.Has(fmt.Sprintf("%s.%d.Key", prefix, n)); n++ {
		key, value := q.Get(fmt.Sprintf("%s.%d.Key", prefix, n)), fmt.Sprintf("%s.%d.Value", prefix, n)
		tags[key] = nil
		if q.Has(value) {
			tags[key] = new(q.Get(value))
		}
	}
	return tags
}
