package externalip

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/provider"
)

// These tests take an operator with the real intervals through mistakes and partial failures.

type spec = v1alpha1.ExternalIPSpec

var floating = spec{NodeSelector: edge}

func refusing(i *cloudmodel.Instance) { i.RefusesBinding = true }

// bound starts with an ExternalIP named sip on node a, for long enough that no write of ours is pending.
func (m *model) bound(placement spec) cloudmodel.Address {
	m.addNode("a")
	m.addIP("sip", placement)
	m.run(time.Minute)
	m.ExpectWithOffset(1, m.where("sip")).To(Equal("a"))
	return m.account.Address(m.ip("sip").AddressID())
}

func (m *model) expect(name, node string, reason v1alpha1.Reason) {
	m.ExpectWithOffset(1, ready(m.ip(name)).Reason).To(Equal(reason), ready(m.ip(name)).Message)
	m.ExpectWithOffset(1, m.where(name)).To(Equal(node))
}

func (m *model) writes() int { return len(m.account.Calls(cloudmodel.Call.Write)) }

func (m *model) fail(operation cloudmodel.Operation, times int, fault cloudmodel.Fault) {
	m.inject(func(call cloudmodel.Call) cloudmodel.Fault {
		if call.Operation != operation || times == 0 {
			return cloudmodel.Fault{}
		}
		times--
		return fault
	})
}

// always is a number of times for fail.
const always = -1

func (m *model) recorded() (all []string) {
	for len(m.events.Events) > 0 {
		all = append(all, <-m.events.Events)
	}
	return all
}

func TestAnAddressStaysUntilItsDestinationIsThere(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*model)
		reason  v1alpha1.Reason
	}{
		"no such node": {func(*model) {}, v1alpha1.ReasonNodeNotFound},
		"an instance that has ended": {
			func(m *model) { m.account.Terminate(m.addNode("b")) }, v1alpha1.ReasonInstanceNotFound,
		},
		"another's address": {
			func(m *model) { m.account.Attach(m.account.Create(nil).ID, m.addNode("b")) }, v1alpha1.ReasonNodeOccupied,
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachCloud(t, func(m *model) {
				m.bound(spec{NodeName: "a"})
				c.prepare(m)
				m.moveTo("sip", "b")
				m.run(10 * time.Minute)
				m.expect("sip", "a", c.reason)
				m.Expect(m.ip("sip").Status).To(HaveField("NodeName", "a"))
				m.Expect(m.writes()).To(Equal(2))

				m.moveTo("sip", "")
				m.run(time.Second)
				m.expect("sip", "", v1alpha1.ReasonReserved)
			})
		})
	}
}

func TestAMoveIsOneCallWhereTheCloudCan(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.bound(spec{NodeName: "a"})
		b := m.addNode("b", refusing)
		m.moveTo("sip", "b")
		m.run(time.Minute)
		m.expect("sip", "a", v1alpha1.ReasonCloudRejected)

		m.account.EditInstance(b, func(i *cloudmodel.Instance) { i.RefusesBinding = false })
		m.run(2 * time.Minute)
		m.expect("sip", "b", v1alpha1.ReasonAssociated)
		m.Expect(m.calls(cloudmodel.OpDisassociate)).To(BeZero())
	})
}

func TestAnAddressThatCannotBeBoundGoesBackAndSeldomTriesAgain(t *testing.T) {
	withModel(t, twoCalls, func(m *model) {
		m.bound(spec{NodeName: "a"})
		m.addNode("b", refusing)
		m.moveTo("sip", "b")
		m.run(time.Second)
		m.expect("sip", "a", v1alpha1.ReasonCloudRejected)
		m.Expect(m.ip("sip").Status.Remedy).To(ContainSubstring("an edit of the spec"))
		m.run(2 * time.Hour)
		m.expect("sip", "a", v1alpha1.ReasonCloudRejected)
		m.Expect(m.calls(cloudmodel.OpDisassociate)).To(Equal(6), "after 0 s, 15 s, 1, 4, 16 and 60 minutes")
		m.Expect(m.recorded()).NotTo(ContainElement(ContainSubstring("Detached")))
	})
}

