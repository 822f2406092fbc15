// Package gce simulates the part of Compute Engine's REST API that concerns external addresses and VPC rules, for the
// real client to talk to.
package gce

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim/iam"
)

// Where the simulated nodes are. An account with an id of its own is another project.
const (
	Project = "sim-project"
	Region  = "europe-west1"
	Zone    = Region + "-b"
	// OtherZone has no instance unless a test puts one there.
	OtherZone = Region + "-c"
)

const selfLink = "https://www.googleapis.com/compute/v1/projects/"

// Style is how Compute Engine spells things. Each instance starts with an ephemeral IP, as a public GKE node does.
var Style = cloudmodel.Style{
	AddressID: "address-7%018d", InstanceID: Project + "/" + Zone + "/gke-node-%d", ProviderID: "gce://%s",
	Region: Region, Kind: "PREMIUM", KeepsDeletedIP: true,
	Launched: func(n int, instance *cloudmodel.Instance) {
		for i := range instance.Interfaces {
			instance.Interfaces[i].ID = fmt.Sprintf("%s/nic%d", instance.ID, i)
		}
		instance.Interfaces[0].Ephemeral = cloudmodel.AccessConfig{
			Name: "external-nat", IP: ephemeralIP(2 * n), Tier: "PREMIUM",
		}
	},
}

// Quirks are the behaviours that Google's documentation leaves open.
type Quirks struct {
	// DropsLabelsAtInsert leaves a new address without the labels of its request.
	DropsLabelsAtInsert bool
	// LimitsDescriptions refuses one of more than 2,048 characters.
	LimitsDescriptions bool
	// FailsInOperation accepts a write that cannot work, and fails its operation.
	FailsInOperation bool
	// ForgetsRequestIDs treats a repeat as new once the first operation has ended. Otherwise it returns that one.
	ForgetsRequestIDs bool
	// KeepsNamesTaken refuses the name of a deleted address.
	KeepsNamesTaken bool
	// NoIPWhileReserving shows a new address without its IP.
	NoIPWhileReserving bool
	// UsersLag shows the users of an address later than its status, and under another host.
	UsersLag bool
	// WrongConfigNameSucceeds accepts the removal of an access config that does not exist.
	WrongConfigNameSucceeds bool
	// RefusesConcurrentWrites refuses a write to a resource while an operation on it runs.
	RefusesConcurrentWrites bool
	// GivesEphemeralIPBack gives a new one to an interface that had one, when its address is removed.
	GivesEphemeralIPBack bool
	// StopFreesAddress takes the address off an instance that is stopped.
	StopFreesAddress bool
	// DeletionFreesAddressLate leaves an address in use by a deleted instance for as long as an operation takes.
	DeletionFreesAddressLate bool
	// GroupsResetAccessConfigs lets an instance group put the access config of its template back on a running instance.
	GroupsResetAccessConfigs bool
	// ForwardingRuleUses names a forwarding rule, and not a router, as the user of an address that is on no instance.
	ForwardingRuleUses bool
	// KeepsOmittedLabels makes setLabels unable to remove a label.
	KeepsOmittedLabels bool
	// MatchesRulesBeforeNAT compares the destinations of a VPC rule with the external IP of an interface.
	MatchesRulesBeforeNAT bool
}

// The two settings differ in every quirk but the last two. Under those the operator cannot do its work, so tests of
// their own show what it does then.
var (
	Harsh = Quirks{
		DropsLabelsAtInsert: true, LimitsDescriptions: true, FailsInOperation: true, ForgetsRequestIDs: true,
		NoIPWhileReserving: true, UsersLag: true, WrongConfigNameSucceeds: true, RefusesConcurrentWrites: true,
		StopFreesAddress: true,
	}
	Opposite = Quirks{
		KeepsNamesTaken: true, GivesEphemeralIPBack: true, DeletionFreesAddressLate: true,
		GroupsResetAccessConfigs: true, ForwardingRuleUses: true,
	}
)

// Simulator serves one project. The account's lock guards its state.
type Simulator struct {
	Account *cloudmodel.Account
	Quirks
	// InUseQuota is the most external IPs that instances may have, ephemeral ones included. Zero means any number.
	InUseQuota int
	// RefusesReverseDNS is for a caller that has not verified its ownership of any domain.
	RefusesReverseDNS bool
	// DownZone fails every call.
	DownZone string
	Roles    iam.Roles

	operations []*operation
	// names are those that an insert has used, and hadEphemeral the interfaces that have lost such an IP to a call.
	names, hadEphemeral map[string]bool
	rules               []rulesVersion
	serial              int
}

