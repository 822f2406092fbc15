package lifecycle

import (
	"fmt"
	"maps"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

var marking = problems.Because(v1alpha1.ReasonDeleting, "marking the address for a later release")

// releaseAfter is how long the release of the object's address waits.
func (s situation) releaseAfter() time.Duration {
	return s.Object.ReleaseAfter(&s.Pool, s.ReleaseAfter)
}

// markedForThisDeletion reports whether the address awaits a release that leaves this deletion its whole delay. A
// mark from an earlier deletion does not.
func (s situation) markedForThisDeletion() bool {
	earliest := s.Object.DeletionTimestamp.Add(s.releaseAfter())
	return ownership.AwaitsRelease(s.Address.Tags) && !ownership.MarkOf(s.Address.Tags).Due.Before(earliest)
}

// markForRelease takes the place of a release that is to wait. The object stays until the mark is written, because
// without one the address would be an orphan, which may be released sooner.
func markForRelease(s situation) result {
	if s.markedForThisDeletion() {
		return result{}
	}
	step := Step{Action: Tag, Address: s.Address, Tags: ownershipChange(s), Priority: inventory.Bulk}
	failed := s.Backoffs[step.key()]
	if wantedBack(s.Object) && (failed.Lasting() || len(s.BoundByOtherCluster) > 0) {
		return result{} // It keeps its tags, from which its pool makes a new member.
	}
	if len(s.BoundByOtherCluster) > 0 {
		return blockedBySharedID(s)
	}
	if s.Published.Endpoint != "" && !wantedBack(s.Object) {
		return awaitWithdrawal(s) // The later release has no object that could wait for this.
	}

	// The API server's clock may be ahead of ours.
	mark := ownership.NewMark(timing.Latest(s.Now, s.Object.DeletionTimestamp.Time), s.releaseAfter())
	// Each instance is a new tag value, so it is written only where it has a use, and not past a limit on tags.
	servesNodes := s.Object.Pool() != "" && s.Object.Spec.ClaimRef == nil
	if servesNodes && failed.kind() != provider.Quota {
		mark.LastInstance = s.status.LastInstanceID
	}
	maps.Copy(step.Tags.Set, mark.Tags())

	r := s.try(step, marking)
	if r.blocked {
		r.problem = cannotMark(s, r.problem, failed.kind())
	}
	return r.concerning(aboutBinding).last()
}

func cannotMark(s situation, refusal problems.Problem, kind provider.Kind) problems.Problem {
	where, remedy := "this ExternalIP", refusal.Remedy()
	if s.Pool.Template.Spec.ReleaseAfter != nil {
		where = "the template of pool " + s.Object.Pool()
	}
	switch kind {
	case provider.Denied:
		remedy = fmt.Sprintf("let the operator's policy write the tags %s, %s and %s",
			v1alpha1.TagReleaseDate, v1alpha1.TagReleaseTime, v1alpha1.TagLastInstance)
	case provider.Quota:
		remedy = "remove two of the address's other tags, or delete the account's unused values of the tags " +
			v1alpha1.TagReleaseDate + " and " + v1alpha1.TagReleaseTime
	default:
	}
	cause := fmt.Sprintf("%s is kept, because it cannot be marked for release in %s: %s",
		s.Address.IP, s.releaseAfter(), refusal.Cause())
	return refusal.WithCause(cause).
		WithRemedy(fmt.Sprintf("%s; or set releaseAfter: 0s in %s to release it now", remedy, where))
}

// releaseScheduled is the news of an object that goes and leaves its address marked.
func releaseScheduled(s situation) problems.Problem {
	due := ownership.MarkOf(s.Address.Tags).Due.Format(time.RFC3339)
	remedy := "to get it back before then, apply ExternalIP " + s.Object.Name + " again"
	if pool := s.Object.Pool(); pool != "" {
		remedy = "before then, pool " + pool + " takes it back if it needs an address, also if it is applied again"
	}
	cause := fmt.Sprintf("%s is kept, and billed, until its release at %s", s.Address.IP, due)
	return problems.Because(v1alpha1.ReasonReleaseScheduled, cause).WithRemedy(remedy)
}
