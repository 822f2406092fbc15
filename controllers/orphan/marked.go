package orphan

import (
	"time"

	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/provider"
)

// resyncsPerRetry spaces the tries of a marked address whose release the cloud refuses.
const resyncsPerRetry = 4

// splitMarked separates the addresses that wait for their release from the others that have no object.
func splitMarked(addresses []provider.Address) (marked, others []provider.Address) {
	for _, address := range addresses {
		// With no time to wait for, it would be billed for ever. As an orphan it is at least reported.
		readable := !ownership.MarkOf(address.Tags).Due.IsZero()
		if readable && ownership.AwaitsRelease(address.Tags) {
			marked = append(marked, address)
		} else {
			others = append(others, address)
		}
	}
	return marked, others
}

// judgeMarked lists marked addresses for the report, and returns those to release, whatever the orphan policy is.
func (s *Sweeper) judgeMarked(marked []provider.Address, now time.Time) (
	entries []report.Entry, due []provider.Address,
) {
	for _, address := range marked {
		mark := ownership.MarkOf(address.Tags)
		entries = append(entries, report.Entry{
			ID: address.ID, IP: address.IP, Name: ownership.Of(address.Tags).Name, Bound: address.Bound(),
			ReleaseAt: mark.Due.Format(time.RFC3339),
		})
		inBackoff := now.Before(s.refusedAt[address.ID].Add(resyncsPerRetry * s.Timing.Resync))
		if mark.IsDue(now) && !address.Bound() && !address.Busy && !inBackoff {
			due = append(due, address)
		}
	}
	return entries, due
}

// forgetRefusals keeps only those of addresses that are still marked.
func (s *Sweeper) forgetRefusals(marked []provider.Address) {
	kept := map[string]time.Time{}
	for _, address := range marked {
		if at, refused := s.refusedAt[address.ID]; refused {
			kept[address.ID] = at
		}
	}
	s.refusedAt = kept
}
