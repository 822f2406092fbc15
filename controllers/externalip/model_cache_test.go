package externalip

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

var scheme = kube.NewScheme()

// laggingCache is the cache of one life of the operator. Each kind follows the cluster after a delay of its own, and
// its informers tell the controllers' real watches of each change.
type laggingCache struct {
	informertest.FakeInformers
	kinds []*cachedKind
	// version is that of the cluster when it was last looked at.
	version int
}

type cachedKind struct {
	name  string
	list  client.ObjectList
	store toolscache.Indexer
	// latest has the objects as the cluster does, and onTheWay the changes that the store has yet to get.
	latest   map[string]client.Object
	onTheWay []change
}

// change has no old object for a creation, and no current one for a deletion.
type change struct {
	at           time.Time
	old, current client.Object
}

func newLaggingCache() *laggingCache {
	c := &laggingCache{FakeInformers: informertest.FakeInformers{Scheme: scheme}, version: -1}
	for _, list := range []client.ObjectList{
		&corev1.NodeList{}, &corev1.PodList{}, &corev1.NamespaceList{}, &v1alpha1.ExternalIPList{},
		&v1alpha1.ExternalIPPoolList{}, &v1alpha1.ExternalIPClaimList{}, &v1alpha1.ExternalIPFirewallList{},
	} {
		store := toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, toolscache.Indexers{})
		c.kinds = append(c.kinds, &cachedKind{name: kindName(list), list: list, store: store})
	}
	return c
}

func kindName(object runtime.Object) string {
	return strings.TrimSuffix(reflect.TypeOf(object).Elem().Name(), "List")
}

func (c *laggingCache) kind(of runtime.Object) *cachedKind {
	return c.kinds[slices.IndexFunc(c.kinds, func(k *cachedKind) bool { return k.name == kindName(of) })]
}

func (c *laggingCache) IndexField(_ context.Context, of client.Object, field string, values client.IndexerFunc) error {
	return c.kind(of).store.AddIndexers(toolscache.Indexers{field: func(stored any) ([]string, error) {
		object, _ := stored.(client.Object)
		return values(object), nil
	}})
}

func (c *laggingCache) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	stored, _, err := c.kind(into).store.GetByKey(strings.TrimPrefix(key.String(), "/"))
	object, found := stored.(client.Object)
	if !found {
		return apierrors.NewNotFound(schema.GroupResource{Resource: kindName(into)}, key.Name)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(object.DeepCopyObject()).Elem())
	return err
}

func (c *laggingCache) List(_ context.Context, into client.ObjectList, options ...client.ListOption) (err error) {
	wanted, store := new(client.ListOptions).ApplyOptions(options), c.kind(into).store
	var keys []string
	if wanted.FieldSelector == nil {
		keys = store.ListKeys()
	} else {
		field := wanted.FieldSelector.Requirements()[0]
		if keys, err = store.IndexKeys(field.Field, field.Value); err != nil {
			return err
		}
	}
	var items []runtime.Object
	for _, key := range slices.Sorted(slices.Values(keys)) {
		stored, _, _ := store.GetByKey(key)
		object, found := stored.(client.Object)
		switch {
		case !found, wanted.Namespace != "" && wanted.Namespace != object.GetNamespace():
		case wanted.LabelSelector != nil && !wanted.LabelSelector.Matches(labels.Set(object.GetLabels())):
		case ptr.Deref(wanted.UnsafeDisableDeepCopy, false):
			items = append(items, object)
		default:
			items = append(items, object.DeepCopyObject())
		}
	}
	return meta.SetList(into, items)
}

// follow notes what has changed in the cluster, and delivers the changes that are as old as their kind's lag.
func (m *model) follow(c *laggingCache, lag map[string]time.Duration) {
	changed := c.version != m.cluster.Version()
	c.version = m.cluster.Version()
	for _, kind := range c.kinds {
		if changed {
			m.noteChanges(kind)
		}
		for len(kind.onTheWay) > 0 && time.Since(kind.onTheWay[0].at) >= lag[kind.name] {
			m.deliver(c, kind, kind.onTheWay[0])
			kind.onTheWay = kind.onTheWay[1:]
		}
	}
}

func (c *laggingCache) caughtUp() bool {
	return !slices.ContainsFunc(c.kinds, func(kind *cachedKind) bool { return len(kind.onTheWay) > 0 })
}

func (m *model) noteChanges(kind *cachedKind) {
	m.must(m.cluster.List(m.ctx, kind.list, client.UnsafeDisableDeepCopy))
	items, err := meta.ExtractListWithAlloc(kind.list)
	m.must(err)
	before := kind.latest
	kind.latest = map[string]client.Object{}
	for _, item := range items {
		current, _ := item.(client.Object)
		key := client.ObjectKeyFromObject(current).String()
		if old := before[key]; old == nil || old.GetResourceVersion() != current.GetResourceVersion() {
			kind.onTheWay = append(kind.onTheWay, change{time.Now(), old, current})
		}
		kind.latest[key] = current
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if kind.latest[key] == nil {
			kind.onTheWay = append(kind.onTheWay, change{at: time.Now(), old: before[key]})
		}
	}
}

func (m *model) deliver(c *laggingCache, kind *cachedKind, next change) {
	informer, err := c.FakeInformerForKind(m.ctx, kind.groupVersionKind())
	m.must(err)
	switch {
	case next.current == nil:
		m.must(kind.store.Delete(next.old))
		informer.Delete(next.old)
	case next.old == nil:
		m.must(kind.store.Add(next.current))
		informer.Add(next.current)
	default:
		m.must(kind.store.Update(next.current))
		informer.Update(next.old, next.current)
	}
}

func (k *cachedKind) groupVersionKind() schema.GroupVersionKind {
	kinds, _, _ := scheme.ObjectKinds(k.list) // Every cached kind is in the scheme.
	return kinds[0].GroupVersion().WithKind(k.name)
}
