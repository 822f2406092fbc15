// Package iam decides whether a role allows a call, for all three simulators. Each simulator knows from its vendor's
// reference what a call needs, and a role is read from the text that a user would give the cloud.
package iam

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
)

// Need is one permission that a call needs.
type Need struct {
	Action string
	// Resource is an ARN, or empty where the action has none.
	Resource string
	// Keys are the condition keys of the request and of that resource.
	Keys map[string]string
}

// Permission is one action of one statement, on one of its resources.
type Permission struct{ Statement, Action, Resource string }

type grant struct {
	resource *regexp.Regexp
	// equals is the condition StringEquals.
	equals map[string]string
	used   bool
}

// Role is safe for concurrent use. A nil Role allows everything.
type Role struct {
	mu     sync.Mutex
	grants map[Permission]*grant
	// presumed are condition keys that hold for every call.
	presumed map[string]string
	// neverAllowed are the actions that were denied whatever the conditions.
	neverAllowed []string
}

// oneOrMore is a string or a list of them.
type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return yaml.Unmarshal(text, (*[]string)(o))
}

type statement struct {
	Sid, Effect      string
	Action, Resource oneOrMore
	Condition        struct{ StringEquals map[string]string }
}

// Parse reads an IAM policy, a CAM policy or a role file of Google Cloud. It refuses what it would not enforce.
func Parse(text string) (*Role, error) {
	var document struct {
		Version, Title, Stage string
		Statement             []statement
		IncludedPermissions   []string
	}
	if err := yaml.UnmarshalStrict([]byte(text), &document); err != nil {
		return nil, err
	}
	role := &Role{grants: map[Permission]*grant{}, presumed: map[string]string{}}
	everywhere := statement{Effect: "allow", Action: document.IncludedPermissions, Resource: []string{"*"}}
	for _, s := range append(document.Statement, everywhere) {
		if !strings.EqualFold(s.Effect, "allow") {
			return nil, errors.New("only statements that allow are simulated")
		}
		for _, resource := range s.Resource {
			for _, action := range s.Action {
				role.Add(Permission{s.Sid, action, resource}, s.Condition.StringEquals)
			}
		}
	}
	return role, nil
}

// Denies returns the first need that the role does not meet. If it meets all, they count as used.
func (r *Role) Denies(needs ...Need) (lacking Need, denied bool) {
	if r == nil {
		return Need{}, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var used []*grant
	for _, need := range needs {
		before, named := len(used), false
		for permission, g := range r.grants {
			if permission.Action == need.Action && g.resource.MatchString(need.Resource) {
				if named = true; r.holds(g, need) {
					used = append(used, g)
				}
			}
		}
		if !named {
			r.neverAllowed = append(r.neverAllowed, strings.TrimSpace(need.Action+" "+need.Resource))
		}
		if len(used) == before {
			return need, true
		}
	}
	for _, g := range used {
		g.used = true
	}
	return Need{}, false
}

func (r *Role) holds(g *grant, need Need) bool {
	for key, value := range g.equals {
		if need.Keys[key] != value && r.presumed[key] != value {
			return false
		}
	}
	return true
}

// Has reports whether the role names an action, which does not count as a use.
func (r *Role) Has(action string) bool {
	return r == nil || slices.ContainsFunc(r.Permissions(), func(p Permission) bool { return p.Action == action })
}

// Permissions lists them all, in no order.
func (r *Role) Permissions() []Permission {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.grants))
}

// Unused lists those that no call has needed.
func (r *Role) Unused() []Permission {
	all := r.Permissions()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(all, func(p Permission) bool { return r.grants[p].used })
}

// NeverAllowed lists the calls that no statement could have allowed. A condition may fail through a race with somebody
// who edits a tag, but these show a gap in the role.
func (r *Role) NeverAllowed() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.neverAllowed)
}

// Add grants a permission, on condition that the keys have these values.
func (r *Role) Add(permission Permission, equals map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(permission.Resource), `\*`, ".*") + "$"
	r.grants[permission] = &grant{resource: regexp.MustCompile(pattern), equals: equals}
}

// Presume makes a condition hold for every call, as if somebody had put its tag on every resource.
func (r *Role) Presume(key, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.presumed[key] = value
}

// Remove takes a permission away.
func (r *Role) Remove(permission Permission) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.grants, permission)
}

// Roles has those of an account's callers. One that has none is an administrator.
type Roles struct{ byCaller sync.Map }

// Assign gives a caller a role.
func (r *Roles) Assign(caller string, role *Role) { r.byCaller.Store(caller, role) }

// Of returns nil for an administrator.
func (r *Roles) Of(caller string) *Role {
	stored, _ := r.byCaller.Load(caller)
	role, _ := stored.(*Role)
	return role
}

// Actions returns needs that name no resource.
func Actions(names ...string) (needs []Need) {
	for _, name := range names {
		needs = append(needs, Need{Action: name})
	}
	return needs
}
