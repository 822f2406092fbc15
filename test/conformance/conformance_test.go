// Package conformance tests every provider against the same contract, through the Provider interface alone.
package conformance

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/rand"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// runTag marks what one run allocates, so that it can clean up after itself.
const runTag = "externalip-conformance"

// subject is a provider and two instances that have no public IP.
type subject struct {
	*WithT
	provider.Provider
	ctx       context.Context
	instances [2]string
	options   v1alpha1.CloudOptions
	interval  time.Duration
	run       string
	skip      func(...any)
}

var contract = map[string]func(*subject){
	"an address lives its whole life":          (*subject).wholeLife,
	"tags are set and removed, and no more":    (*subject).tags,
	"a bound address is not taken":             (*subject).noStealing,
	"an id that does not exist hides no other": (*subject).unknownIDs,
	"a move leaves one holder":                 (*subject).move,
	"the account has a name":                   (*subject).identity,
	"check changes nothing":                    (*subject).check,
}

func newSubject(t *testing.T, cloud provider.Provider, instances [2]string) *subject {
	s := &subject{
		WithT:     NewWithT(t),
		Provider:  cloud,
		ctx:       context.Background(),
		instances: instances,
		interval:  5 * time.Millisecond,
		run:       rand.String(8),
		skip:      t.Skip,
	}
	t.Cleanup(s.cleanUp)
	return s
}

func (s *subject) eventually(check func(Gomega)) {
	s.Eventually(check).WithTimeout(5 * time.Minute).WithPolling(s.interval).Should(Succeed())
}

// retry repeats a call for as long as its error may only mean lag.
func (s *subject) retry(call func() error) {
	var err error
	s.eventually(func(g Gomega) {
		err = call()
		g.Expect(provider.KindOf(err)).NotTo(BeElementOf(provider.Busy, provider.NotFound, provider.Throttled))
	})
	s.Expect(err).NotTo(HaveOccurred())
}

// await returns an address once it is at rest and passes a test.
func (s *subject) await(id string, test func(provider.Address) bool) (address provider.Address) {
	s.eventually(func(g Gomega) {
		found, err := s.Get(s.ctx, []string{id})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(found).To(ConsistOf(And(HaveField("Busy", false), Satisfy(test))))
		address = found[0]
	})
	return address
}

// outcome returns the error of a call about an address, or else that of its operation.
func (s *subject) outcome(id string, err error) error {
	tracker := s.Parts().Tracker
	if err != nil || tracker == nil {
		return err
	}
	s.eventually(func(g Gomega) {
		g.Expect(s.Get(s.ctx, []string{id})).Error().To(Succeed())
		g.Expect(tracker.Progress(id).Running()).To(BeFalse())
	})
	return tracker.Progress(id).Err
}

func (s *subject) allocate() provider.Address {
	var allocated provider.Address
	request := provider.Allocation{Token: rand.String(20), Tags: map[string]string{runTag: s.run}, Options: s.options}
	s.retry(func() (err error) {
		allocated, err = s.Allocate(s.ctx, request)
		return err
	})
	s.Expect(allocated.Busy || allocated.IP != "").To(BeTrue(), "an address without its IP is busy")
	return s.await(allocated.ID, func(a provider.Address) bool {
		return a.IP != "" && !a.Bound() && a.Tags[runTag] == s.run
	})
}

func (s *subject) instance(id string) provider.Instance {
	found, err := s.Instances(s.ctx, []string{id})
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(found).To(ConsistOf(HaveField("ID", id)))
	return found[0]
}

func (s *subject) binding(address provider.Address, instance string) provider.Binding {
	target, err := s.TargetOn(s.instance(instance), s.options)
	s.Expect(err).NotTo(HaveOccurred())
	return provider.Binding{Address: address, Target: target}
}

func (s *subject) moving(address provider.Address, instance string) provider.Binding {
	binding := s.binding(address, instance)
	binding.Move = true
	return binding
}

func (s *subject) associate(address provider.Address, instance string) provider.Address {
	s.eventually(func(g Gomega) {
		g.Expect(s.instance(instance).AddressIDs).To(BeEmpty(), "instance %s must have no address", instance)
	})
	s.retry(func() error {
		bound, err := s.Associate(s.ctx, s.binding(address, instance))
		s.Expect(err != nil || bound.Association.InstanceID == instance).To(BeTrue())
		return err
	})
	return s.await(address.ID, provider.Address.Bound)
}

func (s *subject) release(address provider.Address) {
	if address.Bound() {
		s.retry(func() error {
			_, err := s.Disassociate(s.ctx, address)
			return err
		})
		address = s.await(address.ID, func(a provider.Address) bool { return !a.Bound() })
	}
	s.retry(func() error { return s.Release(s.ctx, address) })
	s.eventually(func(g Gomega) { g.Expect(s.Get(s.ctx, []string{address.ID})).To(BeEmpty()) })
}

