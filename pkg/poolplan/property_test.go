package poolplan

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/provider"
)

// TestMain fixes the seed, so that a run in CI is repeatable. -rapid.seed=0 picks a new one.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func after(d time.Duration) *v1alpha1.Duration {
	return &v1alpha1.Duration{Duration: metav1.Duration{Duration: d}}
}

// poolModel plays the user, the API server and a cloud that does as the members' specs say.
type poolModel struct {
	Input
	serial int
}

func (m *poolModel) node(name string) *facts.Node {
	if at := slices.IndexFunc(m.Nodes, func(n facts.Node) bool { return n.Name == name }); at >= 0 {
		return &m.Nodes[at]
	}
	return nil
}

func (m *poolModel) asks(node *facts.Node) bool {
	return node != nil && node.Labels[v1alpha1.LabelPool] == "p"
}

func (m *poolModel) newAddress(tags map[string]string) provider.Address {
	m.serial++
	address := provider.Address{ID: fmt.Sprint("a-", m.serial), IP: fmt.Sprint("198.18.0.", m.serial), Tags: tags}
	m.Addresses = append(m.Addresses, address)
	return address
}

func (m *poolModel) address(id string) *provider.Address {
	return &m.Addresses[slices.IndexFunc(m.Addresses, func(a provider.Address) bool { return a.ID == id })]
}

func (m *poolModel) occupied(node *facts.Node) bool {
	return slices.ContainsFunc(m.Addresses, func(a provider.Address) bool {
		return a.Association.InstanceID == node.Instance
	})
}

// advance lets one member reach what its spec asks.
func (m *poolModel) advance(ip *v1alpha1.ExternalIP) {
	status := &ip.Status
	if status.AddressID == "" {
		origin, reclaim := v1alpha1.OriginAdopted, v1alpha1.ReclaimRetain
		switch {
		case ip.Spec.Existing != nil:
			status.AddressID = string(ip.Spec.Existing.Address)
		case ip.AddressID() != "":
			status.AddressID, origin, reclaim = ip.AddressID(), v1alpha1.OriginAllocated, v1alpha1.ReclaimDelete
		default:
			status.AddressID, origin, reclaim = m.newAddress(nil).ID, v1alpha1.OriginAllocated, v1alpha1.ReclaimDelete
		}
		address := m.address(status.AddressID)
		address.Tags = provider.TagChange{Set: map[string]string{
			v1alpha1.TagCluster: "blue", v1alpha1.TagName: ip.Name, v1alpha1.TagPool: "p",
			v1alpha1.TagOrigin: string(origin),
		}}.Apply(address.Tags)
		status.ReclaimPolicy = reclaim
		status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReserved, Status: metav1.ConditionTrue}}
	}
	address := m.address(status.AddressID)
	address.Association, status.NodeName, status.Binding = provider.Association{}, "", nil
	if node := m.node(ip.Spec.NodeName); node != nil && !m.occupied(node) {
		address.Association, status.NodeName = provider.Association{InstanceID: node.Instance}, node.Name
		status.Binding = &v1alpha1.Binding{NodeName: node.Name, InstanceID: node.Instance}
	}
}

// plan checks a plan against what must always hold, and carries it out.
func (m *poolModel) plan(t *rapid.T) Plan {
	m.Demand = NewDemand([]v1alpha1.ExternalIPPool{*m.Pool})
	before, plan := len(m.IPs), Make(m.Input)
	rebuilt, next := 0, slices.Clone(m.IPs)
	for _, write := range plan.Writes {
		if write.Old == nil {
			sameName := func(a provider.Address) bool { return a.Tags[v1alpha1.TagName] == write.New.Name }
			if slices.ContainsFunc(m.Addresses, sameName) {
				rebuilt++
			}
			next = append(next, *write.New)
			continue
		}
		m.checkCause(t, write)
		at := slices.IndexFunc(next, func(ip v1alpha1.ExternalIP) bool { return ip.Name == write.Old.Name })
		if write.New != nil {
			next[at] = *write.New
			continue
		}
		next = slices.Delete(next, at, at+1)
		released := func(a provider.Address) bool { return a.ID == write.Old.AddressID() }
		m.Addresses = slices.DeleteFunc(m.Addresses, released)
	}
	m.IPs = next

	if limit := m.Pool.Spec.MaxAddresses; limit != nil && len(next) > max(int(*limit), before+rebuilt) {
		t.Fatalf("%d members, above the maximum of %d", len(next), *limit)
	}
	seen := map[string]bool{}
	for _, ip := range next {
		address := ip.AddressID()
		if ip.Spec.Existing != nil {
			address = string(ip.Spec.Existing.Address)
		}
		for _, key := range []string{ip.Name, ip.Spec.NodeName, address} {
			if key != "" && seen[key] {
				t.Fatalf("%s is used twice", key)
			}
			seen[key] = true
		}
	}
	return plan
}

