package node

import (
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

const (
	testIP       = "203.0.113.7"
	notReady     = v1alpha1.TaintNotReady
	waitingSince = v1alpha1.AnnotationWaitingSince
	served       = v1alpha1.AnnotationServed
	timedOut     = v1alpha1.AnnotationTimedOut
	addressID    = v1alpha1.AnnotationAddressID
	holderName   = v1alpha1.AnnotationName
)

var now = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)

// marks are what the operator writes on a Node. Every annotation that a node starts with is a minute old.
type marks struct {
	label               string
	annotations, taints []string
}

type editCase struct {
	name   string
	before marks
	// By default the node asks the pool p, which exists, and has no address.
	holds bool
	taint v1alpha1.TaintOptions
	given func(*input)

	after             marks
	reason            v1alpha1.Reason
	waited, recheckIn time.Duration
}

func (c editCase) input() *input {
	node := &corev1.Node{}
	if c.before.label != "" {
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.LabelAddress, c.before.label)
	}
	for _, key := range c.before.annotations {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, now.Add(-time.Minute).Format(time.RFC3339))
	}
	for _, key := range c.before.taints {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key})
	}
	in := &input{
		node: node, now: now, taintKeys: []string{notReady, v1alpha1.TaintAutoscalerStartup},
		facts: facts.NodeOf(node, func(*corev1.Node) (string, error) { return "i-1", nil }),
		asks:  "p", pool: &v1alpha1.ExternalIPPool{Spec: v1alpha1.ExternalIPPoolSpec{Taint: c.taint}},
		ownsAddress: true, ownsWait: true,
	}
	if c.holds {
		in.bound = &v1alpha1.ExternalIP{Status: v1alpha1.ExternalIPStatus{PublicIPAddress: testIP, AddressID: "a-1"}}
	}
	if c.given != nil {
		c.given(in)
	}
	return in
}

func runEdit(t *testing.T, cases []editCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			g, got := NewWithT(t), edit(*c.input())
			var taints []string
			for _, taint := range got.node.Spec.Taints {
				taints = append(taints, taint.Key)
			}
			g.Expect(taints).To(Equal(c.after.taints))
			g.Expect(got.node.Labels[v1alpha1.LabelAddress]).To(Equal(c.after.label))
			g.Expect(slices.Collect(maps.Keys(got.node.Annotations))).To(ConsistOf(c.after.annotations))
			g.Expect(got.news.Reason).To(Equal(c.reason))
			g.Expect(got.waited).To(Equal(c.waited))
			var recheckIn time.Duration
			if !got.recheck.IsZero() {
				recheckIn = got.recheck.Sub(now)
			}
			g.Expect(recheckIn).To(Equal(c.recheckIn))
		})
	}
}

func timeout(d time.Duration) v1alpha1.TaintOptions {
	return v1alpha1.TaintOptions{Timeout: &v1alpha1.Duration{Duration: metav1.Duration{Duration: d}}}
}

var (
	waiting = marks{annotations: []string{waitingSince}, taints: []string{notReady}}
	holding = marks{label: testIP, annotations: []string{addressID, holderName, served}}
	gaveUp  = marks{annotations: []string{timedOut}}
)

func namesNoPool(in *input) {
	in.asks, in.pool = "typo", nil
	in.refusal = poolplan.NewDemand(nil).Refusal(map[string]string{v1alpha1.LabelPool: "typo"})
}

func TestANodeThatNamesNoPoolIsToldThatItKeepsItsAddress(t *testing.T) {
	runEdit(t, []editCase{{
		before: holding, holds: true, after: holding, reason: v1alpha1.ReasonPoolNotFound,
		given: func(in *input) {
			namesNoPool(in)
			in.bound.Name, in.bound.Labels = "p-1", map[string]string{v1alpha1.LabelPool: "p"}
		},
	}})
}

func TestANodeWithoutAnAddress(t *testing.T) {
	asksNobody := func(in *input) { in.asks, in.pool = "", nil }
	brought := marks{taints: []string{v1alpha1.TaintAutoscalerStartup}}
	runEdit(t, []editCase{
		{name: "is tainted", after: waiting},
		{name: "gets no second taint", before: brought,
			after: marks{annotations: waiting.annotations, taints: brought.taints}},
		{name: "waits for a missing pool", given: namesNoPool,
			after: waiting, reason: v1alpha1.ReasonPoolNotFound},
		{name: "is tainted and told why if its pool refuses it", after: waiting, reason: v1alpha1.ReasonNodeNotSelected,
			given: func(in *input) { in.refusal = problems.Because(v1alpha1.ReasonNodeNotSelected, "no match") }},
		{name: "waits for the timeout", before: waiting, taint: timeout(5 * time.Minute),
			after: waiting, recheckIn: 4 * time.Minute},
		{name: "times out", before: waiting, taint: timeout(time.Minute), after: gaveUp,
			reason: v1alpha1.ReasonNodeTimedOut},
		{name: "stays timed out", before: gaveUp, after: gaveUp, reason: v1alpha1.ReasonNodeTimedOut},
		{name: "does not time out once it has been served", before: holding, taint: timeout(0),
			after: marks{annotations: []string{served, waitingSince}, taints: waiting.taints}},
		{name: "loses the taint when it stops asking", before: waiting, given: asksNobody},
		{name: "keeps a taint that it brought without asking", before: brought, given: asksNobody, after: brought},
		{name: "loses the taint if it is unsupported", before: waiting,
			given: func(in *input) { in.facts.Unsupported = "Fargate" }, reason: v1alpha1.ReasonNodeUnsupported},
		{name: "is left to another installation", before: holding,
			given: func(in *input) { in.ownsAddress, in.ownsWait = false, false }, after: holding},
	})
}