func (s *subject) ours() []provider.Address {
	all, err := s.List(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	return slices.DeleteFunc(all, func(a provider.Address) bool { return a.Tags[runTag] != s.run })
}

func (s *subject) cleanUp() {
	for _, address := range s.ours() {
		s.release(s.await(address.ID, func(provider.Address) bool { return true }))
	}
}

func (s *subject) wholeLife() {
	address := s.associate(s.allocate(), s.instances[0])
	s.Expect(address.Association).To(And(
		HaveField("InstanceID", s.instances[0]), HaveField("PrivateIP", Not(BeEmpty()))))
	s.eventually(func(g Gomega) {
		g.Expect(s.instance(s.instances[0]).AddressIDs).To(ConsistOf(address.ID))
		g.Expect(s.ours()).To(ConsistOf(address))
	})
	s.Expect(s.Outdated(address, s.options)).To(BeFalse())
	s.release(address)
	s.Expect(provider.KindOf(s.Release(s.ctx, address))).To(BeElementOf(provider.NotFound, provider.Denied))
}

func showing(change provider.TagChange) func(provider.Address) bool {
	return func(a provider.Address) bool { return maps.Equal(a.Tags, change.Apply(a.Tags)) }
}

func (s *subject) tags() {
	address := s.allocate()
	// More than fit in one of Tencent's calls.
	set := provider.TagChange{Set: map[string]string{"text": "a=b, c: [d] 日本"}}
	if s.Capabilities().TagsAreLabels {
		// Only the operator's own tags can hold any text there.
		set.Set = map[string]string{"text": "日本", v1alpha1.TagName: strings.Repeat(set.Set["text"], 8)}
	}
	for _, key := range strings.Fields("a b c d e f g h i j k") {
		set.Set[key] = "1"
	}
	s.retry(func() error { return s.Tag(s.ctx, address, set) })
	address = s.await(address.ID, showing(set))

	edit := provider.TagChange{Set: map[string]string{"a": "2"}, Remove: []string{"b", "text"}}
	s.retry(func() error { return s.Tag(s.ctx, address, edit) })
	s.Expect(s.await(address.ID, showing(edit)).Tags).To(Equal(edit.Apply(address.Tags)))
	s.Expect(s.Tag(s.ctx, address, provider.TagChange{})).To(Succeed())
	s.Expect(s.ours()).To(HaveLen(1))
}

func (s *subject) noStealing() {
	free := s.allocate()
	s.associate(free, s.instances[0])
	_, err := s.Associate(s.ctx, s.binding(free, s.instances[1]))
	s.Expect(provider.KindOf(s.outcome(free.ID, err))).To(Equal(provider.Busy))
	s.await(free.ID, func(a provider.Address) bool { return a.Association.InstanceID == s.instances[0] })
}

func (s *subject) move() {
	if !s.Capabilities().MovesInOneCall {
		s.skip("the cloud cannot move an address in one call")
	}
	address := s.associate(s.allocate(), s.instances[0])
	var moved provider.Address
	s.retry(func() (err error) {
		moved, err = s.Associate(s.ctx, s.moving(address, s.instances[1]))
		return err
	})
	s.Expect(moved.Association.InstanceID).To(Equal(s.instances[1]))
	s.await(address.ID, func(a provider.Address) bool { return a.Association == moved.Association })
	s.eventually(func(g Gomega) { g.Expect(s.instance(s.instances[0]).AddressIDs).To(BeEmpty()) })
}

func (s *subject) identity() {
	identity, err := s.Identity(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(identity.Account).To(MatchRegexp(`^([0-9]+|[a-z][-a-z0-9.:]+)$`))
	s.Expect(s.Check(s.ctx, provider.CheckRequest{ClusterID: "conformance"})).To(ContainElement(
		provider.Finding{Subject: "account", Verdict: provider.Passed, Detail: identity.Account}))
}

func (s *subject) unknownIDs() {
	gone, kept := s.allocate(), s.allocate()
	s.release(gone)
	s.Expect(s.Get(s.ctx, []string{gone.ID, "not an id", "*", kept.ID})).To(ConsistOf(HaveField("ID", kept.ID)))
	s.Expect(s.Get(s.ctx, []string{"*"})).To(BeEmpty())
}

func (s *subject) check() {
	address := s.associate(s.allocate(), s.instances[0])
	s.Expect(s.Check(s.ctx, provider.CheckRequest{ClusterID: "conformance"})).To(And(
		Not(BeEmpty()), Not(ContainElement(HaveField("Verdict", provider.Failed)))))
	s.Expect(s.ours()).To(ConsistOf(address))
	for _, operation := range provider.Operations() {
		s.Expect(s.Capabilities().Limits[operation].PerSecond).To(BeNumerically(">", 0), string(operation))
	}
}
