package world

import (
	"errors"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/test/cluster"
)

// Create creates an object in this world.
func (w *World) Create(object client.Object) {
	labels := map[string]string{}
	maps.Copy(labels, object.GetLabels())
	maps.Copy(labels, w.mine())
	object.SetLabels(labels)
	w.Must(w.Client.Create(w.Ctx, object))
}

// Decode reads the objects of a manifest.
func Decode(manifest string) (objects []*unstructured.Unstructured, err error) {
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifest), 4096); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

// Apply applies a manifest, and returns the API server's refusal if there is one.
func (w *World) Apply(manifest string) error {
	objects, err := Decode(manifest)
	w.Must(err)
	for _, object := range objects {
		desired := client.ApplyConfigurationFromUnstructured(object)
		if err := w.Client.Apply(w.Ctx, desired, client.FieldOwner("user"), client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}

// Read returns a file of the checkout.
func (w *World) Read(elements ...string) string {
	text, err := os.ReadFile(cluster.Root(elements...))
	w.Must(err)
	return string(text)
}

// AddIP creates an ExternalIP.
func (w *World) AddIP(name string, spec v1alpha1.ExternalIPSpec) {
	w.Create(&v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
}

// AddPool creates a pool.
func (w *World) AddPool(name string, spec v1alpha1.ExternalIPPoolSpec) {
	w.Create(&v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
}

func find[T any, P kube.Object[T]](w *World, name string) P {
	object, err := kube.Find[T, P](w.Ctx, w.Client, name)
	w.Must(err)
	return object
}

// IP returns an ExternalIP, or nil.
func (w *World) IP(name string) *v1alpha1.ExternalIP { return find[v1alpha1.ExternalIP](w, name) }

// Pool returns a pool, or nil.
func (w *World) Pool(name string) *v1alpha1.ExternalIPPool {
	return find[v1alpha1.ExternalIPPool](w, name)
}

// Node returns a node, or nil.
func (w *World) Node(name string) *corev1.Node { return find[corev1.Node](w, name) }

// IPs returns this world's ExternalIPs.
func (w *World) IPs() []v1alpha1.ExternalIP {
	var list v1alpha1.ExternalIPList
	w.Must(w.Client.List(w.Ctx, &list, w.mine()))
	return list.Items
}

// Pools returns this world's pools.
func (w *World) Pools() []v1alpha1.ExternalIPPool {
	var list v1alpha1.ExternalIPPoolList
	w.Must(w.Client.List(w.Ctx, &list, w.mine()))
	return list.Items
}

// Nodes returns this world's nodes.
func (w *World) Nodes() []corev1.Node {
	var list corev1.NodeList
	w.Must(w.Client.List(w.Ctx, &list, w.mine()))
	return list.Items
}

// conflictBackoff outlasts an operator that writes to the same object.
var conflictBackoff = wait.Backoff{Steps: 200, Duration: Quick.Poll / 10, Factor: 1.02, Jitter: 1}

// edit changes an object if it exists.
func edit[T any, P kube.Object[T]](w *World, name string, change func(P)) {
	w.Must(retry.RetryOnConflict(conflictBackoff, func() error {
		object := find[T, P](w, name)
		if object == nil {
			return nil
		}
		change(object)
		return client.IgnoreNotFound(w.Client.Update(w.Ctx, object))
	}))
}

// EditIP changes an ExternalIP if it exists.
func (w *World) EditIP(name string, change func(*v1alpha1.ExternalIP)) { edit(w, name, change) }

// EditPool changes a pool's spec if it exists.
func (w *World) EditPool(name string, change func(*v1alpha1.ExternalIPPoolSpec)) {
	edit(w, name, func(pool *v1alpha1.ExternalIPPool) { change(&pool.Spec) })
}

// EditNode changes a node if it exists.
func (w *World) EditNode(name string, change func(*corev1.Node)) { edit(w, name, change) }

func remove[T any, P kube.Object[T]](w *World, name string) {
	object := P(new(T))
	object.SetName(name)
	w.Must(client.IgnoreNotFound(w.Client.Delete(w.Ctx, object)))
}

// DeleteIP asks for an ExternalIP's deletion.
func (w *World) DeleteIP(name string) { remove[v1alpha1.ExternalIP](w, name) }

// DeletePool asks for a pool's deletion.
func (w *World) DeletePool(name string) { remove[v1alpha1.ExternalIPPool](w, name) }

// Force removes an object, finalizers and all.
func (w *World) Force(object client.Object) {
	w.Must(client.IgnoreNotFound(w.Client.Delete(w.Ctx, object)))
	noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	w.Must(client.IgnoreNotFound(w.Client.Patch(w.Ctx, object, noFinalizers)))
	if ip, ok := object.(*v1alpha1.ExternalIP); ok {
		w.excuseReplacedIPs(ip)
	}
}

// Forget loses every custom resource, as the loss of etcd would. No operator may be running.
func (w *World) Forget() {
	w.mu.Lock()
	w.ledger.statusesLost = true
	w.mu.Unlock()
	// A killed operator's last request may still be on its way.
	w.Eventually(func() (left int) {
		for _, claim := range w.Claims() {
			w.Force(&claim)
			left++
		}
		for _, pool := range w.Pools() {
			w.Force(&pool)
			left++
		}
		for _, fw := range w.Firewalls() {
			w.Force(&fw)
			left++
		}
		for _, ip := range w.IPs() {
			w.Force(&ip)
			left++
		}
		return left
	}).WithTimeout(Patience).Should(gomega.BeZero())
}
