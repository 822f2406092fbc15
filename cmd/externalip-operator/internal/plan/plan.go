// Package plan tells what the operator would do, by running its controllers on a copy of the cluster and the cloud.
//
// The copies keep only those interfaces of the real ones that have no method that writes.
package plan

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/provider"
)

// Request says what to preview.
type Request struct {
	Cluster client.Reader
	Cloud   provider.Provider
	// Options are the operator's own. Their Cloud, Limits and Observer are not used.
	Options app.Options
	Files   manifest.Files
	// Delete previews deleting the files' objects, in place of applying them.
	Delete bool
}

// Make returns the plan for a request.
func Make(ctx context.Context, request Request) (*Plan, error) {
	resources, err := readResources(ctx, request.Cluster)
	if err != nil {
		return nil, err
	}
	store := manifest.NewStore(resources)
	changes, err := changeObjects(ctx, store, request)
	if err != nil {
		return nil, err
	}
	noteFiltered(changes, store, request.Options.Scope)
	s, err := newSimulation(ctx, request, store)
	if err != nil {
		return nil, err
	}
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	problems, err := remainingProblems(ctx, s.cluster, request.Options.Scope)
	if err != nil {
		return nil, err
	}
	return newPlan(request.Options.ClusterID, changes, s.journal.actions, problems), nil
}

// changeObjects reports every object that would be refused, and not only the first.
func changeObjects(ctx context.Context, store *manifest.Store, request Request) ([]manifest.Change, error) {
	var (
		changes  []manifest.Change
		refusals error
	)
	for _, document := range request.Files.Documents {
		if request.Delete {
			changes = append(changes, store.Delete(document, time.Now()))
			continue
		}
		change, err := store.Apply(ctx, document, time.Now())
		changes, refusals = append(changes, change), errors.Join(refusals, err)
	}
	changes = append(changes, deleteClaimsIn(store, deletedNamespaces(request))...)
	for _, document := range request.Files.Skipped {
		changes = append(changes, manifest.ChangeOf(document, manifest.Skipped))
	}
	return changes, refusals
}

// noteFiltered explains why the operator would do nothing about some of the files' objects.
func noteFiltered(changes []manifest.Change, store *manifest.Store, scope kube.Scope) {
	for i, change := range changes {
		object := store.Get(change.Kind, change.Name)
		// A claim belongs to the operator of its pool.
		filtered := object != nil && change.Kind != manifest.KindClaim && !scope.Has(object)
		if filtered && change.Outcome != manifest.Skipped {
			changes[i].Note = fmt.Sprintf("this operator ignores it, since it lacks the label %s=%s",
				v1alpha1.LabelWatchFilter, scope)
		}
	}
}