func TestANodeWithAnAddress(t *testing.T) {
	untilShown := v1alpha1.TaintOptions{WaitForNodeAddress: true}
	held := marks{label: testIP, annotations: holding.annotations, taints: waiting.taints}
	runEdit(t, []editCase{
		{name: "is labelled and loses only our taints", holds: true,
			before: marks{annotations: waiting.annotations, taints: []string{notReady, "other"}},
			after:  marks{label: testIP, annotations: holding.annotations, taints: []string{"other"}},
			reason: v1alpha1.ReasonServed, waited: time.Minute},
		{name: "is left as it is", holds: true, before: holding, after: holding},
		{name: "stays tainted until its status shows the IP", holds: true, taint: untilShown,
			before: held, after: held, reason: v1alpha1.ReasonNodeAddressPending},
		{name: "loses the taint when its status shows the IP", holds: true, taint: untilShown, before: held,
			after: holding,
			given: func(in *input) { in.node.Status.Addresses = []corev1.NodeAddress{{Address: testIP}} }},
		{name: "loses the taint if the address is another installation's", holds: true, before: waiting,
			given: func(in *input) { in.ownsAddress = false },
			after: marks{annotations: []string{served}}, waited: time.Minute},
	})
}

func TestTheTaintTimeout(t *testing.T) {
	untilShown := func(d time.Duration) v1alpha1.TaintOptions {
		options := timeout(d)
		options.WaitForNodeAddress = true
		return options
	}
	counting := marks{label: testIP, annotations: append(holding.annotations, waitingSince), taints: waiting.taints}
	runEdit(t, []editCase{
		{name: "leaves time to serve a node", taint: timeout(0), given: func(in *input) { in.minTimeout = time.Second },
			after: waiting, recheckIn: time.Second},
		{name: "runs on while the status lacks the IP", holds: true, taint: untilShown(5 * time.Minute),
			before: waiting,
			after:  counting, reason: v1alpha1.ReasonNodeAddressPending, waited: time.Minute,
			recheckIn: 4 * time.Minute},
		{name: "then lifts the taint and leaves the address", holds: true, taint: untilShown(time.Minute),
			before: counting, after: holding, reason: v1alpha1.ReasonServed},
	})
}

func TestANodeIsNotChangedOnAGuess(t *testing.T) {
	undecided := func(in *input) { in.asks, in.pool, in.undecided = "", nil, true }
	has := func(existing existingAddress) func(*input) { return func(in *input) { in.existing = existing } }
	runEdit(t, []editCase{
		{name: "an invalid selector lifts no taint", before: waiting, given: undecided, after: waiting},
		{name: "and leaves a served node as it is", holds: true, before: holding, given: undecided, after: holding},
		{name: "no taint before the first listing", given: has(existingUnknown)},
		{name: "no taint while adoption is pending", given: has(existingUntagged)},
		{name: "nor an earlier one", before: waiting, given: has(existingUntagged)},
		{name: "no taint while its member is rebuilt", given: has(existingTagged)},
		{name: "no timeout just after binding", before: waiting, taint: timeout(0), given: has(existingTagged),
			after: waiting},
		{name: "no taint beside another cluster's address", given: has(existingForeign)},
		{name: "which does not stop a timeout", before: waiting, taint: timeout(0), given: has(existingForeign),
			after: gaveUp, reason: v1alpha1.ReasonNodeTimedOut},
	})
}

func TestWhichAddressesAPoolIsAboutToAdopt(t *testing.T) {
	pool := &v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
	pool.Spec.Existing = &v1alpha1.ExistingAddresses{Tags: map[string]string{"use": "edge"}}
	members := map[string]string{v1alpha1.TagCluster: "blue", v1alpha1.TagPool: "p"}
	foreign := map[string]string{v1alpha1.TagCluster: "green", v1alpha1.TagPool: "p"}
	for name, c := range map[string]struct {
		tags     map[string]string
		instance string
		busy     bool
		want     existingAddress
	}{
		"selected":          {tags: pool.Spec.Existing.Tags, instance: "i-1", want: existingUntagged},
		"tagged":            {tags: members, instance: "i-1", want: existingTagged},
		"another cluster's": {tags: foreign, instance: "i-1", want: existingForeign},
		"somebody else's":   {instance: "i-1", want: existingNone},
		"not bound yet":     {tags: members, want: existingNone},
		"on the move":       {tags: members, instance: "i-1", busy: true, want: existingNone},
	} {
		address := provider.Address{ID: "a-1", Tags: c.tags, Busy: c.busy}
		address.Association.InstanceID = c.instance
		if got := classify(address, "i-1", "blue", pool); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
