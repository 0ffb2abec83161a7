package delivery

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/flow"
	"github.com/millrace/millrace/pkg/wire"
)

const (
	// A target that is down is tried again after the source's backoff, within these bounds.
	minPause = 100 * time.Millisecond
	maxPause = 30 * time.Second
	// checkInterval is how often a runner that is pausing looks for changed settings.
	checkInterval = time.Second
	// settleTime is kept free after a call, to record its outcome.
	settleTime = 5 * time.Second
)

// session is one run of a job: what its workers share.
type session struct {
	*Deliverer
	run *broker.Run
	// calls is the context of calls to the target. Waits also ends, by stop, with the run.
	calls, waits context.Context
	stop         context.CancelFunc
	until        time.Time
	turns        *flow.Locks
	// replies is closed once a request has crossed the link.
	replies     chan struct{}
	repliesOnce sync.Once

	mu sync.Mutex
	// active is when the run last had, or next expects, something to do.
	active time.Time
	// sending counts the calls in flight.
	sending int
	// pace is when the rate limit next allows a call.
	pace time.Time
}

// nextWait says how long a worker may now wait for messages, and holds the job for
// that and one call. It returns false once the run is over.
func (s *session) nextWait() (time.Duration, bool, error) {
	wait := s.untilIdle()
	if wait <= 0 && s.waits.Err() == nil && !s.run.Pull {
		_, next, err := s.run.Peek(s.waits, 0)
		if err != nil {
			return 0, false, err
		}
		s.expect(next)
		wait = s.untilIdle()
	}
	timeout := s.run.Target.Timeout.Duration()
	if wait = min(wait, wire.MaxWait.Duration()); !s.until.IsZero() {
		wait = min(wait, s.until.Sub(s.World.Now())-timeout-settleTime)
	}
	if wait <= 0 || s.waits.Err() != nil {
		return 0, false, nil
	}
	err := s.run.Hold(s.waits, wait+timeout)
	return wait, err == nil, err
}

func (s *session) untilIdle() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sending > 0 {
		return s.Linger
	}
	return s.active.Add(s.Linger).Sub(s.World.Now())
}

// expect keeps the run going until a time, if that is soon.
func (s *session) expect(at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.After(s.active) && at.Sub(s.World.Now()) <= broker.Patience {
		s.active = at
	}
}

// send makes a call. The run is not idle while it
// lasts, nor just after if the target took it.
func (s *session) send(call func() (taken bool)) {
	s.mu.Lock()
	s.sending++
	s.mu.Unlock()
	if call() {
		s.expect(s.World.Now())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sending--
}

// ready waits, for at most limit, for a time and for the rate limit. It reports
// whether both had come already.
func (s *session) ready(at time.Time, limit time.Duration) bool {
	s.mu.Lock()
	if s.pace.After(at) {
		at = s.pace
	}
	s.mu.Unlock()
	pause := at.Sub(s.World.Now())
	if pause > 0 {
		s.expect(at)
		s.World.Wait(s.waits, nil, min(pause, limit))
	}
	return pause <= 0
}

// batchLimit keeps one batch within a second's worth of the rate limit.
func (s *session) batchLimit() int {
	if rate := s.run.Target.Rate; rate > 0 {
		return int(min(max(math.Floor(rate), 1), float64(s.run.Target.Max)))
	}
	return s.run.Target.Max
}

// spend counts messages against the rate limit.
func (s *session) spend(messages int) {
	if rate := s.run.Target.Rate; rate > 0 && messages > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pace = s.World.Now().Add(wire.Seconds(float64(messages) / rate).Duration())
	}
}

// down is the health of a target that has just turned out to be down, perhaps again.
func (s *session) down(before broker.Health, cause error) broker.Health {
	now := s.World.Now()
	if now.UnixMilli() < before.NotBefore {
		// Calls that were in flight together count as one try.
		return before
	}
	settings := &s.run.Settings
	pause := min(max(settings.Backoff.Duration(), minPause), maxPause) << min(before.Failures, 16)
	pause = min(pause, max(settings.MaxBackoff.Duration(), settings.Backoff.Duration(), minPause), maxPause)
	if before.Failures == 0 {
		s.Logger.WarnContext(s.calls, "a target is down", "source", s.run.Address.String(), "error", cause)
	}
	return broker.Health{Error: cause.Error(), Failures: before.Failures + 1, NotBefore: now.Add(pause).UnixMilli()}
}

// paced reports whether the rate limit calls for a pause.
func (s *session) paced() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pace.After(s.World.Now())
}

// watch ends the run when its settings change, for a job whose waits are on another broker.
func (s *session) watch() error {
	for {
		s.World.Wait(s.waits, nil, checkInterval)
		if err := s.run.Check(s.waits); err != nil || s.waits.Err() != nil {
			return err
		}
	}
}
