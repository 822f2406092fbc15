package fault

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

// dice can be rolled by the operator's goroutines without disturbing the order of the moves.
func (h *history) dice() (roll func(sides int) int) {
	var mu sync.Mutex
	source := rand.New(rand.NewPCG(h.Uint64(), 1))
	return func(sides int) int {
		mu.Lock()
		defer mu.Unlock()
		return source.IntN(sides)
	}
}

// cloudFaults gives a third of the calls whatever fault pick finds for them.
func cloudFaults(pick func(call cloudmodel.Call, roll func(int) int) cloudmodel.Fault) func(*history) {
	return func(h *history) {
		roll := h.dice()
		h.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
			if roll(3) > 0 && !call.Continuation {
				return cloudmodel.Fault{}
			}
			return pick(call, roll)
		})
	}
}

func faultMoves() []move {
	return append(driftMoves(),
		move{"heal", 8, (*history).heal},
		move{"crash and restart", 3, func(h *history) { h.Restart(h.configure) }},
		move{"crash at one of the next writes, and stay down", 3, func(h *history) {
			crash := scheduleCrash(h.World, crashPoint{write: 1 + h.Int64N(6), after: h.chance(50)})
			h.resume = append(h.resume, crash.cancel)
		}},
		move{"stall a cache", 3, func(h *history) {
			h.resume = append(h.resume, h.Operator().Stall(oneOf(h, "nodes", "externalips", "externalippools", "pods")))
		}},
		move{"lose replies, and land calls late", 4, cloudFaults(lostOrLate)},
		move{"fail tasks that were accepted", 2, cloudFaults(failedTask)},
		move{"let tasks hang", 2, hangTasks},
		move{"refuse calls", 3, cloudFaults(func(_ cloudmodel.Call, roll func(int) int) cloudmodel.Fault {
			refusals := []error{
				cloudmodel.ErrThrottled, cloudmodel.ErrDenied, cloudmodel.ErrQuota, cloudmodel.ErrInternal,
			}
			return cloudmodel.Fault{Err: refusals[roll(len(refusals))]}
		})},
		move{"fail requests to the API server, and cut watches", 3, failAPI},
		move{"let a node refuse every address", 2, refuseBindings},
		move{"fail every read for a while", 1, loseSight},
		move{"run against another account for a while", 1, useAnotherAccount},
	)
}

func refuseBindings(h *history) {
	node := h.Node(h.node())
	if node == nil {
		return
	}
	refuse := func(refuses bool) {
		h.Cloud.EditInstance(world.InstanceOf(node), func(i *cloudmodel.Instance) { i.RefusesBinding = refuses })
	}
	refuse(true)
	h.resume = append(h.resume, func() { refuse(false) })
}

// loseSight gives the operator work once it must have noticed. The audit fails any write.
func loseSight(h *history) {
	time.Sleep(h.Blind())
	for range 3 {
		h.play(h.draw(userMoves()))
	}
	h.Heal()
}

// useAnotherAccount expects an operator with the wrong credentials to allocate nothing and to change no node.
func useAnotherAccount(h *history) {
	h.heal()
	h.Operator().Kill()
	served := map[string]string{}
	for _, ip := range h.IPs() {
		node := h.Node(ip.Status.NodeName)
		if node != nil && ip.Status.InstanceID == world.InstanceOf(node) && !ip.Deleting() &&
			node.Labels[v1alpha1.LabelAddress] == ip.Status.PublicIPAddress && !ip.ObserveOnly() {
			served[node.Name] = ip.Status.PublicIPAddress
		}
	}
	// With no address and node to miss, one account looks like another.
	if len(served) > 0 {
		other, misled := h.AnotherAccount()
		defer other.Close()
		h.Start(h.configure, misled)
		createIP(h)
		time.Sleep(world.Quick.Lost + world.Quick.Resync) // Long enough to do harm.
		h.Operator().Kill()
		h.Expect(other.Calls(cloudmodel.Call.Write)).To(gomega.BeEmpty(), "promise 9")
		for node, ip := range served {
			h.Expect(h.Node(node).Labels).To(gomega.HaveKeyWithValue(v1alpha1.LabelAddress, ip), "promise 9")
		}
	}
	h.Start(h.configure)
}

