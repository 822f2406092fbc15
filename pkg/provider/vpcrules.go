package provider

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// VPCRules are firewall rules that belong to a network and name their destinations, so that nothing is attached. Each
// is a Group whose ID is its name, and whose Rules differ only in their peers. Groups also returns those that bear the
// operator's kind of name and no tags. The writes are operations: see VPCRule.Progress.
type VPCRules interface {
	Firewalls
	// CreateVPCRule fails as Busy if the name is taken.
	CreateVPCRule(ctx context.Context, rule Group) error
	// UpdateVPCRule gives the rule of that name these tags, rules and destinations, and undoes VPCRule.Altered.
	UpdateVPCRule(ctx context.Context, rule Group) error
	DeleteVPCRule(ctx context.Context, name string) error
}

// VPCRule is what a VPC rule has beyond a security group.
type VPCRule struct {
	// Destinations are sorted CIDRs. With none, the rule would apply to the whole network, so no write accepts that.
	Destinations []string
	// Altered means that somebody has disabled the rule, or given it further sources or targets.
	Altered bool
	// Progress is that of the last write. While that runs, its Err is that of the write before.
	Progress Progress
	// Absent means that there is no such rule, only a write to it.
	Absent bool
}

// SameVPCRule reports whether a rule is as another asks it to be.
func (g Group) SameVPCRule(wanted Group) bool {
	return !g.Absent && !g.Altered && maps.Equal(g.Tags, wanted.Tags) &&
		slices.Equal(g.Destinations, wanted.Destinations) && sets.New(g.Rules...).Equal(sets.New(wanted.Rules...))
}
