// Package ephemeral is the machine for a node's ephemeral IP, in a cloud where an address can only take its place.
//
// Its record is an entry of status.replacedIPs. That is saved before an external IP is removed, and it stays until
// the node has one again that is not this object's address. Replacement.State says how far that has got, and
// pkg/lifecycle takes the step that each state asks for.
package ephemeral

import (
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

// Record says that an interface is owed an external IP. One with no tier stands for none.
type Record = v1alpha1.ReplacedIP

// Instance is what is known of the instance of a record.
type Instance struct {
	inventory.InstanceObservation
	// Occupied means that another address is on it, or on its way there.
	Occupied bool
	// Owed are the records that other objects have of it.
	Owed []Record
}

// State is how far a node is from having an external IP again.
type State int

// The states.
const (
	// Replaced means that the address is where the ephemeral IP was.
	Replaced State = iota
	// Replacing means that the cloud is putting the address there, or taking it off.
	Replacing
	// Unsure means that the instance must be read again: it is being changed, or another address is on its way.
	Unsure
	// Missing means that the interface has no external IP, and none is coming.
	Missing
	// Restored means that it has one again.
	Restored
	// Ended means that the instance is gone.
	Ended
)

// Replacement is a record, with the facts that its state follows from.
type Replacement struct {
	Record
	Instance Instance
	// Address is that of the object, and OwnIP is what it publishes unless the address is lost.
	Address provider.Address
	OwnIP   string
	Timing  timing.Timing
}

// State says how far it has got.
func (r Replacement) State() State {
	nic := r.Instance.InterfaceAt(r.DeviceIndex)
	switch {
	case IsAt(r.Record, r.Address.Association) && r.Address.Busy:
		return Replacing
	case IsAt(r.Record, r.Address.Association):
		return Replaced
	case !r.Instance.Settled():
		return Unsure
	case nic.ID == "":
		return Ended
	case r.HasExternalIP():
		// A read may lag behind the address, and a removal that went unanswered may yet take effect.
		ours := nic.Public.IP == r.OwnIP && r.OwnIP != ""
		mayYetGo := nic.Public.IP == r.IP && r.Instance.ReadAt.Before(r.Since.Add(r.Timing.LateCall))
		if ours || mayYetGo {
			return Unsure
		}
		return Restored
	case r.Instance.Occupied && len(r.Instance.AddressIDs) == 0:
		return Unsure // An address that the instance already shows would be on another interface.
	}
	return Missing
}

// HasExternalIP reports whether the last read showed one on the interface.
func (r Replacement) HasExternalIP() bool {
	return r.Instance.InterfaceAt(r.DeviceIndex).Public != provider.PublicIP{}
}

// OutlastsInstance reports whether the record's refusal still counts once its instance has ended. One that was not
// repeated may only have meant that the instance was ending.
func (r Replacement) OutlastsInstance() bool {
	return r.RefusedAt != nil && r.RefusedAt.Sub(r.Since.Time) >= r.Timing.SlowRetry
}

// Refused reports whether the cloud has refused the node an external IP, with no addition anywhere since. While that
// is so for any record, no external IP is removed. addedAt is when the last addition that worked was sent.
func Refused(record Record, addedAt time.Time) bool {
	return record.RefusedAt != nil && record.RefusedAt.After(addedAt)
}

// IsAt reports whether an association is on the record's interface, or on its way there.
func IsAt(record Record, at provider.Association) bool {
	return at.InstanceID == record.InstanceID && (at.InterfaceID == "" || at.DeviceIndex == record.DeviceIndex)
}

// On returns the record of what a binding to an interface would replace, by the last read of its instance.
func On(place v1alpha1.Place, deviceIndex int32, instance Instance) Record {
	public := instance.InterfaceAt(deviceIndex).Public
	return Record{
		Place: place, DeviceIndex: deviceIndex, Tier: public.EphemeralTier, IP: public.IP,
		SecurityPolicy: public.SecurityPolicy,
	}
}

// Behind returns the record of what a node needs once an association ends.
func Behind(at provider.Association, node string) Record {
	return Record{
		Place:       v1alpha1.Place{NodeName: node, InstanceID: at.InstanceID},
		DeviceIndex: at.DeviceIndex, Tier: at.ReplacedTier, SecurityPolicy: at.AccessConfig.SecurityPolicy,
	}
}

// Find returns the first of the records that is about the same interface as another, or zero.
func Find(records []Record, like Record) Record {
	if at := slices.IndexFunc(records, sameInterface(like)); at >= 0 {
		return records[at]
	}
	return Record{}
}

// With returns the records with one added last, in place of any about its interface.
func With(records []Record, record Record) []Record {
	return append(slices.DeleteFunc(slices.Clone(records), sameInterface(record)), record)
}

func sameInterface(a Record) func(Record) bool {
	return func(b Record) bool { return a.InstanceID == b.InstanceID && a.DeviceIndex == b.DeviceIndex }
}