// New returns a simulator with the Harsh quirks.
func New(account *cloudmodel.Account) *Simulator {
	s := &Simulator{Account: account, Quirks: Harsh, names: map[string]bool{}, hadEphemeral: map[string]bool{}}
	account.Style.Terminated = s.freeAfterDeletion
	return s
}

// ProjectOf returns the project that an account's id stands for.
func ProjectOf(accountID string) string {
	return cmp.Or(accountID, Project)
}

// request is one call, with its body read.
type request struct {
	*http.Request
	body   []byte
	caller string
}

func (r request) query(name string) string { return r.URL.Query().Get(name) }

func (r request) decode(into any) error {
	if err := json.Unmarshal(r.body, into); err != nil {
		return cloudmodel.Refuse("parseError", err.Error())
	}
	return nil
}

type method struct {
	pattern, action string
	operation       cloudmodel.Operation
	serve           func(*Simulator, *cloudmodel.Tx, request) (any, error)
}

const (
	inRegion = "/regions/{region}"
	inZone   = "/zones/{zone}"
)

var methods = []method{
	{"GET " + inRegion, "regions.get", cloudmodel.OpRead, (*Simulator).getRegion},
	{"GET " + inRegion + "/operations", "regionOperations.list", cloudmodel.OpRead, (*Simulator).listOperations},
	{"GET " + inZone + "/operations", "zoneOperations.list", cloudmodel.OpRead, (*Simulator).listOperations},
	{"GET /global/operations", "globalOperations.list", cloudmodel.OpGroups, (*Simulator).listOperations},
	{"GET " + inRegion + "/operations/{name}", "regionOperations.get", cloudmodel.OpRead, (*Simulator).getOperation},
	{"GET " + inZone + "/operations/{name}", "zoneOperations.get", cloudmodel.OpRead, (*Simulator).getOperation},
	{"GET /global/operations/{name}", "globalOperations.get", cloudmodel.OpGroups, (*Simulator).getOperation},

	{"GET " + inRegion + "/addresses", "addresses.list", cloudmodel.OpRead, (*Simulator).listAddresses},
	{"GET " + inRegion + "/addresses/{name}", "addresses.get", cloudmodel.OpRead, (*Simulator).getAddress},
	{"POST " + inRegion + "/addresses", "addresses.insert", cloudmodel.OpAllocate, (*Simulator).insertAddress},
	{"DELETE " + inRegion + "/addresses/{name}", "addresses.delete", cloudmodel.OpRelease, (*Simulator).deleteAddress},
	{"POST " + inRegion + "/addresses/{name}/setLabels", "addresses.setLabels", cloudmodel.OpTag,
		(*Simulator).setLabels},

	{"GET " + inZone + "/instances", "instances.list", cloudmodel.OpInstances, (*Simulator).listInstances},
	{"POST " + inZone + "/instances/{name}/addAccessConfig", "instances.addAccessConfig",
		cloudmodel.OpAssociate, (*Simulator).addAccessConfig},
	{"POST " + inZone + "/instances/{name}/deleteAccessConfig", "instances.deleteAccessConfig",
		cloudmodel.OpDisassociate, (*Simulator).deleteAccessConfig},

	{"GET /global/firewalls", "firewalls.list", cloudmodel.OpGroups, (*Simulator).listRules},
	{"POST /global/firewalls", "firewalls.insert", cloudmodel.OpEditGroup, (*Simulator).insertRule},
	{"PATCH /global/firewalls/{name}", "firewalls.patch", cloudmodel.OpEditGroup, (*Simulator).patchRule},
	{"DELETE /global/firewalls/{name}", "firewalls.delete", cloudmodel.OpEditGroup, (*Simulator).deleteRule},
}

// The cloud counts calls by the minute.
var (
	Reads  = cloudmodel.Bucket{Name: "reads", Burst: 1200, PerSecond: 20}
	Writes = cloudmodel.Bucket{Name: "writes", Burst: 1200, PerSecond: 20}
)

