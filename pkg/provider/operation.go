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

// Operations lists them all.
func Operations() []Operation {
	return []Operation{OpRead, OpInstances, OpAllocate, OpAssociate, OpDisassociate, OpRelease, OpTag, OpConfigure}
}

// Limit is a token bucket.
type Limit struct {
	Burst     int
	PerSecond float64
}
