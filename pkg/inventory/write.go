package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// shutdownGrace lets a call that is under way finish and be recorded, which spares the next leader a search.
const shutdownGrace = 2 * time.Second

// ErrUnsettled means that no call was made, because what we know is too old or the cloud does not show our last
// write yet. It passes by itself.
var ErrUnsettled error = &provider.Error{
	Kind: provider.Unsettled, Action: "checking the cloud", Message: "waiting for a current read",
}

// Call is one change to the cloud.
type Call struct {
	// Operation is empty for a change to Kubernetes alone that needs the same lock and reads.
	Operation provider.Operation
	// Address is the one to change, as the decision saw it. An allocation has none.
	Address Observation
	// Target is where the address goes, with this call or the next. It must be vacant.
	Target Target
	// Move makes a binding take the address from where it was seen. The provider must be a provider.Mover.
	Move bool
	// Swap has the targets of addresses that wait for each other's instances, one of which this call unbinds. Each
	// must be able to take an address, though it is not vacant yet.
	Swap []Target
	// Ephemeral is set if the call concerns an ephemeral IP. The provider must be a provider.Replacer.
	Ephemeral EphemeralCall
	// Location is where in the region an allocation is needed, if that is known.
	Location string
	// Tags are for an allocation or a change of tags.
	Tags provider.TagChange
	// Token makes the repeat of an allocation harmless, where the cloud supports that.
	Token string
	// Options are for an allocation or a change of configuration.
	Options v1alpha1.CloudOptions
	// Owner is the ExternalIP that the address's tags must name for a release.
	Owner string
	// Group is all that a change to a security group needs. See GroupCall.Call.
	Group GroupCall
}

// Write is a Call, with the two parts of the protocol that only its caller can supply.
type Write struct {
	Call
	// Requester names the caller, whose place in the queue is kept from one try to the next.
	Requester string
	Priority  Priority
	// Confirm runs once the reads are fresh. It decides again on the API server's word, saves the intent, and
	// returns the same call with current details. An error stops the write.
	Confirm func(context.Context) (Call, error)
	// Record gets the result, unless Confirm has failed.
	Record func(context.Context, Result) error
}

// Result is what came of a Write.
type Result struct {
	// NotBefore is set if it is not the write's turn yet. Nothing was done, and the caller should come back then.
	NotBefore time.Time
	// Confirmed means that Confirm has run, so an intent may be on record.
	Confirmed bool
	// Allocated is the address that an allocation made.
	Allocated provider.Address
	// Err is why the cloud did not do it. A call that it has accepted can still fail: see Observation.FailedAt.
	Err error
}

// Do is the one way to write to the cloud. It takes a turn under the rate limit, locks the address, reads it and
// the target afresh, lets the caller decide again and save its intent, checks the Lease, makes the call, and lets
// the caller record the result. It returns the error of Confirm or Record.
func (inv *Inventory) Do(ctx context.Context, w Write) error {
	if turn := inv.takeTurns(w); !turn.IsZero() {
		return w.Record(ctx, Result{NotBefore: turn})
	}

	if id := w.lockID(); id != "" {
		unlock, ok := inv.lockAddress(id)
		if !ok {
			return w.Record(ctx, Result{Err: ErrUnsettled})
		}
		defer unlock()
	}

	// An address that leaves for a target keeps that locked until it is bound there.
	keepTarget := false
	defer func() {
		if w.Target.InstanceID != "" && !keepTarget {
			inv.unlockInstance(w.Address.ID)
		}
	}()
	if err := inv.readFor(ctx, w.Call); err != nil {
		return w.Record(ctx, Result{Err: err})
	}

	call, err := w.Confirm(ctx)
	if err != nil {
		return err
	}

	ctx, cancel := withShutdownGrace(ctx)
	defer cancel()
	allocated, err := inv.send(ctx, call)
	keepTarget = (call.Operation == provider.OpDisassociate || call.Ephemeral.Action == RemoveEphemeral) && err == nil
	return w.Record(ctx, Result{Confirmed: true, Allocated: allocated, Err: err})
}

