// Package memorycluster stands in for the API server and the cache, so that reconcilers can run on a copy of a
// cluster. It keeps what they rely on: resource versions, generations, finalizers, status and indexes. It validates
// nothing. controller-runtime's fake client scans and encodes every object for each lookup, which is too slow for a
// cluster of real size.
package memorycluster

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/internal/kube"
)

// Cluster is a client whose objects are in memory. What the reconcilers do not call fails with errors.ErrUnsupported.
type Cluster struct {
	clock clock.PassiveClock

	mu      sync.Mutex
	kinds   map[string]*kind
	version int
}

// kind has the objects of one kind, by their keys.
type kind struct {
	objects map[string]client.Object
	indexes map[string]index
}

type index struct {
	values client.IndexerFunc
	keys   map[string]sets.Set[string]
}

// New returns a cluster that has these objects as they are. identify names the instance behind a node.
func New(
	now clock.PassiveClock, identify func(*corev1.Node) (string, error), objects ...client.Object,
) (*Cluster, error) {
	c := &Cluster{clock: now, kinds: map[string]*kind{}}
	if err := kube.AddIndexes(context.Background(), c, identify); err != nil {
		return nil, err
	}
	for _, object := range objects {
		c.store(copyOf(object))
	}
	return c, nil
}

// Version grows with each write.
func (c *Cluster) Version() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.version
}

// IndexField adds an index to a cluster that is still empty.
func (c *Cluster) IndexField(_ context.Context, object client.Object, field string, values client.IndexerFunc) error {
	c.kind(kindOf(object)).indexes[field] = index{values: values, keys: map[string]sets.Set[string]{}}
	return nil
}

func (c *Cluster) kind(name string) *kind {
	if c.kinds[name] == nil {
		c.kinds[name] = &kind{objects: map[string]client.Object{}, indexes: map[string]index{}}
	}
	return c.kinds[name]
}

func kindOf(object runtime.Object) string {
	if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
		return partial.Kind
	}
	return reflect.TypeOf(object).Elem().Name()
}

func keyOf(object client.Object) string { return client.ObjectKeyFromObject(object).String() }

func copyOf(object client.Object) client.Object {
	copied, _ := object.DeepCopyObject().(client.Object)
	return copied
}

// copyInto leaves an object of metadata alone as it is, since no reconciler reads that kind of reply.
func copyInto(into, from client.Object) {
	if reflect.TypeOf(into) == reflect.TypeOf(from) {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(copyOf(from)).Elem())
	}
}

func (c *Cluster) find(kindName string, key client.ObjectKey) (client.Object, error) {
	found := c.kind(kindName).objects[key.String()]
	if found == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: kindName}, key.Name)
	}
	return found, nil
}

// Get takes every CRD to be installed.
func (c *Cluster) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if kindOf(into) == "CustomResourceDefinition" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	found, err := c.find(kindOf(into), key)
	if err == nil {
		copyInto(into, found)
	}
	return err
}

// List selects by namespace, labels and one indexed field.
func (c *Cluster) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	wanted := new(client.ListOptions).ApplyOptions(options)
	if err := requireTyped(into); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	objects := c.kind(strings.TrimSuffix(kindOf(into), "List"))
	keys, err := objects.keys(wanted.FieldSelector)
	if err != nil {
		return err
	}
	var items []runtime.Object
	for _, key := range keys {
		object := objects.objects[key]
		inNamespace := wanted.Namespace == "" || wanted.Namespace == object.GetNamespace()
		matches := wanted.LabelSelector == nil || wanted.LabelSelector.Matches(labels.Set(object.GetLabels()))
		if !inNamespace || !matches {
			continue
		}
		if !ptr.Deref(wanted.UnsafeDisableDeepCopy, false) {
			object = copyOf(object)
		}
		items = append(items, object)
	}
	return meta.SetList(into, items)
}

func (k *kind) keys(selector fields.Selector) ([]string, error) {
	if selector == nil || selector.Empty() {
		return slices.Sorted(maps.Keys(k.objects)), nil
	}
	terms := selector.Requirements()
	byField, indexed := k.indexes[terms[0].Field]
	if !indexed || len(terms) > 1 || terms[0].Operator == selection.NotEquals {
		return nil, unsupported("the field selector " + selector.String())
	}
	return sets.List(byField.keys[terms[0].Value]), nil
}

// store keeps an object under a new resource version. It must not be changed afterwards.
func (c *Cluster) store(object client.Object) {
	c.remove(object)
	c.version++
	object.SetResourceVersion(strconv.Itoa(c.version))
	objects := c.kind(kindOf(object))
	objects.objects[keyOf(object)] = object
	for _, x := range objects.indexes {
		for _, value := range x.values(object) {
			if x.keys[value] == nil {
				x.keys[value] = sets.New[string]()
			}
			x.keys[value].Insert(keyOf(object))
		}
	}
}

func (c *Cluster) remove(object client.Object) {
	objects, key := c.kind(kindOf(object)), keyOf(object)
	old := objects.objects[key]
	if old == nil {
		return
	}
	delete(objects.objects, key)
	for _, x := range objects.indexes {
		for _, value := range x.values(old) {
			x.keys[value].Delete(key)
		}
	}
}
