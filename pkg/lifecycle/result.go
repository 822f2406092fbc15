package lifecycle

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
)

// result is what one phase found. The zero value has nothing to say, and lets the next phase run.
type result struct {
	// status, if set, replaces the object's. Its state and conditions are left to the report.
	status   *v1alpha1.ExternalIPStatus
	metadata metadataEdit
	// step is the action that the phase wants, if any. The first phase to want one gets it.
	step Step
	// problem says why the condition that it is about is not true yet.
	problem problems.Problem
	about   concern
	// blocked means that the problem will not pass by itself soon. It counts for the address and its binding.
	blocked bool
	// state is for display. The last phase to name one has its way.
	state        v1alpha1.State
	recheck      time.Time
	wantsListing bool
	ending       ending
	// leaderAvoids is for Step.LeaderAvoids.
	leaderAvoids []string
}

// concern is the condition that a problem makes false. Any problem makes Ready false.
type concern int

const (
	aboutAddress concern = iota // Reserved
	aboutBinding                // Associated
	aboutSpec                   // Ready alone
	aboutHolder                 // HolderDown
	concerns
)

// ending says whether later phases run, and what is reported if they do not.
type ending int

const (
	notEnded ending = iota
	// endAndReport writes the conditions from the problems so far.
	endAndReport
	// endSilently leaves the conditions as they are, since there is nothing new to say yet.
	endSilently
	// endUnlisted writes Ready alone, since nothing is known of the address.
	endUnlisted
	// endPaused writes Paused alone.
	endPaused
)

func (r result) with(status v1alpha1.ExternalIPStatus) result {
	r.status = &status
	return r
}

func (r result) showing(state v1alpha1.State) result {
	r.state = state
	return r
}

func (r result) concerning(about concern) result {
	r.about = about
	return r
}

// last makes this the last phase to run.
func (r result) last() result {
	r.ending = cmp.Or(r.ending, endAndReport)
	return r
}

// metadataEdit changes the finalizer, and the annotations that record the address and make requests.
type metadataEdit struct {
	addFinalizer, removeFinalizer bool
	recordID                      string
	dropRecord                    bool
	moveTo                        string
	// answered is an annotation that asks for something, and goes once the status has the answer.
	answered string
}

func (e metadataEdit) applyTo(ip *v1alpha1.ExternalIP) {
	if e.addFinalizer {
		ip.Finalizers = append(ip.Finalizers, v1alpha1.Finalizer)
	}
	if e.removeFinalizer {
		ip.Finalizers = slices.DeleteFunc(ip.Finalizers, func(name string) bool { return name == v1alpha1.Finalizer })
	}
	if e.recordID != "" {
		metav1.SetMetaDataAnnotation(&ip.ObjectMeta, v1alpha1.AnnotationAddressID, e.recordID)
	}
	if e.dropRecord {
		delete(ip.Annotations, v1alpha1.AnnotationAddressID)
	}
	if e.moveTo != "" {
		metav1.SetMetaDataAnnotation(&ip.ObjectMeta, v1alpha1.AnnotationMoveTo, e.moveTo)
	}
	delete(ip.Annotations, e.answered)
}

// decision adds up the results of the phases.
type decision struct {
	object       *v1alpha1.ExternalIP
	step         Step
	problems     [concerns]problems.Problem
	blocked      bool
	state        v1alpha1.State
	recheck      time.Time
	wantsListing bool
	ending       ending
	leaderAvoids []string
}

func newDecision(ip *v1alpha1.ExternalIP) *decision {
	return &decision{object: ip.DeepCopy(), state: ip.Status.State}
}

func (d *decision) add(r result) {
	if r.status != nil {
		d.object.Status = *r.status
	}
	r.metadata.applyTo(d.object)
	// Save goes before any other step, since it changes the records that those rest on.
	if d.step.Action == Wait || r.step.Action == Save {
		d.step = r.step
	}
	d.problems[r.about] = cmp.Or(d.problems[r.about], r.problem)
	d.blocked = d.blocked || r.blocked && r.about != aboutSpec
	d.state = cmp.Or(r.state, d.state)
	d.recheck = timing.Earliest(d.recheck, r.recheck)
	d.wantsListing = d.wantsListing || r.wantsListing
	d.ending = r.ending
	d.leaderAvoids = append(d.leaderAvoids, r.leaderAvoids...)
}