// Handler serves the API, and logs its calls under the name caller.
func (s *Simulator) Handler(caller string) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, m method) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			answer, err := s.serve(caller, m, r)
			if errors.Is(err, cloudmodel.ErrNoReply) {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Content-Type", "application/json")
			if err != nil {
				refusal, status := inWords(err)
				w.WriteHeader(status)
				answer = map[string]any{"error": map[string]any{
					"code": status, "message": refusal.Message,
					"errors": []map[string]string{{"reason": refusal.Code, "message": refusal.Message}},
				}}
			}
			_ = json.NewEncoder(w).Encode(answer) //nolint:errchkjson // The caller may have gone.
		})
	}
	for _, m := range methods {
		verb, route, _ := strings.Cut(m.pattern, " ")
		handle(verb+" /compute/v1/projects/{project}"+route, m)
	}
	handle("POST /v1/projects/{project}", method{
		action: "projects.testIamPermissions", operation: cloudmodel.OpRead, serve: (*Simulator).testPermissions,
	})
	return mux
}

func (s *Simulator) serve(caller string, m method, from *http.Request) (any, error) {
	if !strings.HasPrefix(from.Header.Get("Authorization"), "Bearer ") {
		return nil, cloudmodel.Refuse("authError", "Request is missing required authentication credential.")
	}
	body, err := io.ReadAll(from.Body)
	if err != nil {
		return nil, cloudmodel.ErrNoReply
	}
	r := request{from, body, caller}
	call := cloudmodel.Call{
		Caller: caller, Action: m.action, Operation: m.operation, Continuation: r.query("pageToken") != "",
	}
	if s.concernsEphemeralIP(m.operation, r) {
		call.Operation = cloudmodel.OpConfigure
	}
	bucket := Reads
	if call.Write() {
		bucket = Writes
	}
	answer := make(chan any, 1) // A call that lands late has nobody to answer.
	err = s.Account.Serve(call, bucket, func(tx *cloudmodel.Tx) error {
		if err := cmp.Or(s.checkPlace(tx, r), s.authorise(m.action, r)); err != nil {
			return err
		}
		if first := s.repeated(r); first != nil {
			answer <- first.Operation
			return nil
		}
		reply, err := m.serve(s, tx, r)
		answer <- reply
		return err
	})
	if err != nil {
		return nil, err
	}
	return <-answer, nil
}

func (s *Simulator) checkPlace(tx *cloudmodel.Tx, r request) error {
	if zone := r.PathValue("zone"); zone != "" && zone == s.DownZone {
		return cloudmodel.ErrInternal
	}
	if project := strings.TrimSuffix(r.PathValue("project"),
		":testIamPermissions"); project != ProjectOf(tx.AccountID) {
		return notFound("projects/" + project)
	}
	if region := r.PathValue("region"); region != "" && region != Region {
		return invalid("region", region, "Unknown region.")
	}
	return nil
}

func notFound(resource string) error {
	return cloudmodel.Refuse("notFound", "The resource '"+resource+"' was not found")
}

func alreadyExists(resource string) error {
	return cloudmodel.Refuse("alreadyExists", "The resource '"+resource+"' already exists")
}

func invalid(field, value, why string) error {
	return cloudmodel.Refuse("invalid", fmt.Sprintf("Invalid value for field '%s': '%s'. %s", field, value, why))
}

var (
	faults = map[error]*cloudmodel.Refusal{
		cloudmodel.ErrThrottled: {Code: "rateLimitExceeded", Message: "Rate Limit Exceeded"},
		cloudmodel.ErrDenied:    {Code: "forbidden", Message: "Required permission is missing for the resource"},
		cloudmodel.ErrQuota: {
			Code: "quotaExceeded", Message: "Quota 'STATIC_ADDRESSES' exceeded in region " + Region + ".",
		},
		cloudmodel.ErrInternal: {Code: "internalError", Message: "Internal error. Please try again."},
	}
	statuses = map[string]int{
		"authError": http.StatusUnauthorized, "forbidden": http.StatusForbidden,
		"rateLimitExceeded": http.StatusForbidden, "quotaExceeded": http.StatusForbidden,
		"notFound": http.StatusNotFound, "alreadyExists": http.StatusConflict,
		"conditionNotMet": http.StatusPreconditionFailed, "internalError": http.StatusServiceUnavailable,
	}
)

func inWords(err error) (refusal *cloudmodel.Refusal, status int) {
	refusal, worded := errors.AsType[*cloudmodel.Refusal](err)
	if !worded {
		refusal = faults[err]
	}
	return refusal, cmp.Or(statuses[refusal.Code], http.StatusBadRequest)
}
