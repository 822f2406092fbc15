package externalip

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/internal/probe"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/fake"
)

const clusterID = "blue"

var errCrashed = errors.New("the operator has crashed")

// model runs the real decisions and the real inventory against a cluster and a cloud in memory. It uses the real
// intervals, on synctest's clock, so an hour takes milliseconds.
type model struct {
	*WithT
	ctx     context.Context
	cluster *memorycluster.Cluster
	account *cloudmodel.Account
	// cloud gives each life of the operator its provider.
	cloud  func(caller string) provider.Provider
	events *events.FakeRecorder
	// limits count from the next restart.
	limits map[provider.Operation]provider.Limit
	// network is what probes reach.
	network network

	life  *life
	lives int
	// steps counts the moments just before and just after each write to either side. The operator crashes at the
	// one whose number is crashAt.
	steps   atomic.Int64
	crashAt int64

	mu     sync.Mutex
	faults func(cloudmodel.Call) cloudmodel.Fault
	log    []string
}

// life is the operator from one start to its crash.
type life struct {
	*Reconciler
	caller string
	dead   atomic.Bool
	stop   context.CancelFunc
	// changed is set by whatever would wake a controller.
	changed atomic.Bool
	due     map[string]time.Time
}

// oneCall moves an address as AWS does, and twoCalls as a cloud that unbinds first does.
type cloudKind string

const (
	oneCall  cloudKind = "one-call moves"
	twoCalls cloudKind = "two-call moves"
)

// withoutMoves makes a cloud one that cannot move an address in one call.
type withoutMoves struct{ provider.Provider }

func (c withoutMoves) Capabilities() provider.Capabilities {
	capabilities := c.Provider.Capabilities()
	capabilities.MovesInOneCall = false
	return capabilities
}

func withModel(t *testing.T, kind cloudKind, body func(*model)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := &model{WithT: NewWithT(t), ctx: t.Context(), events: events.NewFakeRecorder(10000)}
		m.account = cloudmodel.New(fake.Style, cloudmodel.Settings{Quota: 1000})
		m.cloud = func(caller string) provider.Provider {
			if kind == twoCalls {
				return withoutMoves{fake.New(m.account, caller)}
			}
			return fake.New(m.account, caller)
		}
		var err error
		m.cluster, err = memorycluster.New(clock.RealClock{}, m.cloud("").InstanceID)
		m.Expect(err).NotTo(HaveOccurred())
		m.account.Intercept(m.intercept)
		m.account.Observe(func(change cloudmodel.Change) { m.logf("%s: %+v", change.Call.Action, change.After) })
		defer func() {
			m.life.stop()
			time.Sleep(time.Hour) // Calls that land late must end inside the bubble.
			if t.Failed() {
				t.Log(strings.Join(m.log, "\n"))
			}
		}()
		m.restart()
		body(m)
	})
}

func onEachCloud(t *testing.T, body func(*model)) {
	t.Helper()
	for _, kind := range []cloudKind{oneCall, twoCalls} {
		t.Run(string(kind), func(t *testing.T) { withModel(t, kind, body) })
	}
}

