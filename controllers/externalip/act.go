package externalip

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/provider"
)

// shutdownGrace lets a call that is under way finish and be recorded, which spares the next leader a search.
const shutdownGrace = 2 * time.Second

// errReconsidered means that fresh facts led to another decision.
var errReconsidered = errors.New("the step is no longer wanted")

// attempt takes a step that acts on an address: wait for its turn, read afresh, decide again, record the
// intent, and only then call. A cloud's refusal becomes a hold; the errors that it returns are Kubernetes's.
func (p *pass) attempt(ctx context.Context, step lifecycle.Step) error {
	if step.Upcoming != "" {
		p.Inventory.Anticipate(step.Upcoming)
	}
	if operation := step.Action.Operation(); operation != "" {
		if turn := p.Inventory.Admit(operation, p.ip.Name, step.Lane); !turn.IsZero() {
			p.holds.Queue(step, turn)
			return nil
		}
	}
	if id := step.Address.ID; id != "" {
		unlock, locked := p.Inventory.Lock(id)
		if !locked {
			p.conclude(ctx, step, inventory.ErrUnsettled)
			return nil
		}
		defer unlock()
	}

	var err error
	if step.Action == lifecycle.Release {
		err = p.release(ctx, step)
	} else {
		err = p.write(ctx, step)
	}
	if errors.Is(err, errReconsidered) {
		return nil
	}
	return err
}

func (p *pass) write(ctx context.Context, step lifecycle.Step) (err error) {
	// A failover keeps its claim on the new node from leaving the old one until it binds.
	keepClaim := false
	defer func() {
		if step.Target.Node.Instance != "" && !keepClaim {
			p.Inventory.DropClaim(step.Address.ID)
		}
	}()
	if err := p.readAfresh(ctx, step); err != nil {
		p.conclude(ctx, step, err)
		return nil
	}
	if step, err = p.commit(ctx, step); err != nil {
		return err
	}
	if step.Action.Operation() == "" {
		p.conclude(ctx, step, nil)
		return nil
	}

	ctx, cancel := outliving(ctx)
	defer cancel()
	allocated, callErr := p.call(ctx, step)
	keepClaim = step.Action == lifecycle.Disassociate && callErr == nil
	step.Address.ID = cmp.Or(step.Address.ID, allocated.ID)
	p.conclude(ctx, step, callErr)
	if provider.KindOf(callErr) == provider.OutcomeUnknown {
		p.holds.Unanswered(step, time.Now(), p.Timing)
	}
	return p.record(ctx, step, allocated, callErr)
}

// release goes through the inventory's guard, which does the reading and then asks for our consent.
func (p *pass) release(ctx context.Context, step lifecycle.Step) error {
	var refusal error
	err := p.Inventory.Release(ctx, step.Address.ID, p.ip.Name, func(provider.Address) error {
		_, refusal = p.commit(ctx, step)
		return refusal
	})
	if refusal == nil {
		p.conclude(ctx, step, err)
	}
	return refusal
}

func (p *pass) readAfresh(ctx context.Context, step lifecycle.Step) error {
	var (
		reads                 sync.WaitGroup
		addressErr, targetErr error
	)
	if step.Address.ID != "" {
		reads.Go(func() { addressErr = p.Inventory.Verify(ctx, step.Address.ID) })
	}
	if instance := step.Target.Node.Instance; instance != "" {
		targetErr = p.Inventory.ClaimTarget(ctx, step.Address.ID, instance, p.ip.Spec.CloudOptions)
	}
	reads.Wait()
	return cmp.Or(addressErr, targetErr)
}

// commit decides again on the API server's word, and saves the intent if the step stands. It returns the step
// unchanged if it fails.
func (p *pass) commit(ctx context.Context, step lifecycle.Step) (lifecycle.Step, error) {
	confirmed, err := p.decide(ctx, &step)
	if err != nil {
		return step, err
	}
	if confirmed.Action != step.Action || confirmed.Address.ID != step.Address.ID || confirmed.Target.Node.Instance != step.Target.Node.Instance {
		// If it is the cache that is behind, it would give the same step again at once.
		p.holds.Defer(step, time.Now(), p.Timing)
		return step, errReconsidered
	}
	before := p.ip.ResourceVersion
	if err := p.save(ctx, lifecycle.Intend(confirmed, p.ClusterID, time.Now())); err != nil || p.ip == nil || p.ip.ResourceVersion != before {
		return confirmed, err
	}
	// With nothing to save, no conditional write has proved that our copy is current.
	var live v1alpha1.ExternalIP
	if err := p.Live.Get(ctx, client.ObjectKeyFromObject(p.ip), &live); err != nil {
		return step, err
	}
	if live.ResourceVersion != before {
		return step, kube.ErrBehind
	}
	return confirmed, nil
}

func (p *pass) call(ctx context.Context, step lifecycle.Step) (allocated provider.Address, err error) {
	options := p.ip.Spec.CloudOptions
	switch step.Action {
	case lifecycle.Allocate:
		return p.Inventory.Allocate(ctx, provider.Allocation{Token: step.Attempt, Tags: step.Tags.Set, Options: options})
	case lifecycle.Associate:
		err = p.Inventory.Associate(ctx, step.Address, step.Target.Node.Instance, options)
	case lifecycle.Disassociate:
		err = p.Inventory.Disassociate(ctx, step.Address)
	case lifecycle.Configure:
		err = p.Inventory.Configure(ctx, step.Address, options)
	default:
		err = p.Inventory.Tag(ctx, step.Address, step.Tags)
	}
	return allocated, err
}

// record saves a call's outcome. It is true whatever was edited meanwhile, so a conflict does not lose it.
func (p *pass) record(ctx context.Context, step lifecycle.Step, allocated provider.Address, callErr error) error {
	err := p.save(ctx, lifecycle.Record(p.ip, step.Action, allocated, callErr, time.Now()))
	if !apierrors.IsConflict(err) {
		return err
	}
	var live v1alpha1.ExternalIP
	if err := p.Live.Get(ctx, client.ObjectKeyFromObject(p.ip), &live); err != nil {
		return err
	}
	if lifecycle.SameIntent(p.ip, &live) {
		p.ip = &live
		if err := p.save(ctx, lifecycle.Record(p.ip, step.Action, allocated, callErr, time.Now())); err != nil {
			return err
		}
	}
	return err
}

func outliving(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(shutdownGrace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