func (m *poolModel) checkCause(t *rapid.T, write Write) {
	old, node := write.Old, m.node(write.Old.Spec.NodeName)
	if write.New == nil && old.AddressID() != "" && old.Status.ReclaimPolicy != v1alpha1.ReclaimDelete {
		t.Fatalf("%s, which is to be retained, was deleted", old.Name)
	}
	if !m.asks(node) || old.Status.NodeName != node.Name || write.New != nil && write.New.Spec.NodeName == node.Name {
		return
	}
	handover := m.Pool.Spec.Handover
	yields := node.Draining && handover.Policy == v1alpha1.HandoverWhenDraining ||
		!node.Ready && handover.NotReadyAfter != nil && m.Now.Sub(node.Since) >= handover.NotReadyAfter.Or(0)
	if !yields || write.New == nil || write.New.Spec.NodeName == "" {
		t.Fatalf("%s was taken from node %s without cause", old.Name, node.Name)
	}
}

// settle expects the pool to come to rest with nobody waiting in vain.
func (m *poolModel) settle(t *rapid.T) {
	for round := 0; ; round++ {
		for range 2 {
			for i := range m.IPs {
				m.advance(&m.IPs[i])
			}
		}
		if len(m.plan(t).Writes) == 0 {
			break
		}
		if round > 20 {
			t.Fatal("the pool does not come to rest")
		}
	}
	served := map[string]bool{}
	for _, ip := range m.IPs {
		served[ip.Status.NodeName] = true
	}
	free, limit := served[""], m.Pool.Spec.MaxAddresses
	delete(served, "")
	room := limit == nil || len(served) < int(*limit)
	for _, node := range m.Nodes {
		if m.asks(&node) && !node.Draining && !served[node.Name] && room && (free || m.Pool.MayAllocate()) {
			t.Fatalf("node %s waits although the pool could serve it", node.Name)
		}
	}
}

func TestAPoolKeepsItsPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &poolModel{Input: poolCase{}.input()}
		if rapid.Bool().Draw(t, "has existing") {
			m.Pool.Spec.Existing = edgeTags()
			m.Pool.Spec.Existing.AllowAllocation = rapid.Bool().Draw(t, "open")
		}
		for range 3 {
			m.newAddress(map[string]string{"use": "edge"})
		}
		onNode := func(change func(*facts.Node)) func(*rapid.T) {
			return func(t *rapid.T) {
				if len(m.Nodes) > 0 {
					change(&m.Nodes[rapid.IntRange(0, len(m.Nodes)-1).Draw(t, "node")])
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add node": func(*rapid.T) {
				m.serial++
				m.Nodes = append(m.Nodes, facts.Node{
					Name: fmt.Sprint("n-", m.serial), Instance: fmt.Sprint("i-", m.serial),
					Created: m.Now, Ready: true, Labels: map[string]string{v1alpha1.LabelPool: "p"},
				})
			},
			"remove node": onNode(func(n *facts.Node) {
				gone := *n
				m.Nodes = slices.DeleteFunc(m.Nodes, func(other facts.Node) bool { return other.Name == gone.Name })
				for i := range m.Addresses {
					if m.Addresses[i].Association.InstanceID == gone.Instance {
						m.Addresses[i].Association = provider.Association{}
					}
				}
			}),
			"unlabel": onNode(func(n *facts.Node) { n.Labels = nil }),
			"drain":   onNode(func(n *facts.Node) { n.Draining = !n.Draining }),
			"flap":    onNode(func(n *facts.Node) { n.Ready, n.Since = !n.Ready, m.Now }),
			"wait":    func(*rapid.T) { m.Now = m.Now.Add(6 * time.Minute) },
			"edit": func(t *rapid.T) {
				m.Pool.Spec.MaxAddresses = rapid.Ptr(rapid.Int32Range(0, 4), true).Draw(t, "max")
				m.Pool.Spec.SpareAddresses = rapid.Int32Range(0, 2).Draw(t, "spares")
				policies := []v1alpha1.HandoverPolicy{"", v1alpha1.HandoverWhenDraining}
				m.Pool.Spec.Handover.Policy = rapid.SampledFrom(policies).Draw(t, "policy")
				delays := []*v1alpha1.Duration{nil, after(5 * time.Minute)}
				m.Pool.Spec.Handover.NotReadyAfter = rapid.SampledFrom(delays).Draw(t, "notReadyAfter")
			},
			"advance one": func(t *rapid.T) {
				if len(m.IPs) > 0 {
					m.advance(&m.IPs[rapid.IntRange(0, len(m.IPs)-1).Draw(t, "member")])
				}
			},
			"lose the objects": func(t *rapid.T) {
				m.settle(t)
				held := slices.Clone(m.IPs)
				m.IPs = nil
				m.plan(t)
				for _, old := range held {
					if old.Status.NodeName != "" && !slices.ContainsFunc(m.IPs, func(ip v1alpha1.ExternalIP) bool {
						return ip.Name == old.Name && ip.Spec.NodeName == old.Status.NodeName
					}) {
						t.Fatalf("%s did not come back on node %s", old.Name, old.Status.NodeName)
					}
				}
				m.settle(t)
			},
			"plan":   func(t *rapid.T) { m.plan(t) },
			"settle": m.settle,
		})
	})
}
