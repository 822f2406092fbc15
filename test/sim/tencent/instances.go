package tencent

import (
	"cmp"
	"regexp"
	"slices"

	"externalip.dev/operator/internal/cloudmodel"
)

var instanceIDPattern = regexp.MustCompile(`^ins-[0-9a-z]{8}$`)

type instancesRequest struct {
	InstanceIDs []string `json:"InstanceIds"`
	Limit       int
}

type instanceJSON struct {
	ID    string `json:"InstanceId"`
	State string `json:"InstanceState"`
}

func (s *Simulator) describeInstances(tx *cloudmodel.Tx, request instancesRequest) (reply, error) {
	switch {
	case s.DeniesDescribeInstances:
		return reply{}, cloudmodel.ErrDenied
	case request.Limit > maxPage || len(request.InstanceIDs) > maxPage:
		return reply{}, cloudmodel.Refuse("InvalidParameterValue.LimitExceeded", "Too many instances are asked for.")
	case slices.ContainsFunc(request.InstanceIDs, func(id string) bool { return !instanceIDPattern.MatchString(id) }):
		return reply{}, cloudmodel.Refuse("InvalidInstanceId.Malformed", "An instance id is malformed.")
	}
	found := []instanceJSON{}
	for _, instance := range tx.Instances() {
		if len(request.InstanceIDs) == 0 || slices.Contains(request.InstanceIDs, instance.ID) {
			found = append(found, instanceJSON{instance.ID, stateOf(instance)})
		}
	}
	page := found[:min(cmp.Or(request.Limit, defaultPage), len(found))]
	return reply{TotalCount: new(len(found)), InstanceSet: page}, nil
}

func stateOf(instance cloudmodel.Instance) string {
	switch {
	case instance.Terminating:
		return "TERMINATING"
	case instance.Pending:
		return "PENDING"
	}
	return "RUNNING"
}
