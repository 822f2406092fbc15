package inventory

import (
	"sync"

	"externalip.dev/operator/pkg/provider"
)

// Change tells subscribers what to look at again.
type Change struct {
	// Everything is set when the cloud comes into view, or turns out not to be.
	Everything bool
	// Versions are the old and new states of an address.
	Versions []provider.Address
	// Instances have gained or lost an address, or their InstanceCheck has another verdict.
	Instances []string
	// GroupsListed is set when a listing of security groups has ended, even with an error.
	GroupsListed bool
	// GroupVersions are the old and new states of a security group.
	GroupVersions []provider.Group
}

type subscribers struct {
	mu  sync.Mutex
	all []func(Change)
}

func (s *subscribers) add(notify func(Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, notify)
}

// after makes an edit under a lock, and tells of its changes once that is free again, so that subscribers can read.
func (s *subscribers) after(lock sync.Locker, edit func() []Change) {
	lock.Lock()
	changes := edit()
	lock.Unlock()

	s.mu.Lock()
	all := s.all
	s.mu.Unlock()
	for _, change := range changes {
		for _, notify := range all {
			notify(change)
		}
	}
}
