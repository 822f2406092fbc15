package memorycluster

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Create fills in what the API server would.
func (c *Cluster) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.find(kindOf(object), client.ObjectKeyFromObject(object)); err == nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{Resource: kindOf(object)}, object.GetName())
	}
	created := copyOf(object)
	created.SetUID(uuid.NewUUID())
	created.SetGeneration(1)
	created.SetCreationTimestamp(metav1.NewTime(c.clock.Now()))
	c.store(created)
	copyInto(object, created)
	return nil
}

// Update replaces all but the status.
func (c *Cluster) Update(_ context.Context, object client.Object, _ ...client.UpdateOption) error {
	return c.replace(object, func(old client.Object) (client.Object, error) {
		changed := copyOf(object)
		if status := field(changed, "Status"); status.IsValid() {
			status.Set(field(old, "Status"))
		}
		return changed, nil
	})
}

// Patch applies a JSON merge patch.
func (c *Cluster) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	if patch.Type() != types.MergePatchType {
		return unsupported("a patch of type " + string(patch.Type()))
	}
	difference, err := patch.Data(object)
	if err != nil {
		return err
	}
	return c.replace(object, func(old client.Object) (client.Object, error) {
		text, err := json.Marshal(old)
		if err != nil {
			return nil, err
		}
		if text, err = jsonpatch.MergePatch(text, difference); err != nil {
			return nil, err
		}
		changed, _ := reflect.New(reflect.TypeOf(old).Elem()).Interface().(client.Object)
		return changed, json.Unmarshal(text, changed)
	})
}

// Delete marks an object, which goes once it has no finalizer.
func (c *Cluster) Delete(_ context.Context, object client.Object, _ ...client.DeleteOption) error {
	return c.replace(object, func(old client.Object) (client.Object, error) {
		changed := copyOf(old)
		if changed.GetDeletionTimestamp() == nil {
			changed.SetDeletionTimestamp(new(metav1.NewTime(c.clock.Now())))
			changed.SetGeneration(old.GetGeneration() + 1)
		}
		return changed, nil
	})
}

// Status returns a writer that can only update.
func (c *Cluster) Status() client.SubResourceWriter {
	return statusWriter{unsupportedSubResource: "status", cluster: c}
}

type statusWriter struct {
	unsupportedSubResource
	cluster *Cluster
}

func (w statusWriter) Update(_ context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	if !field(object, "Status").IsValid() {
		return unsupported("the status of a " + kindOf(object))
	}
	return w.cluster.replace(object, func(old client.Object) (client.Object, error) {
		changed := copyOf(old)
		changed.SetResourceVersion(object.GetResourceVersion())
		field(changed, "Status").Set(field(copyOf(object), "Status"))
		return changed, nil
	})
}

// replace stores a changed copy of an object, if that still has the current resource version.
func (c *Cluster) replace(object client.Object, change func(old client.Object) (client.Object, error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, err := c.find(kindOf(object), client.ObjectKeyFromObject(object))
	if err != nil {
		return err
	}
	changed, err := change(old)
	if err != nil {
		return err
	}
	if changed.GetResourceVersion() != old.GetResourceVersion() {
		resource := schema.GroupResource{Resource: kindOf(object)}
		return apierrors.NewConflict(resource, object.GetName(), errors.New("the object has been modified"))
	}
	spec := field(old, "Spec")
	if spec.IsValid() && !equality.Semantic.DeepEqual(spec.Interface(), field(changed, "Spec").Interface()) {
		changed.SetGeneration(old.GetGeneration() + 1)
	}
	c.store(changed)
	if changed.GetDeletionTimestamp() != nil && len(changed.GetFinalizers()) == 0 {
		c.remove(changed)
	}
	copyInto(object, changed)
	return nil
}

func field(object client.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}
