package provider

// Operation is a kind of call, for pacing and metrics.
type Operation string

// The operations.
const (
	OpRead         Operation = "read"
	OpInstances    Operation = "instances"
	OpAllocate     Operation = "allocate"
	OpAssociate    Operation = "associate"
	OpDisassociate Operation = "disassociate"
	OpRelease      Operation = "release"
	OpTag          Operation = "tag"
	OpConfigure    Operation = "configure"
)

// The operations of firewalls.
const (
	// OpGroups reads groups and the interfaces that have them.
	OpGroups Operation = "groups"
	// OpEditGroup creates or deletes a group, or changes its rules.
	OpEditGroup Operation = "edit-group"
	// OpAttach attaches or detaches a group.
	OpAttach Operation = "attach"
)

// Operations lists them all.
func Operations() []Operation {
	return []Operation{
		OpRead, OpInstances, OpAllocate, OpAssociate, OpDisassociate, OpRelease, OpTag, OpConfigure,
		OpGroups, OpEditGroup, OpAttach,
	}
}

// Limit is a token bucket.
type Limit struct {
	Burst     int
	PerSecond float64
}

// Everywhere returns limits that are the same for each operation.
func (l Limit) Everywhere() map[Operation]Limit {
	limits := map[Operation]Limit{}
	for _, operation := range Operations() {
		limits[operation] = l
	}
	return limits
}
