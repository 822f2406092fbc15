package cloudmodel

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// The operations on security groups.
const (
	OpGroups    Operation = "groups"
	OpEditGroup Operation = "edit-group"
	OpAttach    Operation = "attach"
)

// BaseGroup is the group that every interface is launched with. It is somebody else's, and has no rules here.
const BaseGroup = "sg-0000ba5e"

// Group is a security group.
type Group struct {
	ID, Name, Network string
	Tags              map[string]string
	Rules             []Rule
	// Version grows with each write.
	Version int
	// Referenced means that a rule of another group names this one, so that it cannot be deleted.
	Referenced bool
}

// Rule is a rule of a group. Protocol is in lower case, and the ports are -1 if it has none.
type Rule struct {
	ID               string
	Egress, Drop     bool
	Protocol         string
	FromPort, ToPort int32
	CIDR             string
	Description      string
}

// Same reports whether two rules match the same traffic, and do the same with it.
func (r Rule) Same(other Rule) bool {
	r.ID, r.Description = other.ID, other.Description
	return r == other
}

// GroupLimits are quotas. Zero means the cloud's default.
type GroupLimits struct{ Groups, RulesPerGroup, GroupsPerInterface int }

// Or fills in the defaults.
func (l GroupLimits) Or(defaults GroupLimits) GroupLimits {
	return GroupLimits{
		cmp.Or(l.Groups, defaults.Groups), cmp.Or(l.RulesPerGroup, defaults.RulesPerGroup),
		cmp.Or(l.GroupsPerInterface, defaults.GroupsPerInterface),
	}
}

// The refusals that each cloud words in its own way.
var (
	ErrDuplicateRule = errors.New("the group has that rule")
	ErrTooManyRules  = errors.New("the group has too many rules")
)

// GroupChange is a write to a group, or to the groups of an interface.
type GroupChange struct {
	// Call is zero for changes by hand.
	Call Call
	// Before and After are nil for a group that does not exist, and for a change to an interface.
	Before, After *Group
	Interface     string
	Had, Has      []string
	// Groups are all that exist after the write.
	Groups []Group
	// Lag is the longest that a read may take to show it.
	Lag time.Duration
}

// timeline has the values that something has had.
type timeline[T any] []struct {
	at    time.Time
	value T
}

func (t timeline[T]) asOf(at time.Time) (value T) {
	for _, v := range slices.Backward(t) {
		if !v.at.After(at) {
			return v.value
		}
	}
	return value
}

func (t timeline[T]) with(value T) timeline[T] { return append(t, timeline[T]{{time.Now(), value}}...) }

// groupState is guarded by Account.mu.
type groupState struct {
	groups    map[string]timeline[*Group]
	attached  map[string]timeline[[]string]
	detached  map[string]Interface
	serial    int
	observers []func(GroupChange)
}

func newGroupState() groupState {
	return groupState{
		groups:   map[string]timeline[*Group]{BaseGroup: {{value: &Group{ID: BaseGroup, Name: "nodes"}}}},
		attached: map[string]timeline[[]string]{},
		detached: map[string]Interface{},
	}
}

// ObserveGroups calls observe on every change to groups, while no other can happen.
func (a *Account) ObserveGroups(observe func(GroupChange)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.security.observers = append(a.security.observers, observe)
}

// ReadTime returns the moment that a read shows.
func (tx *Tx) ReadTime() time.Time {
	lag := tx.Lag
	if tx.ErraticLag && lag > 0 {
		lag = rand.N(lag) //nolint:gosec // Not a secret.
	}
	return time.Now().Add(-lag)
}

func (tx *Tx) groupAsOf(id string, at time.Time) (Group, bool) {
	stored := tx.account.security.groups[id].asOf(at)
	if stored == nil {
		return Group{}, false
	}
	group := *stored
	group.Tags, group.Rules = map[string]string{}, slices.Clone(stored.Rules)
	maps.Copy(group.Tags, stored.Tags)
	return group, true
}

// Group returns the true state of a group.
func (tx *Tx) Group(id string) (Group, bool) { return tx.groupAsOf(id, time.Now()) }

// Groups returns the true state of all groups, by id.
func (tx *Tx) Groups() []Group { return tx.groupsAsOf(time.Now(), 0) }

// VisibleGroups returns the groups as a read shows them, by id.
func (tx *Tx) VisibleGroups() []Group { return tx.groupsAsOf(tx.ReadTime(), tx.TagLag) }

func (tx *Tx) groupsAsOf(at time.Time, tagLag time.Duration) (groups []Group) {
	for _, id := range slices.Sorted(maps.Keys(tx.account.security.groups)) {
		if group, exists := tx.groupAsOf(id, at); exists {
			earlier, _ := tx.groupAsOf(id, at.Add(-tagLag))
			group.Tags = earlier.Tags
			groups = append(groups, group)
		}
	}
	return groups
}

