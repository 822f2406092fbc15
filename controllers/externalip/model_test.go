package externalip

import (
	"context"
	"fmt"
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

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

const clusterID = "blue"

// model runs this controller, the pool's, the sweep and the inventory against a cluster and a cloud in memory. It uses
// the real intervals, on synctest's clock, so an hour takes milliseconds.
type model struct {
	*WithT
	ctx     context.Context
	cluster *memorycluster.Cluster
	account *cloudmodel.Account
	// cloud gives each life of the operator its provider.
	cloud  func(caller string) provider.Provider
	events *events.FakeRecorder
	// limits and releaseAfter count from the next restart.
	limits       map[provider.Operation]provider.Limit
	releaseAfter time.Duration
	// poolPolicy is the reclaimPolicy of the pool that addPool makes.
	poolPolicy v1alpha1.ReclaimPolicy
	// cacheLag is how far the cache is behind, by kind.
	cacheLag map[string]time.Duration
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

func withModel(t *testing.T, kind cloudKind, body func(*model)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := &model{WithT: NewWithT(t), ctx: t.Context(), events: events.NewFakeRecorder(10000)}
		m.account, m.cloud = newCloud(kind)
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

func (m *model) must(err error) {
	if client.IgnoreNotFound(err) != nil {
		m.ExpectWithOffset(1, err).NotTo(HaveOccurred())
	}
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

func (m *model) addPool() {
	pool, err := kube.Find[v1alpha1.ExternalIPPool](m.ctx, m.cluster, "edge")
	m.must(err)
	if pool == nil {
		pool = &v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}
		pool.Spec.IdleTimeout = &v1alpha1.Duration{Duration: metav1.Duration{Duration: time.Minute}}
		pool.Spec.Template.Spec.ReclaimPolicy = m.poolPolicy
		m.must(m.cluster.Create(m.ctx, pool))
	}
}

func (m *model) setAsking(name string, asks bool) {
	node := m.node(name)
	delete(node.Labels, v1alpha1.LabelPool)
	if asks {
		node.Labels[v1alpha1.LabelPool] = "edge"
	}
	m.must(m.cluster.Update(m.ctx, node))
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