func TestAnAddressLeavesOnlyOnceItsBindingHasItsTurn(t *testing.T) {
	withModel(t, twoCalls, func(m *model) {
		m.limits = map[provider.Operation]provider.Limit{provider.OpAssociate: {Burst: 1, PerSecond: 0.1}}
		m.restart()
		m.bound(spec{NodeName: "a"})
		for _, name := range []string{"b", "c", "d"} {
			m.addNode(name)
			m.addIP(name, spec{NodeName: name})
		}
		m.run(time.Second)
		m.addNode("e")
		m.moveTo("sip", "e")
		for range 4 * 60 {
			m.run(250 * time.Millisecond)
			m.Expect(m.where("sip")).NotTo(BeEmpty())
		}
		m.expect("sip", "e", v1alpha1.ReasonAssociated)
	})
}

func TestAddressesThatWaitForEachOthersNodesAllMove(t *testing.T) {
	for size := 2; size <= 4; size++ {
		onEachCloud(t, func(m *model) {
			for n := range size {
				m.addNode(fmt.Sprint("n", n))
				m.addIP(fmt.Sprint("x", n), spec{NodeName: fmt.Sprint("n", n)})
			}
			m.run(time.Minute)
			for n := range size {
				m.moveTo(fmt.Sprint("x", n), fmt.Sprint("n", (n+1)%size))
			}
			m.run(5 * time.Second)
			for n := range size {
				m.expect(fmt.Sprint("x", n), fmt.Sprint("n", (n+1)%size), v1alpha1.ReasonAssociated)
			}
		})
	}
}

func TestFloatingAddressesSwapToo(t *testing.T) {
	onEachCloud(t, func(m *model) {
		only := func(node string) *metav1.LabelSelector {
			return &metav1.LabelSelector{MatchLabels: map[string]string{"name": node}}
		}
		for _, name := range []string{"a", "b"} {
			m.addNode(name)
			m.addIP("on-"+name, spec{NodeSelector: only(name)})
		}
		m.run(time.Minute)
		m.edit("on-a", func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeSelector = only("b") })
		m.edit("on-b", func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeSelector = only("a") })
		m.run(5 * time.Second)
		m.expect("on-a", "b", v1alpha1.ReasonAssociated)
		m.expect("on-b", "a", v1alpha1.ReasonAssociated)
	})
}

func TestASwapThatIsRefusedLeavesBothOnTheirNodes(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.swapping(func() { m.fail(cloudmodel.OpAssociate, 1, cloudmodel.Fault{Err: cloudmodel.ErrDenied}) })
		m.run(10 * time.Minute)
		m.Expect([]string{m.where("sip"), m.where("two")}).To(ConsistOf("a", "b"))
	})
}

// swapping has sip on node a and two on node b, and then edits each to want the other's node.
func (m *model) swapping(meanwhile func()) {
	m.bound(spec{NodeName: "a"})
	m.addNode("b")
	m.addIP("two", spec{NodeName: "b"})
	m.run(time.Minute)
	meanwhile()
	m.moveTo("sip", "b")
	m.run(time.Second)
	m.moveTo("two", "a")
}

func TestNoThirdAddressTakesANodeThatASwapVacates(t *testing.T) {
	for _, third := range []string{"first-in-turn", "then-in-turn", "waiting"} {
		onEachCloud(t, func(m *model) {
			m.swapping(func() { m.addIP(third, floating) })
			m.run(time.Minute)
			m.expect("sip", "b", v1alpha1.ReasonAssociated)
			m.expect("two", "a", v1alpha1.ReasonAssociated)
		})
	}
}

