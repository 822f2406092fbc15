// Package plan tells what the operator would do, by running its controllers on a copy of the cluster and the cloud.
//
// The copies keep only those interfaces of the real ones that have no method that writes.
package plan

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/controllers/service"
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
	s, changes, err := simulate(ctx, request, resources)
	if err != nil {
		return nil, err
	}
	found := findings{objects: changes, actions: s.journal.actions}
	if found.problems, err = remainingProblems(ctx, s.cluster, request.Options.Scope); err != nil {
		return nil, err
	}
	found.problems = append(found.problems, s.services.problems()...)
	overQuota, err := quotaProblems(ctx, request.Cloud, found.actions)
	if err != nil {
		return nil, err
	}
	found.problems = append(found.problems, overQuota...)
	if len(changes) > 0 && len(found.actions) > 0 {
		request.Files = manifest.Files{}
		without, _, err := simulate(ctx, request, resources)
		if err != nil {
			return nil, err
		}
		found.actions, found.regardless = splitByCause(found.actions, without.journal.actions)
		found.closed = closedPorts(without, s)
	}
	return newPlan(request.Options.ClusterID, found), nil
}

// simulate applies the request's files to a copy of the resources, and runs the controllers to the end.
func simulate(
	ctx context.Context, request Request, resources []unstructured.Unstructured,
) (*simulation, []manifest.Change, error) {
	store := manifest.NewStore(resources)
	changes, err := changeObjects(ctx, store, request)
	others, othersErr := readWorkloads(request.Files.Skipped, request.Delete)
	if err := errors.Join(err, othersErr); err != nil {
		return nil, nil, err
	}
	noteFiltered(changes, store, request.Options.Scope)
	s, err := newSimulation(ctx, request, store, others)
	if err != nil {
		return nil, nil, err
	}
	return s, append(changes, others.changes...), s.run(ctx)
}

// workloads are the files' objects of other kinds that get claims.
type workloads struct {
	statefulSets []*appsv1.StatefulSet
	services     []*corev1.Service
	// changes has these, and also the objects that are skipped.
	changes []manifest.Change
}

func readWorkloads(documents []manifest.Document, deleted bool) (found workloads, refusals error) {
	for _, document := range documents {
		outcome := manifest.Skipped
		set, err := readStatefulSet(document)
		if set != nil {
			found.statefulSets, outcome = append(found.statefulSets, set), manifest.Previewed
		}
		read, serviceErr := readService(document, deleted)
		if read != nil {
			found.services = append(found.services, read)
		}
		if read != nil && service.AsksForAddress(read) {
			outcome = manifest.Previewed
		}
		found.changes = append(found.changes, manifest.ChangeOf(document, outcome))
		refusals = errors.Join(refusals, err, serviceErr)
	}
	return found, refusals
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
	return append(changes, deleteClaimsIn(store, deletedNamespaces(request))...), refusals
}

// noteFiltered explains why the operator would do nothing about some of the files' objects.
func noteFiltered(changes []manifest.Change, store *manifest.Store, scope kube.Scope) {
	for i, change := range changes {
		object := store.Get(change.Kind, change.Name)
		// A claim belongs to the operator of its pool.
		filtered := object != nil && change.Kind != manifest.KindClaim && !scope.Has(object)
		if filtered {
			changes[i].Note = fmt.Sprintf("this operator ignores it, since it lacks the label %s=%s",
				v1alpha1.LabelWatchFilter, scope)
		}
	}
}
