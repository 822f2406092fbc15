package lifecycle

import (
	"cmp"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/problems"
)

// awaitMissing follows a recorded address that is not in the cloud until it returns or counts as lost, and one that
// is being released until it has gone.
func awaitMissing(s situation) result {
	switch s.addressState {
	case addressMissing:
		r := confirmAbsence(s)
		if s.deleting && records.ReleaseRequested(&s.Object.Status) {
			r.problem, r.state = releasing, v1alpha1.StateReleasing
		}
		return r.last()
	case addressLost:
		r := reportLost(s)
		if s.deleting {
			r.step = Step{Action: Save} // The next decision lets the object go.
		}
		return r.last()
	case addressReleasing:
		s.status.ReleaseRequested = true
		r := s.poll(s.Address, s.Address.WrittenAt, releasing)
		return r.concerning(aboutBinding).showing(v1alpha1.StateReleasing).with(s.status).last()
	case addressReleased:
		return result{problem: beingDeleted}
	default:
		return result{}
	}
}

func confirmAbsence(s situation) result {
	if s.Address.AbsentAt.IsZero() && s.status.MissingSince == nil {
		// A listing alone proves nothing.
		r := s.try(Step{Action: Read, Address: s.Address}, problems.Problem{})
		if r.problem.Reason == "" {
			r.ending = endSilently
		}
		return r
	}
	if s.Address.Listed && s.status.MissingSince == nil {
		// Nor does a read by id alone: only a listing tells whether the credentials now lead to another account.
		return result{wantsListing: true, recheck: s.Now.Add(s.Timing.Fresh), ending: endSilently}
	}
	status := unpublishLocation(s.status)
	status.AddressID, status.MissingSince = s.Address.ID, cmp.Or(status.MissingSince, stamp(s.Now))
	cause := "the cloud does not show " + s.Address.ID + ", which counts as lost after " + s.Timing.Lost.String()
	remedy := "look in the cloud's audit log for who released it"
	if ip := status.PublicIPAddress; s.RecoveryField != "" && ip != "" {
		remedy = "if it was released, get the IP back before another account allocates it: create an ExternalIP with " +
			s.RecoveryField + ": " + ip
	}
	problem := problems.Because(v1alpha1.ReasonAddressMissing, cause).WithRemedy(remedy)
	return s.poll(s.Address, status.MissingSince.Time, problem).showing(v1alpha1.StatePending).with(status)
}

func reportLost(s situation) result {
	status := s.status
	if !records.Lost(&status) {
		status = unpublishLocation(status)
		status.AddressID = s.Address.ID
	}
	status.LostAt = cmp.Or(status.LostAt, stamp(s.Now))
	status.Binding, status.Move = nil, nil
	cause := cmp.Or(status.PublicIPAddress, s.Address.ID) + " no longer exists and is not replaced"
	problem := problems.Because(v1alpha1.ReasonLost, cause).WithRemedy(lostRemedy(s, status.PublicIPAddress))
	return result{problem: problem, state: v1alpha1.StateLost}.with(status)
}

// lostRemedy says how to get a lost IP back where the cloud allows that, and how to go on without it.
func lostRemedy(s situation, ip string) string {
	const (
		removeRecord = "remove the annotation " + v1alpha1.AnnotationAddressID
		acceptOther  = "to accept another address, " + removeRecord
		recoverable  = "the cloud can give it back until another account allocates it: "
	)
	switch {
	case s.Object.RequestedIP() != "":
		return recoverable + "to ask for it again, " + removeRecord
	case s.RecoveryField == "" || ip == "":
		return acceptOther
	case s.Object.Pool() != "":
		return recoverable + "create an ExternalIP with " + s.RecoveryField + ": " + ip + "; " + acceptOther
	}
	return recoverable + "delete this ExternalIP and create it again with " + s.RecoveryField + ": " + ip +
		" and no spec.existing; or, " + acceptOther
}

// absentFor reports whether reads by id have missed the address for longer than period.
func absentFor(in Input, period time.Duration) bool {
	since := in.Object.Status.MissingSince
	return since != nil && in.Address.AbsentAt.After(since.Add(period))
}