func TestAnAddressThatANodeHasRefusedDoesNotLeaveFirstForIt(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.bound(spec{NodeName: "a"})
		m.addNode("b")
		m.inject(func(call cloudmodel.Call) cloudmodel.Fault {
			status := m.ip("sip").Status
			if call.Operation == cloudmodel.OpAssociate && records.MoveOf(&status).To.NodeName == "b" {
				return cloudmodel.Fault{Err: cloudmodel.ErrDenied}
			}
			return cloudmodel.Fault{}
		})
		m.moveTo("sip", "b")
		m.run(time.Second)
		m.addIP("two", spec{NodeName: "b"})
		m.run(time.Minute)
		m.expect("two", "b", v1alpha1.ReasonAssociated)

		m.moveTo("two", "a")
		for range 10 * 60 {
			m.run(time.Second)
			m.Expect(m.where("sip")).To(Equal("a"))
		}
		m.Expect(m.where("two")).To(Equal("b"))
	})
}

func TestARepairThatIsThrottledKeepsAFloatingAddressOnItsNode(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.addNode("older")
		m.setReady("older", false)
		address := m.bound(floating)
		m.setReady("older", true)
		m.run(time.Second)
		m.setReady("a", true) // Now the other has been Ready for longer.
		m.fail(cloudmodel.OpAssociate, 4, cloudmodel.Fault{Err: cloudmodel.ErrThrottled})
		m.account.Detach(address.ID)
		m.run(2 * time.Minute)
		m.expect("sip", "a", v1alpha1.ReasonAssociated)
		m.Expect(m.recorded()).To(ContainElement(ContainSubstring("Detached")))
	})
}

func TestAFirstBindingThatTimesOutIsNoDrift(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.fail(cloudmodel.OpAssociate, 1, cloudmodel.Fault{Err: cloudmodel.ErrNoReply})
		m.bound(spec{NodeName: "a"})
		m.Expect(m.calls(cloudmodel.OpAssociate)).To(Equal(2))
		m.Expect(m.recorded()).NotTo(ContainElement(ContainSubstring("Detached")))
	})
}

func TestADenialDoesNotSendAnAddressRoundEveryNode(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		for n := range 100 {
			m.addNode(fmt.Sprint("n", n))
		}
		m.fail(cloudmodel.OpAssociate, always, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		m.addIP("sip", floating)
		m.run(30 * time.Second)
		m.expect("sip", "", v1alpha1.ReasonPermissionDenied)
		m.Expect(m.calls(cloudmodel.OpAssociate)).To(BeNumerically("<=", 6))
		m.inject(nil)
		m.run(30 * time.Second)
		m.Expect(m.where("sip")).NotTo(BeEmpty())
	})
}

func TestSlowReadsStopNothing(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.account.Tune(func(s *cloudmodel.Settings) { s.ReadLatency = 2500 * time.Millisecond })
		m.bound(spec{NodeName: "a"})
		m.addNode("b")
		m.moveTo("sip", "b")
		m.run(30 * time.Second)
		m.expect("sip", "b", v1alpha1.ReasonAssociated)
		m.deleteIP("sip")
		m.run(30 * time.Second)
		m.Expect(m.account.Addresses()).To(BeEmpty())
	})
}

func TestNothingMovesWhileNodesReturnFromAnOutage(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		const addresses, nodes = 20, 25
		for n := range nodes {
			m.addNode(fmt.Sprint("n", n))
			if n < addresses {
				m.addIP(fmt.Sprint("x", n), floating)
			}
		}
		m.run(time.Minute)
		m.Expect(m.writes()).To(Equal(2*addresses), "no two chose the same node")
		for n := range nodes {
			m.setReady(fmt.Sprint("n", n), false)
		}
		m.run(5 * time.Minute)
		stillDown := m.where("x0")
		for n := nodes - 1; n >= 0; n-- {
			if name := fmt.Sprint("n", n); name != stillDown {
				m.setReady(name, true)
			}
			m.run(400 * time.Millisecond)
		}
		m.Expect(m.writes()).To(Equal(2 * addresses))
		m.Expect(m.ip("x0").Status.PlannedMove.NodeName).NotTo(BeEmpty())

		m.run(30 * time.Second)
		m.Expect(m.where("x0")).NotTo(Equal(stillDown))
		m.Expect(m.writes()).To(Equal(2*addresses + 1))
	})
}

