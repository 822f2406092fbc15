package pool

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
)

const parallelWrites = 16

// apply makes the plan's writes. Those that the API server shows to be out of date are left to the next pass.
func (r *Reconciler) apply(ctx context.Context, in poolplan.Input, writes []poolplan.Write) error {
	if slices.ContainsFunc(writes, takesAway) {
		live, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Live, in.Pool.Name)
		if err != nil || live == nil || live.UID != in.Pool.UID || live.Generation != in.Pool.Generation {
			return err
		}
	}
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	outcomes := make([]error, len(writes))
	for i, write := range writes {
		group.Go(func() error {
			if err := r.write(ctx, in, write); !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
				outcomes[i] = client.IgnoreNotFound(err)
			}
			return nil
		})
	}
	_ = group.Wait() // Each write has its own outcome.
	return r.noteOutcomes(in, writes, outcomes)
}

// takesAway reports whether a write would take an address from a node or from the pool.
func takesAway(write poolplan.Write) bool {
	return write.New == nil || leavesNode(write) || liftsProtection(write)
}

// liftsProtection reports whether a write lets a member be deleted. One that was deleted already then goes at once.
func liftsProtection(write poolplan.Write) bool {
	return write.Old != nil && write.New != nil &&
		write.Old.Spec.DeletionProtection && !write.New.Spec.DeletionProtection
}

// assignsFreeMember reports whether a write gives a node a member that no node had.
func assignsFreeMember(write poolplan.Write) bool {
	return write.Old != nil && write.New != nil && write.Old.Spec.NodeName == "" && write.New.Spec.NodeName != ""
}

// leavesNode reports whether a write takes a member from its node: it frees it, passes it on or deletes it.
func leavesNode(write poolplan.Write) bool {
	if write.Old == nil || write.Old.Spec.NodeName == "" {
		return false
	}
	return write.New == nil || write.New.Spec.NodeName != write.Old.Spec.NodeName
}

func (r *Reconciler) write(ctx context.Context, in poolplan.Input, write poolplan.Write) (err error) {
	old, member := write.Old, write.New
	// A deleted pool deletes its members whatever their nodes and claims are like.
	needsLiveCheck := member != nil || !in.Pool.Deleting()
	if leavesNode(write) && needsLiveCheck {
		if current, err := r.nodeIsCurrent(ctx, in, old.Spec.NodeName); err != nil || !current {
			return err
		}
	}
	if leavesClaim(write) && needsLiveCheck {
		if current, err := r.claimIsCurrent(ctx, in, old); err != nil || !current {
			return err
		}
	}
	switch {
	case old == nil:
		err = r.Client.Create(ctx, member)
	case member == nil:
		unchanged := client.Preconditions{UID: &old.UID, ResourceVersion: &old.ResourceVersion}
		err = r.Client.Delete(ctx, old.DeepCopy(), unchanged)
		r.writes.Sent(old, time.Time{})
		return err
	default:
		err = kube.Patch(ctx, r.Client, old, member)
	}
	if err != nil {
		r.writes.Sent(cmp.Or(old, member), time.Time{})
		return err
	}
	r.writes.Saved(member)
	if leavesNode(write) && member.Spec.NodeName != "" {
		cause := "passes from node " + old.Spec.NodeName + " to node " + member.Spec.NodeName
		r.Events.Record(member, problems.Because(v1alpha1.ReasonHandover, cause))
	}
	return nil
}

// nodeIsCurrent reports whether the API server shows a member's node as the plan saw it.
func (r *Reconciler) nodeIsCurrent(ctx context.Context, in poolplan.Input, name string) (bool, error) {
	live, err := kube.Find[corev1.Node](ctx, r.Live, name)
	if err != nil {
		return false, err
	}
	at := slices.IndexFunc(in.Nodes, func(node facts.Node) bool { return node.Name == name })
	if live == nil || at < 0 {
		return live == nil && at < 0, nil
	}
	return reflect.DeepEqual(in.Nodes[at], lookup.NodeOf(live, r.Cloud)), nil
}
