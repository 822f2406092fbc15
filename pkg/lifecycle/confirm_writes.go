package lifecycle

import "externalip.dev/operator/pkg/problems"

// confirmWrites reads the address by id once other reads have contradicted a write of ours for the whole
// consistency window, or its node suggests that it has gone. Later phases go on meanwhile, on what is believed.
func confirmWrites(s situation) result {
	due := s.Address.ConfirmAt
	switch {
	case s.Address.Exists && s.Address.PolledAt.Before(s.DoubtedAt):
		due = s.DoubtedAt
	case s.Address.Unfinished && !s.Address.Busy:
		due = s.Address.WrittenAt // No other phase follows this operation.
	case due.IsZero():
		return result{}
	case s.Now.Before(due):
		return result{recheck: due}
	}
	r := s.poll(s.Address, due, problems.Problem{})
	return result{step: r.step, recheck: r.recheck}
}