func TestAnUnbindingThatIsDeniedBecauseItIsDoneIsNoDenial(t *testing.T) {
	onEachCloud(t, func(m *model) {
		address := m.bound(spec{NodeName: "a"})
		m.inject(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
			if call.Operation == cloudmodel.OpDisassociate {
				m.account.Detach(address.ID)
				fault.Err = cloudmodel.ErrDenied
			}
			return fault
		})
		m.deleteIP("sip")
		m.run(time.Second)
		m.Expect(m.account.Addresses()).To(BeEmpty())
		m.Expect(m.recorded()).NotTo(ContainElement(ContainSubstring("PermissionDenied")))
	})
}

func TestANodeThatIsReplacedJustAfterItsBindingDoesNotWait(t *testing.T) {
	onEachCloud(t, func(m *model) {
		a := m.addNode("a")
		m.addIP("sip", spec{NodeName: "a"})
		m.run(2 * time.Second)
		m.account.Terminate(a)
		m.must(m.cluster.Delete(m.ctx, m.node("a")))
		m.addNode("a")
		m.run(time.Second)
		m.expect("sip", "a", v1alpha1.ReasonAssociated)
	})
}

func TestAnAddressOnAnotherInterfaceIsReported(t *testing.T) {
	onEachCloud(t, func(m *model) {
		address := m.bound(spec{NodeName: "a"})
		m.account.AttachToInterface(address.ID, address.Instance, 1)
		m.run(10 * time.Minute)
		m.expect("sip", "a", v1alpha1.ReasonAssociatedElsewhere)
		m.account.Detach(address.ID)
		m.run(time.Minute)
		m.expect("sip", "a", v1alpha1.ReasonAssociated)
		m.Expect(m.account.Address(address.ID).Interface).To(Equal(address.Interface))
	})
}

func TestAnAddressLeftOnTheInterfaceOfAnEndedInstanceFailsOver(t *testing.T) {
	onEachCloud(t, func(m *model) {
		address := m.bound(floating)
		m.addNode("b")
		m.account.TerminateLeavingInterface(address.Instance)
		m.run(time.Minute)
		m.expect("sip", "b", v1alpha1.ReasonAssociated)
	})
}

func TestASelectorOnOurOwnLabelIsStable(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.bound(spec{NodeSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: v1alpha1.LabelAddress, Operator: metav1.LabelSelectorOpDoesNotExist},
		}}})
		m.addNode("b")
		node := m.node("a")
		node.Labels[v1alpha1.LabelAddress] = m.ip("sip").Status.PublicIPAddress
		m.must(m.cluster.Update(m.ctx, node))
		m.run(time.Minute)
		m.expect("sip", "a", v1alpha1.ReasonAssociated)
	})
}

func TestAThrottledWayBackCountsAsOneFailedMove(t *testing.T) {
	withModel(t, twoCalls, func(m *model) {
		m.bound(spec{NodeName: "a"})
		b := m.addNode("b", refusing)
		bindings := 0
		m.inject(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
			if call.Operation != cloudmodel.OpAssociate {
				return fault
			}
			bindings++
			if bindings >= 2 && bindings <= 5 {
				fault.Err = cloudmodel.ErrThrottled
			}
			return fault
		})
		m.moveTo("sip", "b")
		m.run(14 * time.Second)
		m.account.EditInstance(b, func(instance *cloudmodel.Instance) { instance.RefusesBinding = false })
		m.run(time.Minute)
		m.expect("sip", "b", v1alpha1.ReasonAssociated)
	})
}

func TestManyRefusingNodesInterruptAWorkingOneSeldom(t *testing.T) {
	withModel(t, twoCalls, func(m *model) {
		m.bound(floating)
		for i := range 10 {
			m.addNode(fmt.Sprint("refusing-", i), refusing)
		}
		node := m.node("a")
		delete(node.Labels, "role")
		m.must(m.cluster.Update(m.ctx, node))
		m.run(time.Hour)
		m.Expect(m.where("sip")).To(Equal("a"))
		m.Expect(m.calls(cloudmodel.OpDisassociate)).To(BeNumerically("<=", 5))
	})
}
