package lookup

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/provider"
)

type (
	objects = []client.Object
	status  = v1alpha1.ExternalIPStatus
)

var address = provider.Address{
	ID: "a-1", IP: "198.18.0.1", Association: provider.Association{InstanceID: "i-1"},
	Tags: map[string]string{v1alpha1.TagCluster: "blue", v1alpha1.TagName: "edge-1"},
}

func clusterOf(g Gomega, with objects) client.Client {
	identify := func(node *corev1.Node) (string, error) { return node.Spec.ProviderID, nil }
	cluster, err := memorycluster.New(clock.RealClock{}, identify, with...)
	g.Expect(err).NotTo(HaveOccurred())
	return cluster
}

func ip(name string, has status) *v1alpha1.ExternalIP {
	meta := metav1.ObjectMeta{Name: name, UID: "own", CreationTimestamp: metav1.Now()}
	return &v1alpha1.ExternalIP{ObjectMeta: meta, Status: has}
}

func member(name string, has status) *v1alpha1.ExternalIP {
	object := ip(name, has)
	object.Labels = map[string]string{v1alpha1.LabelPool: "edge"}
	return object
}

func TestWhatShowsASecondClusterWithOurID(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.NodeSpec{ProviderID: "i-1"}}
	boundAt := func(at time.Time) objects {
		history := []v1alpha1.HistoryEntry{{IP: address.IP, Cause: "Assigned", From: new(metav1.NewMicroTime(at))}}
		return objects{ip("sip", status{AddressID: "a-1", PublicIPAddress: address.IP, History: history})}
	}
	for name, row := range map[string]struct {
		cluster objects
		id      string
		shared  bool
	}{
		"nothing here knows it":     {nil, "blue", true},
		"it has another id":         {nil, "green", false},
		"it is on one of our nodes": {objects{node}, "blue", false},
		"an object only found it":   {objects{ip("sip", status{AddressID: "a-1"})}, "blue", true},
		"an object bound it": {
			objects{ip("sip", status{AddressID: "a-1", LastInstanceID: "i-1"})}, "blue", false,
		},
		"a restored status says so": {
			objects{ip("sip", status{AddressID: "a-1", LastInstanceID: "i-1", ObservedUID: "original"})}, "blue", true,
		},
		"its history says so":  {boundAt(time.Now().Add(time.Hour)), "blue", false},
		"an inherited history": {boundAt(time.Now().Add(-time.Hour)), "blue", true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			ips, err := BoundByOtherCluster(t.Context(), clusterOf(g, row.cluster), row.id, []provider.Address{address})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(len(ips) > 0).To(Equal(row.shared))
		})
	}
}

func TestTheHolderOfANode(t *testing.T) {
	onA := status{NodeName: "a", InstanceID: "i-1"}
	observer := ip("a-watcher", onA)
	observer.Spec.Existing = &v1alpha1.ExistingAddress{ObserveOnly: true}
	for name, row := range map[string]struct {
		cluster objects
		holder  string
	}{
		"none":                        {},
		"only observed":               {objects{observer}, "a-watcher"},
		"the manager comes first":     {objects{observer, ip("sip", onA)}, "sip"},
		"on the node's last instance": {objects{ip("sip", status{NodeName: "a", InstanceID: "i-0"})}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			holder, err := Holder(t.Context(), clusterOf(g, row.cluster), facts.Node{Name: "a", Instance: "i-1"})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(ptr.Deref(holder, v1alpha1.ExternalIP{}).Name).To(Equal(row.holder))
		})
	}
}

func TestAReleaseAsksTheAPIServerAndTheCache(t *testing.T) {
	pool := &v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
	pool.Spec.Existing = &v1alpha1.ExistingAddresses{Addresses: []v1alpha1.AddressRef{"198.18.0.1"}}
	for name, row := range map[string]struct {
		cached, live objects
		why          string
	}{
		"nobody":            {live: objects{ip("sip", status{AddressID: "a-2"})}},
		"a new ExternalIP":  {live: objects{ip("sip", status{AddressID: "a-1"})}, why: "ExternalIP sip has it"},
		"a new member":      {live: objects{member("edge-1", status{})}, why: "ExternalIP edge-1 may take it"},
		"a new pool":        {live: objects{pool}, why: "pool other lists it"},
		"any cached member": {objects{member("edge-9", status{AddressID: "a-1"})}, nil, "ExternalIP edge-9 has it"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			cluster := kube.Cluster{Client: clusterOf(g, row.cached), Live: clusterOf(g, row.live)}
			index, err := ConfirmedWanted(t.Context(), cluster, address)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(index.KeeperOf(address).Why).To(Equal(row.why))
		})
	}
}

func TestThePodsThatMayMeanAnAddress(t *testing.T) {
	pod := func(namespace, name string, use ...string) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		for _, value := range use {
			pod.Labels = map[string]string{v1alpha1.LabelUse: value}
		}
		return pod
	}
	pods := objects{
		pod("voip", "by-name", "edge-1"), pod("voip", "by-claim", "sip"), pod("voip", "sip", ""), pod("voip", "plain"),
		pod("web", "elsewhere", "edge-1"),
	}
	for name, row := range map[string]struct {
		named, claim string
		pods         []string
	}{
		"by its label":            {pods: []string{"by-name"}},
		"by the pod's name":       {named: "sip", pods: []string{"sip"}},
		"a pod with no label":     {named: "plain"},
		"a claim and its replica": {claim: "sip", pods: []string{"by-claim", "sip"}},
	} {
		t.Run(name, func(t *testing.T) {
			g, following := NewWithT(t), member("edge-1", status{})
			following.Spec.FollowPod = &v1alpha1.FollowPod{Namespace: "voip", Name: v1alpha1.PodName(row.named)}
			if row.claim != "" {
				following.Spec.ClaimRef = &v1alpha1.ClaimReference{Namespace: "voip", Name: row.claim, UID: "claim"}
			}
			found, err := PodsThatMayMean(t.Context(), clusterOf(g, pods), following)
			g.Expect(err).NotTo(HaveOccurred())
			var names []string
			for _, pod := range found {
				names = append(names, pod.Name)
			}
			g.Expect(names).To(Equal(row.pods))
		})
	}
}
