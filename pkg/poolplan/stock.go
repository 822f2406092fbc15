package poolplan

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// stock is what is left of a supply while it is given out.
type stock struct {
	// queues has the open offers of each class, best first. None begins with one that is taken.
	queues     map[class][]*offer
	byInstance map[string]*offer
	byClaim    map[types.NamespacedName]*offer
	byIP       map[string]*offer
	taken      sets.Set[*offer]
}

func newStock(from supply) *stock {
	s := &stock{
		queues: map[class][]*offer{}, byInstance: map[string]*offer{}, byClaim: map[types.NamespacedName]*offer{},
		byIP: map[string]*offer{}, taken: sets.New[*offer](),
	}
	for _, o := range from.offers {
		if o.open {
			s.queues[o.class] = append(s.queues[o.class], o)
		}
		if o.named {
			s.byIP[o.address.IP] = o
		}
		if first := s.byInstance[o.instance]; o.instance != "" && (first == nil || o.wasServing()) {
			s.byInstance[o.instance] = o
		}
		if first := s.byClaim[o.claim]; o.claim.Name != "" && (first == nil || o.keptUntil.After(first.keptUntil)) {
			s.byClaim[o.claim] = o
		}
	}
	return s
}

// wasServing reports whether the offer's member was deleted while it had a node.
func (o *offer) wasServing() bool {
	return o.member != nil && o.member.deleting() && o.member.old.Spec.NodeName != ""
}

// left returns an offer unless it is taken. It may be nil.
func (s *stock) left(o *offer) *offer {
	if s.taken.Has(o) {
		return nil
	}
	return o
}

// best returns the best open offer of a class that suits, or nil. It passes over the address with the id except.
func (s *stock) best(suits func(class) bool, except string) (best *offer) {
	for class, queue := range s.queues {
		if !suits(class) {
			continue
		}
		at := slices.IndexFunc(queue, func(o *offer) bool {
			return !s.taken.Has(o) && (except == "" || o.address.ID != except)
		})
		if at >= 0 && (best == nil || queue[at].rank < best.rank) {
			best = queue[at]
		}
	}
	return best
}

// remove takes an offer out of stock. There is no end of new addresses.
func (s *stock) remove(o *offer) {
	if o.source == fromAllocation {
		return
	}
	s.taken.Insert(o)
	queue := s.queues[o.class]
	for len(queue) > 0 && s.taken.Has(queue[0]) {
		queue = queue[1:]
	}
	s.queues[o.class] = queue
}

// take removes an offer and returns its member in a roster. It returns nil if the taker has to wait for a deletion.
func (s *stock) take(o *offer, r *roster) *member {
	s.remove(o)
	switch o.source {
	case fromMarked:
		return r.addTagged(o.address)
	case fromTakeOver, fromAllocation:
		return r.add(o.address)
	case fromDeletion, fromStuckRelease:
		if o.member != nil {
			r.byName[o.member.name].awaited = true
		}
		return nil
	default:
		return r.byName[o.member.name]
	}
}