// takeTurns returns zero if a write may go on now, or else when to ask again. No worker sleeps on a rate limit.
func (inv *Inventory) takeTurns(w Write) time.Time {
	if w.Operation == "" || w.Ephemeral.endsGap() {
		return time.Time{}
	}
	// An address leaves for another node only once the binding that follows has its turn too.
	if w.Operation == provider.OpDisassociate && (w.Target.InstanceID != "" || len(w.Swap) > 0) {
		if turn := inv.pacers[provider.OpAssociate].awaitTurn(w.Requester, Urgent, inv.now()); !turn.IsZero() {
			return turn
		}
	}
	return inv.pacers[w.Operation].takeTurn(w.Requester, w.Priority, inv.now())
}

// readFor brings up to date what a call relies on, and locks its target.
func (inv *Inventory) readFor(ctx context.Context, call Call) error {
	if call.Group.Action != "" {
		return inv.readForGroup(ctx, call.Group)
	}
	if call.Operation == provider.OpRelease {
		return inv.proveReleasable(ctx, call.Address.ID, call.Owner)
	}
	var (
		reads                 sync.WaitGroup
		addressErr, targetErr error
	)
	if call.Address.ID != "" {
		reads.Go(func() { addressErr = inv.verify(ctx, call.Address.ID) })
	}
	if call.Target.InstanceID != "" {
		targetErr = inv.lockTarget(ctx, call.Address.ID, call.Target)
	} else if len(call.Swap) > 0 {
		targetErr = inv.checkSwap(ctx, call.Swap)
	} else if id := call.Ephemeral.InstanceID; id != "" && !inv.shareable(inv.instanceReadAt(id)) {
		targetErr = inv.CheckInstances(ctx, []string{id})
	}
	reads.Wait()
	return cmp.Or(addressErr, targetErr)
}

// proveReleasable is the cloud's half of the proof that a release needs: a read begun now, which shows the address
// free and tagged for this cluster and owner. The other half is the API server's word, which Confirm gets.
func (inv *Inventory) proveReleasable(ctx context.Context, id, owner string) error {
	if err := inv.verifyAnew(ctx, id); err != nil {
		return err
	}
	return inv.checkReleasable(inv.Find(id).Address, owner)
}

func (inv *Inventory) checkReleasable(address provider.Address, name string) error {
	var obstacle error
	switch owner := ownership.Of(address.Tags); {
	case owner.Cluster != inv.options.ClusterID || owner.Name != name:
		obstacle = fmt.Errorf("its tags name %q of cluster %q", owner.Name, owner.Cluster)
	case address.Bound():
		obstacle = errors.New("it is associated")
	case address.Busy:
		obstacle = errors.New("the cloud is still working on it")
	default:
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnsettled, obstacle)
}

func (inv *Inventory) send(ctx context.Context, call Call) (allocated provider.Address, err error) {
	switch call.Operation {
	case "":
		return allocated, nil
	case provider.OpAllocate:
		return inv.allocate(ctx, provider.Allocation{
			Token: call.Token, Tags: call.Tags.Set, Options: call.Options, Location: call.Location,
		})
	case provider.OpAssociate:
		if replacer, replaces := inv.cloud.(provider.Replacer); replaces && call.Ephemeral.Action != "" {
			return allocated, inv.sendEphemeral(ctx, replacer, call)
		}
		if mover, canMove := inv.cloud.(provider.Mover); canMove && call.Move {
			return allocated, inv.bind(ctx, mover.Move, call.Address, call.Target)
		}
		return allocated, inv.bind(ctx, inv.cloud.Associate, call.Address, call.Target)
	case provider.OpDisassociate:
		return allocated, inv.disassociate(ctx, call.Address)
	case provider.OpTag:
		return allocated, inv.tag(ctx, call.Address, call.Tags)
	case provider.OpConfigure:
		return allocated, inv.configure(ctx, call.Address, call.Options)
	case provider.OpRelease:
		return allocated, inv.release(ctx, call.Address, call.Owner)
	case provider.OpEditGroup:
		if cloud, ok := inv.cloud.(provider.VPCFirewaller); ok {
			return allocated, inv.editVPCRule(ctx, cloud, call.Group)
		}
		return allocated, inv.editGroup(ctx, call.Group)
	case provider.OpAttach:
		return allocated, inv.changeInterface(ctx, call.Group)
	default:
		return allocated, &provider.Error{Kind: provider.Rejected, Action: string(call.Operation), Message: "no write"}
	}
}

// withShutdownGrace returns a context that ends a moment after its parent.
func withShutdownGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(shutdownGrace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