// PutGroup stores a group, and gives it and its rules ids if they have none. The caller must not change it afterwards.
func (tx *Tx) PutGroup(group Group) string {
	if group.ID == "" {
		group.ID = fmt.Sprintf("sg-%08x", tx.groupSerial())
	}
	for i := range group.Rules {
		if group.Rules[i].ID == "" {
			group.Rules[i].ID = fmt.Sprintf("sgr-%017x", tx.groupSerial())
		}
	}
	group.Version++
	tx.storeGroup(group.ID, &group)
	return group.ID
}

// groupSerial is apart from Serial, so that firewalls do not change the IPs that addresses get.
func (tx *Tx) groupSerial() int {
	tx.account.security.serial++
	return tx.account.security.serial
}

// DeleteGroup deletes a group, in use or not.
func (tx *Tx) DeleteGroup(id string) { tx.storeGroup(id, nil) }

func (tx *Tx) storeGroup(id string, group *Group) {
	groups := tx.account.security.groups
	before := groups[id].asOf(time.Now())
	groups[id] = groups[id].with(group)
	tx.notify(GroupChange{Before: before, After: group})
}

func (tx *Tx) notify(change GroupChange) {
	change.Call, change.Groups, change.Lag = tx.call, tx.Groups(), tx.Lag+tx.TagLag
	for _, observe := range tx.account.security.observers {
		observe(change)
	}
}

// AddRules stores a group with more ingress rules, all or none.
func (tx *Tx) AddRules(group Group, rules []Rule, limit int) error {
	for _, rule := range rules {
		if slices.ContainsFunc(group.Rules, rule.Same) {
			return ErrDuplicateRule
		}
		group.Rules = append(group.Rules, rule)
	}
	if len(group.Direction(false)) > limit {
		return ErrTooManyRules
	}
	tx.PutGroup(group)
	return nil
}

// Direction returns the egress rules, or the ingress ones.
func (g Group) Direction(egress bool) []Rule {
	return slices.DeleteFunc(slices.Clone(g.Rules), func(rule Rule) bool { return rule.Egress != egress })
}

// GroupsOn returns the groups that an interface had at a time.
func (tx *Tx) GroupsOn(networkInterface string, at time.Time) []string {
	if groups := tx.account.security.attached[networkInterface].asOf(at); groups != nil {
		return slices.Clone(groups)
	}
	return []string{BaseGroup}
}

// SetGroupsOn replaces the groups of an interface.
func (tx *Tx) SetGroupsOn(networkInterface string, groups []string) {
	attached, had := tx.account.security.attached, tx.GroupsOn(networkInterface, time.Now())
	attached[networkInterface] = attached[networkInterface].with(append([]string{}, groups...))
	tx.notify(GroupChange{Interface: networkInterface, Had: had, Has: groups})
}

// InUse reports whether a group is attached or referenced.
func (tx *Tx) InUse(group Group) bool {
	interfaces := tx.DetachedInterfaces()
	for _, instance := range tx.account.instances {
		interfaces = append(interfaces, instance.Interfaces...)
	}
	return group.Referenced || slices.ContainsFunc(interfaces, func(eni Interface) bool {
		return slices.Contains(tx.GroupsOn(eni.ID, time.Now()), group.ID)
	})
}

// CreateGroup makes a group by hand.
func (a *Account) CreateGroup(group Group) (id string) {
	a.ByHand(func(tx *Tx) { id = tx.PutGroup(group) })
	return id
}

// EditGroup changes a group by hand, if it exists.
func (a *Account) EditGroup(id string, edit func(*Group)) {
	a.ByHand(func(tx *Tx) {
		if group, exists := tx.Group(id); exists {
			edit(&group)
			tx.PutGroup(group)
		}
	})
}

// Group returns a group, which is zero if it does not exist.
func (a *Account) Group(id string) (group Group) {
	a.ByHand(func(tx *Tx) { group, _ = tx.Group(id) })
	return group
}

// Groups returns all but the BaseGroup, by id.
func (a *Account) Groups() (groups []Group) {
	a.ByHand(func(tx *Tx) { groups = tx.Groups() })
	return slices.DeleteFunc(groups, func(group Group) bool { return group.ID == BaseGroup })
}

// GroupsOf returns the groups of an instance's interface, or nil if the instance has ended.
func (a *Account) GroupsOf(instance string, deviceIndex int) (groups []string) {
	a.ByHand(func(tx *Tx) {
		if found, exists := tx.Instance(instance); exists {
			groups = tx.GroupsOn(found.Interfaces[deviceIndex].ID, time.Now())
		}
	})
	return groups
}

// SetAttached attaches a group to an instance's interface by hand, or detaches it, if both exist.
func (a *Account) SetAttached(group, instance string, deviceIndex int, attached bool) {
	a.ByHand(func(tx *Tx) {
		found, running := tx.Instance(instance)
		if _, exists := tx.Group(group); !running || !exists {
			return
		}
		eni := found.Interfaces[deviceIndex].ID
		groups := slices.DeleteFunc(tx.GroupsOn(eni, time.Now()), func(id string) bool { return id == group })
		if attached {
			groups = append(groups, group)
		}
		tx.SetGroupsOn(eni, groups)
	})
}
