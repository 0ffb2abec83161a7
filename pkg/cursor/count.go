package cursor

import (
	"iter"

	"github.com/millrace/millrace/pkg/record"
)

// Counts are a cursor's unfinished messages, apart from those beyond the frontiers.
type Counts struct{ Total, Leased, Delayed, Held, Doomed int64 }

// Counts counts them.
func (c *Cursor) Counts() Counts {
	counts := Counts{Total: c.Parked.Total(), Delayed: c.Parked.Backoff + c.Parked.Scheduled, Held: c.Parked.Held}
	for _, span := range c.Spans() {
		switch span.State {
		case Done:
			continue
		case Leased:
			counts.Leased += span.Count
		case Backoff:
			counts.Delayed += span.Count
		case Held:
			counts.Held += span.Count
		case Doomed:
			counts.Doomed += span.Count
		default:
		}
		counts.Total += span.Count
	}
	for p := range c.table.points() {
		if p.backlog.open {
			counts.Total += p.backlog.count
		}
	}
	return counts
}

// Unscanned counts a lane's offsets from the frontier up to end that are not taken.
// That includes any gaps there.
func (c *Cursor) Unscanned(id record.Lane, end int64) int64 {
	next := c.Frontier(id).Offset
	return max(end-next-c.table.takenFrom(id, next), 0)
}

// Floor is the lowest offset of a lane that the cursor may still read from the log.
func (c *Cursor) Floor(id record.Lane) int64 {
	l := c.lane(id)
	floor := c.scanStart(l).Offset
	for i := range l.spans {
		if !l.spans[i].Aside {
			return min(floor, l.spans[i].First)
		}
	}
	return floor
}

// NextChange is the next time at which the cursor changes by itself, or zero.
// A recall that is overdue waits for a consumer to make room, not for a time.
func (e *Editor) NextChange() int64 {
	next := e.NextPromotion
	if e.NextRecall > e.Now {
		next = record.Earliest(next, e.NextRecall)
	}
	for _, span := range e.Spans() {
		if span.Until != Forever {
			next = record.Earliest(next, span.Until)
		}
	}
	return next
}

// Any reports whether any span is in the given state.
func (c *Cursor) Any(state State) bool {
	for _, span := range c.Spans() {
		if span.State == state {
			return true
		}
	}
	return false
}

// Reach gives, for each lane, the offset after the last that the cursor has seen.
func (c *Cursor) Reach() iter.Seq2[record.Lane, int64] {
	return func(yield func(record.Lane, int64) bool) {
		for _, l := range c.lanes {
			reach := l.next.Offset
			if len(l.spans) > 0 {
				reach = max(reach, l.spans[len(l.spans)-1].End())
			}
			if !yield(l.id, reach) {
				return
			}
		}
	}
}
