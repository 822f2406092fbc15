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
	Filters     []struct {
		Name   string
		Values []string
	}
	Offset, Limit int
}

type instanceJSON struct {
	ID       string   `json:"InstanceId"`
	State    string   `json:"InstanceState"`
	GroupIDs []string `json:"SecurityGroupIds"`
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
	const maxValues = 5
	var inGroups []string
	for _, filter := range request.Filters {
		if filter.Name != "security-group-id" || len(filter.Values) > maxValues || len(request.InstanceIDs) > 0 {
			return reply{}, cloudmodel.Refuse("InvalidFilter", "The filter "+filter.Name+" is invalid.")
		}
		inGroups = filter.Values
	}
	found, readTime := []instanceJSON{}, tx.ReadTime()
	for _, instance := range tx.Instances() {
		groups := tx.GroupsOn(instance.Interfaces[0].ID, readTime)
		inGroup := slices.ContainsFunc(groups, func(id string) bool { return slices.Contains(inGroups, id) })
		if len(request.InstanceIDs)+len(inGroups) == 0 || inGroup || slices.Contains(request.InstanceIDs, instance.ID) {
			found = append(found, instanceJSON{instance.ID, stateOf(instance), groups})
		}
	}
	slices.SortFunc(found, func(a, b instanceJSON) int { return cmp.Compare(a.ID, b.ID) })
	page := found[min(request.Offset, len(found)):]
	page = page[:min(cmp.Or(request.Limit, defaultPage), len(page))]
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
