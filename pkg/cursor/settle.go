package cursor

import (
	"slices"

	"github.com/millrace/millrace/pkg/record"
)

// Receipt is a consumer's claim on one message.
type Receipt struct {
	Lane       record.Lane
	Offset     int64
	Generation uint32
	Stamp      uint64
}

// Standing is what a receipt is worth.
type Standing uint8

const (
	// Current means that nobody has been given the message since.
	Current Standing = iota
	// Stale means that someone has, or that the source was sought.
	Stale
	// Absent means that the message is finished, or else parked.
	Absent
)

// Standing judges a receipt.
func (c *Cursor) Standing(r Receipt) Standing {
	switch span := c.SpanAt(r.Lane, r.Offset); {
	case r.Generation != c.Generation:
		return Stale
	case span == nil || span.State == Done:
		return Absent
	case span.Stamp != r.Stamp:
		return Stale
	default:
		return Current
	}
}

// byLane calls do with the offsets, in each lane, of the receipts that are current.
func (c *Cursor) byLane(receipts []Receipt, do func(*lane, []int64) error) error {
	for _, l := range c.lanes {
		var offsets []int64
		for _, r := range receipts {
			if r.Lane == l.id && c.Standing(r) == Current {
				offsets = append(offsets, r.Offset)
			}
		}
		if len(offsets) > 0 {
			if err := do(l, offsets); err != nil {
				return err
			}
		}
	}
	return nil
}

// Ack finishes the messages of the current receipts.
func (e *Editor) Ack(receipts []Receipt) {
	_ = e.byLane(receipts, func(l *lane, offsets []int64) error {
		e.rewrite(l, offsets, finish)
		return nil
	})
}

// Failure is a nack's request.
type Failure struct {
	// Delay, if not negative, replaces the backoff.
	Delay int64
	Error string
	Hold  bool
	// Together tells that the lease failed as a whole, like one that lapses.
	Together bool
	// FirstOfKey takes the messages after the first of their key as merely released with it.
	FirstOfKey bool
}

// Nack gives back the messages of the current receipts, and with them the later
// ones of their keys. Repeating it changes nothing.
func (e *Editor) Nack(receipts []Receipt, failure Failure) error {
	return e.byLane(receipts, func(l *lane, offsets []int64) error {
		slices.Sort(offsets)
		earliest, failed := map[holding]int64{}, offsets[:0]
		for _, offset := range offsets {
			span := l.spanAt(offset)
			key, err := e.keyAt(l.id, span, offset)
			if err != nil {
				return err
			}
			_, follows := earliest[holding{key, span.Stamp}]
			if key != 0 && !follows {
				earliest[holding{key, span.Stamp}] = offset
			}
			if !follows || !failure.FirstOfKey {
				failed = append(failed, offset)
			}
		}
		e.rewrite(l, failed, func(s *Span) { e.fail(&s.Status, failure) })
		return e.releaseFollowers(l, receipts, earliest)
	})
}

// holding is a key within one lease.
type holding struct{ key, stamp uint64 }

// releaseFollowers releases the leased messages after the earliest failure of each holding.
func (e *Editor) releaseFollowers(l *lane, receipts []Receipt, earliest map[holding]int64) error {
	var followers []int64
	for i := 0; i < len(l.spans) && len(earliest) > 0; i++ {
		span := &l.spans[i]
		if span.State != Leased || !hasStamp(receipts, span.Stamp) {
			continue
		}
		_, err := e.each(l.id, span, 0, func(m message) (bool, error) {
			if first, failed := earliest[holding{e.Rules.orderKey(m.key), span.Stamp}]; failed && first < m.Offset {
				followers = append(followers, m.Offset)
			}
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	e.rewrite(l, followers, release)
	return nil
}

func hasStamp(receipts []Receipt, stamp uint64) bool {
	for _, r := range receipts {
		if r.Stamp == stamp {
			return true
		}
	}
	return false
}

// release ends a lease as if it had not been given.
func release(s *Span) {
	s.State, s.Until, s.Attempts, s.Alone, s.Released = Ready, 0, s.Attempts-1, false, true
}

// Release gives back the messages of the current receipts, unless they have been already.
func (e *Editor) Release(receipts []Receipt) {
	_ = e.byLane(receipts, func(l *lane, offsets []int64) error {
		e.rewrite(l, offsets, func(s *Span) {
			if !s.Released && (s.State == Leased || s.State == Ready) {
				release(s)
			}
		})
		return nil
	})
}

func (e *Editor) fail(s *Status, failure Failure) {
	if s.Released && !failure.Hold {
		return
	}
	if s.Released = true; failure.Error != "" {
		s.Error = failure.Error
	}
	switch {
	case failure.Hold:
		s.State, s.Until = Held, 0
	case s.State == Held || s.State == Doomed:
	case e.Rules.exhausted(s.Attempts) && (s.Alone || !failure.Together):
		e.exhaust(s)
	case failure.Delay >= 0:
		s.State, s.Until = Backoff, e.Now+failure.Delay
	default:
		s.State, s.Until = Backoff, e.Now+e.Rules.backoff(s.Attempts)
	}
	e.age(s)
}

// backoff doubles with each attempt after the first.
func (r *Rules) backoff(attempts int) int64 {
	pause := r.Backoff
	for ; attempts > 1 && 0 < pause && pause < r.MaxBackoff; attempts-- {
		pause *= 2
	}
	return min(pause, r.MaxBackoff)
}

// Extend makes the leases of receipts end at until, and reports for each whether
// it did. A lease that has lapsed is renewed if its key has not moved on.
func (e *Editor) Extend(receipts []Receipt, until int64) ([]bool, error) {
	extended := make([]bool, len(receipts))
	for _, l := range e.lanes {
		var offsets []int64
		others := locks{editor: e, lane: l}
		for i, r := range receipts {
			if r.Lane != l.id || e.Standing(r) != Current {
				continue
			}
			span := l.spanAt(r.Offset)
			if extended[i] = span.State == Leased; span.State == Ready && !span.Released {
				if others.own != r.Stamp {
					others.own, others.after = r.Stamp, nil
				}
				key, err := e.keyAt(l.id, span, r.Offset)
				if err != nil {
					return nil, err
				}
				blocked, err := others.blocked(message{Mark: Mark{Offset: r.Offset}, key: key})
				if err != nil {
					return nil, err
				}
				extended[i] = !blocked
			}
			if extended[i] {
				offsets = append(offsets, r.Offset)
			}
		}
		e.rewrite(l, offsets, func(s *Span) { s.State, s.Until = Leased, until })
	}
	return extended, nil
}
