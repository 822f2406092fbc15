// Package lifecycle decides the next step for one ExternalIP. It has no client and no clock.
//
// A step that touches the cloud goes through three calls. Next names it. Once the controller has checked its
// grounds afresh, Intend gives the object to save before the call, and Record gives the one to save after it.
package frozen

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

// Settings are the same for every object.
type Settings struct {
	ClusterID   string
	DefaultTags map[string]string
	Timing      timing.Timing
}

// Input is everything that a decision depends on.
type Input struct {
	Settings
	Now    time.Time
	Object *v1alpha1.ExternalIP
	// EditSeenAt is when this process first saw the object's generation.
	EditSeenAt time.Time
	// Pool is the spec of the object's pool, or zero.
	Pool v1alpha1.ExternalIPPoolSpec
	// Invalid is what this cloud cannot do of the spec.
	Invalid error
	Holds   Holds
	// Nonce starts a new series of attempt ids.
	Nonce string

	Listing inventory.Listing
	// Address is the one that Subject refers to.
	Address inventory.Observation
	// Outdated means that the address does not have the spec's mutable options.
	Outdated bool
	// Named are the addresses whose tags name this object.
	Named []inventory.Observation
	// Rivals are other objects that lay claim to one of those addresses, by its id.
	Rivals map[string]Rival

	// Location is the node that the address is on, if any.
	Location placement.Node
	Choice   placement.Choice
	// Occupant is another address that has the chosen node.
	Occupant string
}

// Rival is another ExternalIP that an address may belong to.
type Rival struct {
	Name string
	// Recorded means that it has the address's id. Otherwise only the address's tag names it.
	Recorded bool
}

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
	// Choose records an address as this object's own.
	Choose Action = "Choose"
	// LetGo removes the finalizer.
	LetGo Action = "LetGo"

	Allocate     Action = "Allocate"
	Adopt        Action = "Adopt"
	Associate    Action = "Associate"
	Disassociate Action = "Disassociate"
	Tag          Action = "Tag"
	Configure    Action = "Configure"
	Release      Action = "Release"
)

var operations = map[Action]provider.Operation{
	Allocate: provider.OpAllocate, Adopt: provider.OpTag, Associate: provider.OpAssociate,
	Disassociate: provider.OpDisassociate, Tag: provider.OpTag, Configure: provider.OpConfigure, Release: provider.OpRelease,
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
	// Target must be vacant for the action to go ahead.
	Target placement.Choice
	Tags   provider.TagChange
	// Upcoming is the instance that a later step will need a read of.
	Upcoming string
	// Attempt is the id that goes with Allocate and Adopt.
	Attempt string
	Lane    inventory.Priority
	// Repair means that somebody else detached the address.
	Repair bool
	// WantsListing asks for the shared listing to come early.
	WantsListing bool
	// Recheck is when to decide again even if nothing changes.
	Recheck time.Time
}

// Subject returns the id or IP of the address that a decision about ip turns on, or "".
func Subject(ip *v1alpha1.ExternalIP) string {
	switch {
	case ip.Annotations[v1alpha1.AnnotationAddressID] != "" && !ip.ObserveOnly():
		return ip.Annotations[v1alpha1.AnnotationAddressID]
	case ip.Spec.Existing != nil:
		return string(ip.Spec.Existing.Address)
	case ip.Status.AddressID == "" && ip.Status.Attempt != nil:
		return ip.Status.Attempt.AddressID
	}
	return ip.Status.AddressID
}

// Next decides what to do for an object.
func Next(in Input) Step {
	d := newDecision(in)
	if d.pause() {
		return d.step
	}
	switch deleting := d.ip.DeletionTimestamp != nil; {
	case deleting && !d.guarded():
		return d.step
	case !d.prepare():
		return d.step
	case d.ip.ObserveOnly():
		d.observe()
	case deleting:
		d.delete()
	default:
		d.keep()
	}
	d.summarize()
	return d.step
}

func (d *decision) keep() {
	if !d.reserve() {
		return
	}
	d.bind(d.Choice)
	if !d.Address.Busy {
		d.syncTags()
		d.syncOptions()
	}
	d.releaseDuplicate()
}
