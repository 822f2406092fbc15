package lifecycle

import (
	"cmp"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// Action is a kind of step.
type Action string

// The actions.
const (
	// Wait ends the pass once the object is saved.
	Wait Action = ""
	// Save is followed by another decision.
	Save Action = "Save"
	// Read asks the cloud about an address by id.
	Read Action = "Read"
	// ReadInstance asks the cloud about the instance in Upcoming.
	ReadInstance Action = "ReadInstance"
	// Choose records an address as this object's own.
	Choose Action = "Choose"
	// RemoveFinalizer lets a deleted object go.
	RemoveFinalizer Action = "RemoveFinalizer"

	Allocate     Action = "Allocate"
	Adopt        Action = "Adopt"
	Associate    Action = "Associate"
	Move         Action = "Move"
	Disassociate Action = "Disassociate"
	Tag          Action = "Tag"
	Configure    Action = "Configure"
	Release      Action = "Release"

	// RemoveEphemeralIP is the first half of Associate, on a node that has one.
	RemoveEphemeralIP Action = "RemoveEphemeralIP"
	// RestoreEphemeralIP gives a new one to a node that has been left with no external IP.
	RestoreEphemeralIP Action = "RestoreEphemeralIP"
)

var operations = map[Action]provider.Operation{
	Allocate:     provider.OpAllocate,
	Adopt:        provider.OpTag,
	Associate:    provider.OpAssociate,
	Move:         provider.OpAssociate,
	Disassociate: provider.OpDisassociate,
	Tag:          provider.OpTag,
	Configure:    provider.OpConfigure,
	Release:      provider.OpRelease,

	RemoveEphemeralIP:  provider.OpAssociate,
	RestoreEphemeralIP: provider.OpAssociate,
}

// Whole returns the action that a is a part of, or else a.
func (a Action) Whole() Action {
	if a == RemoveEphemeralIP {
		return Associate
	}
	return a
}

// Operation returns the cloud write that the action makes, or "".
func (a Action) Operation() provider.Operation { return operations[a] }

// Step is a decision.
type Step struct {
	// Object is a copy of the input's, with the finalizer, annotation and status that are true now.
	Object *v1alpha1.ExternalIP
	Action Action
	// Address is what the action concerns.
	Address inventory.Observation
	// Target is where the address goes. It must be vacant for the action to go ahead, except in a swap.
	Target placement.Choice
	// Swap is the one that the action begins, or zero.
	Swap Swap
	// Replaced is the ephemeral IP that the action removes, replaces, restores or leaves owing. It has no tier if none.
	Replaced v1alpha1.ReplacedIP
	// besideBinding means that the ephemeral IP is restored although a binding is under way.
	besideBinding bool
	// LeaderAvoids is set if a step waits for a leader that runs on none of these nodes.
	LeaderAvoids []string
	// Location is where in the region an allocation is needed.
	Location string
	Tags     provider.TagChange
	// tagKind says which tags those are.
	tagKind tagKind
	// Upcoming is the instance that a later step will need a read of.
	Upcoming string
	// Attempt is the id that goes with Allocate and Adopt.
	Attempt  string
	Priority inventory.Priority
	// Cause is why the action binds, moves or unbinds the address.
	Cause v1alpha1.Cause
	// OldNode is where such an address is or last was: a node, or an instance that had none.
	OldNode string
	// turnsBack is set if the action takes the address off its node to undo a swap. It is where the address came from.
	turnsBack facts.Node
	// leavesPodIP means that the action takes the address off an IP that its pod has given up.
	leavesPodIP bool
	// Repair means that somebody else detached the address.
	Repair bool
	// Abandons is set if the action takes the address back: it has the node that it could not go to, and why.
	Abandons placement.Choice
	// News is for an Event, once the action has worked.
	News problems.Problem
	// WantsListing asks for the shared listing to come early.
	WantsListing bool
	// Recheck is when to decide again even if nothing changes.
	Recheck time.Time
}

// Call returns what the inventory needs to carry out the step.
func (s Step) Call() inventory.Call {
	options := s.Object.Spec.CloudOptions
	to := inventory.OnInstance(s.Target.Node.Instance, options)
	to.PrivateIP = s.Target.PodIP
	switch s.Action {
	case Allocate:
		return inventory.Allocate{Token: s.Attempt, Tags: s.Tags.Set, Options: options, Location: s.Location}
	case Adopt, Tag:
		return inventory.Tag{Address: s.Address, Change: s.Tags}
	case Associate, Move:
		config := s.Object.Status.AccessConfig
		config.SecurityPolicy = cmp.Or(s.Replaced.SecurityPolicy, config.SecurityPolicy) // The node's own comes first.
		return inventory.Associate{
			Address: s.Address, To: to, Move: s.Action == Move, ReplacedTier: s.Replaced.Tier, AccessConfig: config,
		}
	case Disassociate:
		if s.Swap.With != "" {
			return inventory.Disassociate{Address: s.Address, Swap: s.Swap.Targets}
		}
		return inventory.Disassociate{Address: s.Address, Next: to}
	case Configure:
		return inventory.Configure{Address: s.Address, Options: options}
	case Release:
		return inventory.Release{Address: s.Address, Owner: s.Object.Name}
	case RemoveEphemeralIP:
		return inventory.RemoveEphemeralIP{Address: s.Address, From: to, IP: s.Replaced.IP}
	case RestoreEphemeralIP:
		return inventory.AddEphemeralIP{To: s.Replaced, BesideBinding: s.besideBinding}
	default:
		return inventory.Verify{Address: s.Address}
	}
}

// StepOf returns the step that an operation belongs to, for one that this process has not seen accepted.
func StepOf(ip *v1alpha1.ExternalIP, address inventory.Observation) Step {
	step := Step{Object: ip, Address: address}
	for _, action := range []Action{Allocate, Associate, Disassociate, Tag, Release} {
		if action.Operation() == address.Failure.Operation {
			step.Action = action
		}
	}
	if binding := records.BindingOf(&ip.Status); step.Action == Associate {
		step.Target.Node = facts.Node{Name: binding.NodeName, Instance: binding.InstanceID}
	}
	return step
}