func (m *model) logf(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.log = append(m.log, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (m *model) restart() {
	if m.life != nil {
		m.life.dead.Store(true)
		m.life.stop()
	}
	m.lives++
	l := &life{caller: fmt.Sprint("life-", m.lives), due: map[string]time.Time{}}
	m.logf("%s starts", l.caller)
	cloud, api := m.cloud(l.caller), &crashingClient{Cluster: m.cluster, model: m, life: l}
	l.Reconciler = &Reconciler{
		Cluster:  kube.Cluster{Client: api, Live: api, Events: kube.NewAnnouncer(m.events, kube.NewScheme())},
		Settings: lifecycle.Settings{ClusterID: clusterID, Timing: timing.Default()},
		Cloud:    cloud,
	}
	l.Inventory = inventory.New(cloud, inventory.Options{ClusterID: clusterID, Timing: l.Timing, Limits: m.limits})
	l.Inventory.Subscribe(func(inventory.Change) { l.changed.Store(true) })

	var ctx context.Context
	ctx, l.stop = context.WithCancel(m.ctx)
	l.prober = probe.New(ctx, m.network.connect, func(string) { l.changed.Store(true) })
	m.mu.Lock()
	m.life = l
	m.mu.Unlock()
	go func() { _ = l.Inventory.Start(ctx) }()
	go func() { _ = l.Events.Start(ctx) }()
	synctest.Wait()
}

func (m *model) step(l *life) {
	if !l.dead.Load() && m.steps.Add(1) == m.crashAt {
		l.dead.Store(true)
	}
}

func (m *model) intercept(call cloudmodel.Call) (fault cloudmodel.Fault) {
	m.mu.Lock()
	l, faults := m.life, m.faults
	m.mu.Unlock()
	if call.Write() && call.Caller == l.caller {
		m.step(l)
	}
	if call.Caller != l.caller || l.dead.Load() {
		return cloudmodel.Fault{Err: cloudmodel.ErrNoReply}
	}
	if faults != nil {
		fault = faults(call)
	}
	if call.Write() {
		fault.Then = func() { m.step(l) }
	}
	return fault
}

func (m *model) inject(faults func(cloudmodel.Call) cloudmodel.Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults = faults
}

// crashingClient counts the steps on the side of Kubernetes, and lets nothing of a crashed operator through.
type crashingClient struct {
	*memorycluster.Cluster
	model *model
	life  *life
}

func (c *crashingClient) write(do func() error) error {
	c.model.step(c.life)
	if c.life.dead.Load() {
		return errCrashed
	}
	err := do()
	c.life.changed.Store(true)
	c.model.step(c.life)
	return err
}

func (c *crashingClient) Patch(ctx context.Context, o client.Object, p client.Patch, _ ...client.PatchOption) error {
	return c.write(func() error { return c.Cluster.Patch(ctx, o, p) })
}

func (c *crashingClient) Status() client.SubResourceWriter {
	return crashingStatus{c.Cluster.Status(), c}
}

type crashingStatus struct {
	client.SubResourceWriter
	client *crashingClient
}

func (s crashingStatus) Update(ctx context.Context, o client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.client.write(func() error {
		if ip, ok := o.(*v1alpha1.ExternalIP); ok {
			s.client.model.logf("  %s: %s", ip.Name, ready(ip).Message)
		}
		return s.SubResourceWriter.Update(ctx, o)
	})
}

// run lets time pass. Every object is reconciled after any change, and when it has asked to be.
func (m *model) run(duration time.Duration) {
	const tick = 250 * time.Millisecond
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(tick) {
		synctest.Wait()
		if m.life.dead.Load() {
			m.restart()
		}
		l := m.life
		changed := l.changed.Swap(false)
		if changed {
			for _, ip := range m.ips() {
				l.due[ip.Name] = time.Now()
			}
		}
		for _, name := range slices.Sorted(maps.Keys(l.due)) {
			if !time.Now().Before(l.due[name]) {
				m.reconcile(l, name)
			}
		}
	}
}

func (m *model) reconcile(l *life, name string) {
	result, err := l.Reconcile(m.ctx, reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
	if !l.dead.Load() {
		m.Expect(err).NotTo(HaveOccurred())
	}
	l.due[name] = time.Now().Add(result.RequeueAfter)
	if result.IsZero() {
		delete(l.due, name)
	}
}

func (m *model) must(err error) {
	m.ExpectWithOffset(1, client.IgnoreNotFound(err)).To(Succeed())
	m.life.changed.Store(true)
}

func (m *model) ips() []v1alpha1.ExternalIP {
	var list v1alpha1.ExternalIPList
	m.Expect(m.cluster.List(m.ctx, &list)).To(Succeed())
	return list.Items
}

func (m *model) ip(name string) *v1alpha1.ExternalIP {
	ip, err := kube.Find[v1alpha1.ExternalIP](m.ctx, m.cluster, name)
	m.Expect(err).NotTo(HaveOccurred())
	return ip
}

func (m *model) addIP(name string, spec v1alpha1.ExternalIPSpec) {
	m.must(m.cluster.Create(m.ctx, &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}))
}

func (m *model) edit(name string, change func(*v1alpha1.ExternalIP)) {
	if ip := m.ip(name); ip != nil {
		change(ip)
		m.must(m.cluster.Update(m.ctx, ip))
	}
}

func (m *model) moveTo(name, node string) {
	m.edit(name, func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName, ip.Spec.NodeSelector = node, nil })
}

func (m *model) deleteIP(name string) {
	m.must(m.cluster.Delete(m.ctx, &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

var edge = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "edge"}}

// addNode launches an instance and registers it as a Ready node that matches edge.
func (m *model) addNode(name string, edits ...func(*cloudmodel.Instance)) (instance string) {
	instance = m.account.Launch(edits...)
	m.must(m.cluster.Create(m.ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"role": "edge", "name": name}},
		Spec:       corev1.NodeSpec{ProviderID: m.account.ProviderID(instance)},
	}))
	m.setReady(name, true)
	return instance
}

func (m *model) node(name string) *corev1.Node {
	node, err := kube.Find[corev1.Node](m.ctx, m.cluster, name)
	m.Expect(err).NotTo(HaveOccurred())
	return node
}

func (m *model) setReady(name string, isReady bool) {
	condition := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(),
	}
	if isReady {
		condition.Status = corev1.ConditionTrue
	}
	node := m.node(name)
	node.Status.Conditions = []corev1.NodeCondition{condition}
	m.must(m.cluster.Status().Update(m.ctx, node))
}

func (m *model) instanceOf(node string) string {
	return strings.TrimPrefix(m.node(node).Spec.ProviderID, "fake://")
}

// where returns the node on which the cloud has an object's address, or "".
func (m *model) where(name string) string {
	instance := m.account.Address(m.ip(name).AddressID()).Instance
	nodes, err := kube.ByInstance.Nodes(m.ctx, m.cluster, instance)
	m.Expect(err).NotTo(HaveOccurred())
	if len(nodes) == 0 {
		return ""
	}
	return nodes[0].Name
}

func (m *model) calls(operation cloudmodel.Operation) int {
	return len(m.account.Calls(func(call cloudmodel.Call) bool { return call.Operation == operation }))
}

func ready(ip *v1alpha1.ExternalIP) problems.Problem {
	return problems.Of(ip.Status.Conditions, v1alpha1.ConditionReady)
}
