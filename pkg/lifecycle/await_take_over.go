package lifecycle

import (
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// awaitTakeOver keeps an address that was retagged from another cluster where it is until that cluster has had time
// to notice. It also uses up existing.takeOverFrom, so that two clusters that name each other do not fight.
func awaitTakeOver(s situation) result {
	from := takeOverFrom(s.Object)
	record := currentTakeOver(s.Object).DeepCopy()
	s.status.TakeOver = record
	switch {
	case from == "":
		return result{}.with(s.status)
	case record == nil && s.Address.CheckedAt.Before(s.EditSeenAt):
		return checkOwnerAgain(s).with(s.status)
	case record == nil:
		s.status.TakeOver = &v1alpha1.TakeOver{From: from, Spent: true} // It was ours when the field was set.
		return result{}.with(s.status)
	}

	record.Spent = true
	if record.Since == nil {
		if record.InstanceID != s.Address.Association.InstanceID && !s.Address.Busy {
			record.InstanceID = ""
		}
		return result{}.with(s.status)
	}
	due := record.Since.Add(s.Timing.Resync)
	if s.Address.CheckedAt.After(due) {
		record.Since = nil
		return result{}.with(s.status)
	}

	cause := fmt.Sprintf("waiting one resync period, so that cluster %s sees the new tags", from)
	r := result{problem: problems.Because(v1alpha1.ReasonTakingOver, cause).WithRemedy(noActionNeeded), recheck: due}
	if !s.Now.Before(due) {
		r = s.poll(s.Address, due, r.problem)
	}
	return r.concerning(aboutBinding).with(s.status).last()
}

// checkOwnerAgain reads an address that looks ours, since our view may be older than the edit that set takeOverFrom.
func checkOwnerAgain(s situation) result {
	checking := problems.Because(v1alpha1.ReasonTakingOver, "checking which cluster has the address")
	r := s.poll(s.Address, s.Now, checking)
	if s.bindingState == bindingInPlace {
		r.problem = problems.Problem{} // It stays Ready meanwhile.
	}
	return r.concerning(aboutSpec)
}

func takeOverFrom(ip *v1alpha1.ExternalIP) v1alpha1.ClusterID {
	if ip.Spec.Existing == nil {
		return ""
	}
	return ip.Spec.Existing.TakeOverFrom
}

// currentTakeOver returns the record that is about the spec's takeOverFrom, or nil.
func currentTakeOver(ip *v1alpha1.ExternalIP) *v1alpha1.TakeOver {
	if record := ip.Status.TakeOver; record != nil && record.From == takeOverFrom(ip) {
		return record
	}
	return nil
}
