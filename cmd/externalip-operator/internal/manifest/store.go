package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// Outcome is what kubectl would say of an object.
type Outcome string

// The outcomes.
const (
	Created    Outcome = "created"
	Configured Outcome = "configured"
	Unchanged  Outcome = "unchanged"
	Deleted    Outcome = "deleted"
	NotFound   Outcome = "not found"
	Protected  Outcome = "protected"
	Skipped    Outcome = "skipped"
	// Previewed is for an object of another kind, of which only the effect on addresses is shown.
	Previewed Outcome = "previewed"
)

// Change is what becomes of one object in the files.
type Change struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Name       string  `json:"name"`
	Outcome    Outcome `json:"outcome"`
	// Note says what the user may not expect.
	Note string `json:"note,omitempty"`
}

// ChangeOf returns a Change that has no note.
func ChangeOf(document Document, outcome Outcome) Change {
	return Change{
		APIVersion: document.GetAPIVersion(), Kind: document.GetKind(), Name: nameOf(document.Unstructured),
		Outcome: outcome,
	}
}

// Store is a copy of a cluster's objects of our kinds, to which files can be applied.
type Store struct {
	objects map[string]*unstructured.Unstructured
}

// NewStore leaves the objects that it is given as they are.
func NewStore(live []unstructured.Unstructured) *Store {
	s := &Store{objects: map[string]*unstructured.Unstructured{}}
	for i := range live {
		s.objects[keyOf(&live[i])] = &live[i]
	}
	return s
}

func keyOf(object *unstructured.Unstructured) string {
	return object.GetKind() + "/" + nameOf(object)
}

// nameOf puts the namespace before the name, for the kinds whose namespace matters.
func nameOf(object *unstructured.Unstructured) string {
	namespaced := slices.Contains([]string{KindClaim, "Service", "StatefulSet"}, object.GetKind())
	if namespaced && object.GetNamespace() != "" {
		return object.GetNamespace() + "/" + object.GetName()
	}
	return object.GetName()
}

// Get returns nil if there is no such object. The caller must not change it.
func (s *Store) Get(kind, name string) *unstructured.Unstructured { return s.objects[kind+"/"+name] }

// Objects returns what the cluster would have. The caller must not change them.
func (s *Store) Objects() []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, 0, len(s.objects))
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		objects = append(objects, s.objects[key])
	}
	return objects
}

// Delete does what `kubectl delete` would. An object that has a finalizer stays, marked.
func (s *Store) Delete(document Document, now time.Time) Change {
	key := keyOf(document.Unstructured)
	old := s.objects[key]
	if old == nil {
		return ChangeOf(document, NotFound)
	}
	if protected, _, _ := unstructured.NestedBool(old.Object, "spec", "deletionProtection"); protected {
		change := ChangeOf(document, Protected)
		change.Note = "spec.deletionProtection is true, so the deletion would be refused; unset that field first"
		return change
	}
	if len(old.GetFinalizers()) == 0 {
		delete(s.objects, key)
	} else if old.GetDeletionTimestamp() == nil {
		marked := old.DeepCopy()
		marked.SetDeletionTimestamp(new(metav1.NewTime(now)))
		marked.SetGeneration(old.GetGeneration() + 1)
		s.objects[key] = marked
	}
	return ChangeOf(document, Deleted)
}

// Apply does what `kubectl apply` would, and fails where the API server would refuse.
func (s *Store) Apply(ctx context.Context, document Document, now time.Time) (Change, error) {
	change, err := s.apply(ctx, document, now)
	if err != nil {
		return change, fmt.Errorf("%s is invalid: %w", document, err)
	}
	return change, nil
}

func (s *Store) apply(ctx context.Context, document Document, now time.Time) (Change, error) {
	rules, err := schemas[document.GetKind()]()
	if err != nil {
		return Change{}, err
	}
	alone := document.DeepCopy()
	if err := rules.decode(alone); err != nil {
		return Change{}, err
	}
	applied, err := withLastApplied(document.Unstructured)
	if err != nil {
		return Change{}, err
	}
	key := keyOf(applied)
	old := s.objects[key]
	if old == nil {
		if err := create(ctx, rules, applied, now); err != nil {
			return Change{}, err
		}
		s.objects[key] = applied
		return ChangeOf(document, Created), nil
	}

	updated, err := update(ctx, rules, applied, old)
	if err != nil {
		return Change{}, err
	}
	s.objects[key] = updated
	change := ChangeOf(document, Configured)
	if equality.Semantic.DeepEqual(old.Object, updated.Object) {
		change.Outcome = Unchanged
	}
	change.Note = noteOnUpdate(alone, updated)
	return change, nil
}

