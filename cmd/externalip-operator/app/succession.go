package app

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
)

// probeInterval is how often a standby probes while the leader reports a problem. Otherwise it never does.
const probeInterval = 10 * time.Second

// ErrSteppedDown ends a manager that has given the Lease up for a healthier replica. It is no failure.
var ErrSteppedDown = errors.New("stepped down for a healthier replica")

// healthCheck is something that a leader needs, and that one replica may have while another lacks it.
type healthCheck interface {
	// problem is how the Lease names a failure of this check.
	problem() string
	// failing reports whether the leader's own work has shown a failure for long enough.
	failing() bool
	// probe tries it now. A success ends failing.
	probe(ctx context.Context) error
	// standbyProbe returns what a standby must pass to succeed a leader with a problem, or nil for another's problem.
	standbyProbe(problem string) func(context.Context) error
}

// succession replaces a leader that cannot work, but only with a standby that can:
//
//  1. The leader names its problem on the Lease.
//  2. A standby that does not have that problem names itself the successor.
//  3. The leader probes once more, since the problem may have been everybody's and be over. If that fails, it stops.
//  4. The other replicas leave the released Lease to the successor for a moment.
type succession struct {
	lease    *lease
	checks   []healthCheck
	logger   logr.Logger
	probedAt time.Time
}

// NeedLeaderElection is false, since a standby has a part too.
func (*succession) NeedLeaderElection() bool { return false }

// Start runs until ctx ends or this replica steps down.
func (s *succession) Start(ctx context.Context) error {
	defer s.lease.stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retryPeriod):
		}
		if leaderOf(s.lease.seen.Load()) != s.lease.identity {
			s.actAsStandby(ctx)
		} else if err := s.actAsLeader(ctx); err != nil {
			return err
		}
	}
}

func (s *succession) actAsLeader(ctx context.Context) error {
	check := s.firstFailing()
	if check == nil {
		s.lease.problem.Store(nil)
		return nil
	}
	s.lease.problem.Store(new(check.problem()))
	annotations := s.lease.seen.Load().Annotations
	successor := annotations[annotationSuccessor]
	if successor == "" || annotations[annotationLeaderProblem] != check.problem() {
		return nil
	}
	err := check.probe(ctx)
	if err != nil && ctx.Err() == nil {
		s.logger.Error(err, "Stepping down", "problem", check.problem(), "successor", successor)
		return ErrSteppedDown
	}
	return nil
}

func (s *succession) firstFailing() healthCheck {
	for _, check := range s.checks {
		if check.failing() {
			return check
		}
	}
	return nil
}

func (s *succession) actAsStandby(ctx context.Context) {
	annotations := s.lease.seen.Load().Annotations
	if annotations[annotationSuccessor] != "" || time.Since(s.probedAt) < probeInterval {
		return
	}
	for _, check := range s.checks {
		problem := annotations[annotationLeaderProblem]
		probe := check.standbyProbe(problem)
		if probe == nil {
			continue
		}
		s.probedAt = time.Now()
		if err := probe(ctx); err != nil {
			s.logger.Error(err, "The leader has a problem, and so has this replica", "problem", problem)
			return
		}
		if err := s.lease.offerToSucceed(ctx, problem); err != nil {
			s.logger.Error(err, "Cannot offer to succeed the leader")
		}
	}
}
