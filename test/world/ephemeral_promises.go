package world

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
)

// ephemeralLedger is what the checks of ephemeral IPs remember, by interface. World.mu guards it.
type ephemeralLedger struct {
	// public have an external IP that is not the operator's doing, or had one until the operator removed it.
	public, everPublic sets.Set[string]
	// excused are instances whose record went with an object that was deleted by force.
	excused sets.Set[string]
}

func newEphemeralLedger() ephemeralLedger {
	return ephemeralLedger{sets.New[string](), sets.New[string](), sets.New[string]()}
}

func (l ephemeralLedger) note(nic string, public bool) {
	l.public.Delete(nic)
	if public {
		l.public.Insert(nic)
		l.everPublic.Insert(nic)
	}
}

// observeEphemeral judges an operator's removal or addition of an ephemeral IP.
func (w *World) observeEphemeral(call cloudmodel.Call, nic cloudmodel.Interface) {
	a := audit{World: w, operator: w.calling(call), call: call}
	has := nic.Ephemeral.Name != ""
	w.Logf("cloud: %s %s %s: ephemeral IP %q", call.Caller, call.Action, nic.ID, nic.Ephemeral.IP)
	w.mu.Lock()
	wasPublic := w.ledger.ephemeral.everPublic.Has(nic.ID)
	w.ledger.ephemeral.note(nic.ID, has || a.operator != nil)
	w.mu.Unlock()
	if a.operator == nil || call.Operation != cloudmodel.OpConfigure {
		return
	}
	a.requireSight()
	if has && !wasPublic {
		w.breaks(8, "%s was private, and got an ephemeral IP", nic.ID)
	}
	recorded := func(ip *v1alpha1.ExternalIP) bool { return recordsReplacement(ip, nic.ID) }
	// A pause keeps no node from getting an external IP back.
	paused := has && a.anyReply(func(r apiReply) bool { return r.ip.Spec.Paused && recorded(r.ip) })
	if !paused && !a.authorized(recorded) {
		w.breaks(8, "the ephemeral IP of %s was changed with no saved record of that", nic.ID)
	}
}

func recordsReplacement(ip *v1alpha1.ExternalIP, nic string) bool {
	return slices.ContainsFunc(ip.Status.ReplacedIPs, func(record v1alpha1.ReplacedIP) bool {
		return fmt.Sprintf("%s/nic%d", record.InstanceID, record.DeviceIndex) == nic
	})
}

// noteExternalIPs follows what others do. Whoever takes an address off an interface answers for what that has then.
func (a audit) noteExternalIPs() {
	if a.Cloud.GCE == nil || a.operator != nil || a.before.Interface == a.after.Interface {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ledger.ephemeral.note(a.before.Interface, a.change.After == nil) // A deleted address leaves its IP behind.
	a.ledger.ephemeral.note(a.after.Interface, true)
}

func (w *World) excuseReplacedIPs(ip *v1alpha1.ExternalIP) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, record := range ip.Status.ReplacedIPs {
		w.ledger.ephemeral.excused.Insert(record.InstanceID)
	}
}

// checkExternalIPs finds the instances that the operator has left with neither an address nor an ephemeral IP.
func (s snapshot) checkExternalIPs() (err error) {
	for _, instance := range s.instances() {
		for _, nic := range instance.Interfaces {
			s.mu.Lock()
			owed := s.ledger.ephemeral.public.Has(nic.ID) && !s.ledger.ephemeral.excused.Has(instance.ID)
			s.mu.Unlock()
			static := first(s.addresses, func(a *cloudmodel.Address) bool { return a.Interface == nic.ID })
			if owed && static == nil && nic.Ephemeral.Name == "" {
				err = errors.Join(err, fmt.Errorf("%s is left with no external IP (promise 8)", nic.ID))
			}
		}
	}
	return err
}

// Ephemeral returns the ephemeral IP of an instance's primary interface, which is zero if it has none.
func (w *World) Ephemeral(instanceID string) (config cloudmodel.AccessConfig) {
	w.Cloud.ByHand(func(tx *cloudmodel.Tx) {
		if instance, exists := tx.Instance(instanceID); exists {
			config = instance.Interfaces[0].Ephemeral
		}
	})
	return config
}
