package plan

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilclock "k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/fake"
)

const clusterID = "blue"

// site is a cluster and a cloud in memory, with an operator that shares nothing with a plan but its controllers: it
// has the fake provider, its own listings and sweeps, and synctest's clock, of which it skips nothing.
type site struct {
	*WithT
	ctx      context.Context
	cluster  *memorycluster.Cluster
	account  *cloudmodel.Account
	options  app.Options
	operator app.Controllers
	// cloudChanged and due wake the controllers.
	cloudChanged atomic.Bool
	due          time.Time
	// pods are those without our label, by their node.
	pods map[string][]corev1.Pod
}

type setting func(*app.Options)

func movesInTwoCalls(o *app.Options) { o.Cloud = struct{ provider.Provider }{o.Cloud} }
func releasesOrphans(o *app.Options) { o.OrphanPolicy = orphan.Release }

func withSite(t *testing.T, settings []setting, body func(*site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &site{WithT: NewWithT(t), ctx: t.Context(), pods: map[string][]corev1.Pod{}}
		s.account = cloudmodel.New(fake.Style, cloudmodel.Settings{Quota: 10000})
		s.options = app.Options{
			Cloud: fake.New(s.account, "operator"), Namespace: "default", TaintKeys: []string{v1alpha1.TaintNotReady},
			OrphanPolicy: orphan.Report, OrphanGrace: 2 * time.Minute,
		}
		s.options.ClusterID, s.options.Timing = clusterID, timing.Default()
		for _, set := range settings {
			set(&s.options)
		}
		var err error
		s.cluster, err = memorycluster.New(utilclock.RealClock{}, s.options.Cloud.InstanceID)
		s.must(err)
		s.operator = app.NewControllers(kube.Cluster{
			Client: s.cluster, Live: apiServer{s}, Events: kube.NewAnnouncer(nil, kube.NewScheme()),
		}, s.options, nil)
		s.operator.Inventory.Subscribe(func(inventory.Change) { s.cloudChanged.Store(true) })
		go func() { _ = s.operator.Inventory.Start(s.ctx) }()
		go func() { _ = s.operator.Sweeper.Start(s.ctx) }()
		synctest.Wait()
		body(s)
	})
}

func (s *site) must(err error) { s.ExpectWithOffset(1, err).NotTo(HaveOccurred()) }

// run reconciles every object in each second that follows a change, or in which any object has asked for it.
func (s *site) run(duration time.Duration) {
	seen := -1
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(time.Second) {
		synctest.Wait()
		cloudChanged, due := s.cloudChanged.Swap(false), !s.due.IsZero() && !time.Now().Before(s.due)
		if !cloudChanged && !due && s.cluster.Version() == seen {
			continue
		}
		seen, s.due = s.cluster.Version(), time.Time{}
		s.reconcileAll(&v1alpha1.ExternalIPPoolList{}, s.operator.Pool)
		s.reconcileAll(&v1alpha1.ExternalIPList{}, s.operator.ExternalIP)
		s.reconcileAll(&corev1.NodeList{}, s.operator.Node)
	}
	synctest.Wait()
}

func (s *site) reconcileAll(list client.ObjectList, controller reconcile.Reconciler) {
	s.must(s.cluster.List(s.ctx, list, client.UnsafeDisableDeepCopy))
	s.must(meta.EachListItem(list, func(item runtime.Object) error {
		name, _ := meta.NewAccessor().Name(item)
		result, err := controller.Reconcile(s.ctx, reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
		if !result.IsZero() {
			s.due = timing.Earliest(s.due, time.Now().Add(result.RequeueAfter))
		}
		return err
	}))
}

// apiServer adds to the cluster in memory what a plan needs of a real one: unstructured lists, and a node's pods.
type apiServer struct{ site *site }

func (a apiServer) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	return a.site.cluster.Get(ctx, key, into)
}