// lostOrLate lands an allocation up to half as late again as the search for it ends, and another write within a
// fifth of the consistency window.
func lostOrLate(call cloudmodel.Call, roll func(int) int) cloudmodel.Fault {
	switch {
	case !call.Write() || roll(2) == 0:
		return cloudmodel.Fault{LoseReply: true}
	case call.Operation == cloudmodel.OpAllocate, call.Action == "CreateSecurityGroup",
		call.Action == "firewalls.insert":
		return cloudmodel.Fault{LandAfter: world.Quick.Outcome * time.Duration(1+roll(15)) / 10}
	}
	return cloudmodel.Fault{LandAfter: world.Quick.ConsistencyWindow * time.Duration(1+roll(20)) / 100}
}

func failedTask(call cloudmodel.Call, _ func(int) int) cloudmodel.Fault {
	return cloudmodel.Fault{Doom: call.Write()}
}

func hangTasks(h *history) {
	hang := make(chan struct{})
	h.resume = append(h.resume, func() { close(hang) })
	cloudFaults(func(call cloudmodel.Call, _ func(int) int) (fault cloudmodel.Fault) {
		if call.Write() {
			fault.Hang = hang
		}
		return fault
	})(h)
}

func failAPI(h *history) {
	roll := h.dice()
	h.InjectAPI(func(request world.Request) world.APIFault {
		switch {
		case roll(4) > 0:
			return world.APIFault{}
		case request.Watch:
			return world.APIFault{Status: http.StatusGone}
		case !request.Write():
			return world.APIFault{Status: http.StatusGatewayTimeout}
		}
		faults := []world.APIFault{
			{Status: http.StatusConflict},
			{Status: http.StatusTooManyRequests},
			{Status: http.StatusGatewayTimeout},
			{LoseReply: true},
		}
		return faults[roll(len(faults))]
	})
	if h.chance(30) {
		h.Operator().CutWatches()
	}
}

func driftMoves() []move {
	onNode := func(do func(h *history, instance string, address cloudmodel.Address)) func(*history) {
		return func(h *history) {
			if node, address := h.Node(h.node()), h.address(); node != nil {
				do(h, world.InstanceOf(node), address)
			}
		}
	}
	return []move{
		{"detach by hand", 3, func(h *history) { h.Cloud.Detach(h.address().ID) }},
		{"move by hand", 2, onNode(func(h *history, instance string, address cloudmodel.Address) {
			h.Cloud.Attach(address.ID, instance)
		})},
		{"give a node a foreign address", 1, onNode(func(h *history, instance string, _ cloudmodel.Address) {
			h.Cloud.Attach(h.Cloud.Create(map[string]string{world.ForeignTag: "theirs"}).ID, instance)
		})},
		{"terminate an instance before its Node", 1, onNode(func(h *history, instance string, _ cloudmodel.Address) {
			h.Cloud.Terminate(instance)
		})},
		{"terminate an instance, not its interface", 1, onNode(func(h *history, instance string, _ cloudmodel.Address) {
			if h.Cloud.EC2 != nil {
				h.Cloud.TerminateLeavingInterface(instance)
			}
		})},
		{"move to the second interface by hand", 1, func(h *history) {
			if address := h.address(); h.Cloud.EC2 != nil && address.Instance != "" {
				h.Cloud.AttachToInterface(address.ID, address.Instance, 1)
			}
		}},
		{"release by hand", 1, func(h *history) { h.Cloud.Destroy(h.address().ID) }},
		{"untag by hand", 1, func(h *history) {
			key := oneOf(h, v1alpha1.TagCluster, v1alpha1.TagReclaim, v1alpha1.TagPool, "team")
			h.Cloud.Edit(h.address().ID, func(a *cloudmodel.Address) { delete(a.Tags, key) })
		}},
		{"another cluster takes an address", 1, func(h *history) {
			id, moves := h.address().ID, h.chance(50)
			h.Cloud.Edit(id, func(a *cloudmodel.Address) { a.Tags[v1alpha1.TagCluster] = "other" })
			if moves {
				h.Cloud.Attach(id, h.Cloud.Launch())
			}
		}},
	}
}