// withLastApplied returns what kubectl sends: the object, with a record of itself for the next apply.
func withLastApplied(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	applied := object.DeepCopy()
	if applied.GetKind() != KindClaim {
		applied.SetNamespace("")
	}
	annotations := map[string]string{}
	maps.Copy(annotations, applied.GetAnnotations())
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	applied.SetAnnotations(annotations)
	record, err := applied.MarshalJSON()
	if err != nil {
		return nil, err
	}
	annotations[corev1.LastAppliedConfigAnnotation] = string(record)
	applied.SetAnnotations(annotations)
	return applied, nil
}

func create(ctx context.Context, rules *schema, object *unstructured.Unstructured, now time.Time) error {
	delete(object.Object, "status")
	if err := rules.decode(object); err != nil {
		return err
	}
	object.SetUID(uuid.NewUUID())
	object.SetResourceVersion("1")
	object.SetGeneration(1)
	object.SetCreationTimestamp(metav1.NewTime(now))
	object.SetDeletionTimestamp(nil)
	return rules.validateCreate(ctx, object).ToAggregate()
}

func update(
	ctx context.Context, rules *schema, applied, old *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	updated, err := merge(applied, old)
	if err != nil {
		return nil, err
	}
	if version := updated.GetResourceVersion(); version != "" && version != old.GetResourceVersion() {
		return nil, errors.New("the object has been modified since the file's metadata.resourceVersion; remove that")
	}
	if err := rules.decode(updated); err != nil {
		return nil, err
	}
	updated.Object["status"] = old.Object["status"]
	if updated.GetUID() == "" {
		updated.SetUID(old.GetUID())
	}
	updated.SetResourceVersion(old.GetResourceVersion())
	updated.SetCreationTimestamp(old.GetCreationTimestamp())
	updated.SetGeneration(old.GetGeneration())
	if !equality.Semantic.DeepEqual(old.Object["spec"], updated.Object["spec"]) {
		updated.SetGeneration(old.GetGeneration() + 1)
	}
	return updated, rules.validateUpdate(ctx, updated, old).ToAggregate()
}

// merge is kubectl's three-way merge: a field goes if the last apply had it and this one has not.
func merge(applied, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	appliedText, appliedErr := json.Marshal(applied)
	oldText, oldErr := json.Marshal(old)
	if err := errors.Join(appliedErr, oldErr); err != nil {
		return nil, err
	}
	lastApplied := old.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(lastApplied), appliedText, oldText)
	if err != nil {
		return nil, err
	}
	mergedText, err := jsonpatch.MergePatch(oldText, patch)
	if err != nil {
		return nil, err
	}
	merged := &unstructured.Unstructured{}
	return merged, merged.UnmarshalJSON(mergedText)
}

// noteOnUpdate names the fields that stay although the file lacks them. Helm and server-side apply may remove those.
func noteOnUpdate(inFile, updated *unstructured.Unstructured) string {
	if updated.GetDeletionTimestamp() != nil {
		return "it is being deleted, and applying it does not stop that"
	}
	kept := extraFields("spec", updated.Object["spec"], inFile.Object["spec"])
	if len(kept) == 0 {
		return ""
	}
	return "it keeps " + strings.Join(kept, ", ") + ", which the file lacks and no earlier kubectl apply set; " +
		"to preview the removal of a field, set it to null"
}

// extraFields returns the paths that one value has and another has not.
func extraFields(path string, value, other any) (paths []string) {
	if value != nil && other == nil {
		return []string{path}
	}
	fields, _ := value.(map[string]any)
	otherFields, _ := other.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		paths = append(paths, extraFields(path+"."+name, fields[name], otherFields[name])...)
	}
	return paths
}