func (a apiServer) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	fields := new(client.ListOptions).ApplyOptions(options).FieldSelector
	if pods, ok := into.(*corev1.PodList); ok && fields != nil {
		pods.Items = a.site.pods[fields.Requirements()[0].Value]
		return nil
	}
	list, ok := into.(*unstructured.UnstructuredList)
	if !ok {
		return a.site.cluster.List(ctx, into, options...)
	}
	kind := strings.TrimSuffix(list.GetKind(), "List")
	typed := map[string]client.ObjectList{
		manifest.KindIP:       &v1alpha1.ExternalIPList{},
		manifest.KindPool:     &v1alpha1.ExternalIPPoolList{},
		manifest.KindClaim:    &v1alpha1.ExternalIPClaimList{},
		manifest.KindFirewall: &v1alpha1.ExternalIPFirewallList{},
	}[kind]
	a.site.must(a.site.cluster.List(ctx, typed))
	return meta.EachListItem(typed, func(item runtime.Object) error {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(item)
		object := unstructured.Unstructured{Object: content}
		object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
		list.Items = append(list.Items, object)
		return err
	})
}

// file is the manifest of one object.
type file struct{ kind, name, spec string }

func ip(name, spec string) file { return file{manifest.KindIP, name, spec} }
func pool(spec string) file     { return file{manifest.KindPool, "p", spec} }

func (f file) String() string {
	return fmt.Sprintf("{apiVersion: externalip.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}",
		f.kind, f.name, f.spec)
}

func (f file) empty() client.Object {
	if f.kind == manifest.KindPool {
		return &v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: f.name}}
	}
	return &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: f.name}}
}

// apply replaces the whole spec, which is what kubectl's merge comes to when nobody else edits it.
func (s *site) apply(files ...file) {
	for _, f := range files {
		text, err := yaml.YAMLToJSON([]byte(f.String()))
		s.must(err)
		object := f.empty()
		exists := s.cluster.Get(s.ctx, client.ObjectKeyFromObject(object), object) == nil
		switch typed := object.(type) {
		case *v1alpha1.ExternalIP:
			typed.Spec = v1alpha1.ExternalIPSpec{}
		case *v1alpha1.ExternalIPPool:
			typed.Spec = v1alpha1.ExternalIPPoolSpec{}
		}
		s.must(yaml.Unmarshal(text, object))
		annotated := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&annotated, corev1.LastAppliedConfigAnnotation, string(text))
		object.SetAnnotations(annotated.Annotations)
		if exists {
			s.must(s.cluster.Update(s.ctx, object))
		} else {
			s.must(s.cluster.Create(s.ctx, object))
		}
	}
}

func (s *site) delete(files ...file) {
	for _, f := range files {
		s.must(client.IgnoreNotFound(s.cluster.Delete(s.ctx, f.empty())))
	}
}

// serve applies files and lets the operator act on them.
func (s *site) serve(files ...file) {
	s.apply(files...)
	s.run(20 * time.Second)
}

func (s *site) request(deleting bool, files ...file) Request {
	request := Request{Cluster: apiServer{s}, Cloud: s.options.Cloud, Options: s.options, Delete: deleting}
	for _, f := range files {
		read, err := manifest.Read([]string{"-"}, false, strings.NewReader("---\n"+f.String()))
		s.must(err)
		request.Files.Documents = append(request.Files.Documents, read.Documents...)
	}
	return request
}

// plan also checks that no write reaches the cluster or the cloud.
func (s *site) plan(deleting bool, files ...file) *Plan {
	version, writes := s.cluster.Version(), len(s.account.Calls(cloudmodel.Call.Write))
	p, err := Make(s.ctx, s.request(deleting, files...))
	s.must(err)
	s.Expect(s.cluster.Version()).To(Equal(version))
	s.Expect(s.account.Calls(cloudmodel.Call.Write)).To(HaveLen(writes))
	return p
}

// addNode registers a Ready node that has the label role.
func (s *site) addNode(name, role string) (instance string) {
	instance = s.account.Launch()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"role": role}},
		Spec:       corev1.NodeSpec{ProviderID: s.account.ProviderID(instance)},
	}
	readiness(corev1.ConditionTrue)(node)
	s.must(s.cluster.Create(s.ctx, node))
	return instance
}

func readiness(status corev1.ConditionStatus) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.Now()},
		}
	}
}

func (s *site) editNode(name string, edit func(*corev1.Node)) {
	node, err := kube.Find[corev1.Node](s.ctx, s.cluster, name)
	s.must(err)
	edit(node)
	s.must(s.cluster.Update(s.ctx, node))
	edit(node)
	s.must(s.cluster.Status().Update(s.ctx, node))
}
