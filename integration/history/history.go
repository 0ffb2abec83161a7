// Package history checks what clients asked and were told against the broker's
// guarantees. It knows the API's types and nothing of the engine.
//
// A call takes effect at some unknown moment within its span, and one that
// failed with a 5xx may have had any effect or none. So each rule objects only
// to what no such choice can explain.
//
// The checker needs three things of a workload: every message has a body of its
// own, which only a repeat under the same idempotency key sends again; a name
// keeps its settings, except paused and SometimesStrict; and a dead-letter queue
// has none of its own.
package history

import (
	"time"

	"github.com/millrace/millrace/pkg/wire"
)

// History is everything that the clients of one deployment saw.
type History struct {
	// Epoch is the true time from which moments count.
	Epoch time.Time
	// Skew is the furthest that any broker's clock was from true time.
	Skew    time.Duration
	Sources []Source
	// Calls are in the order in which they started.
	Calls []*Call
	// Drained says that in the end consumers emptied every source and read every
	// topic, so a message that nobody saw is not there.
	Drained bool
}

// Source is a queue or subscription and its settings.
type Source struct {
	Address    wire.Address
	Partitions int
	wire.SourceSettings
	wire.QueueLimits
	Filter wire.Filter
	// SometimesStrict says that its ordering changes between key and strict.
	SometimesStrict bool
}

// Moment is a point in a run. Step orders moments, and At is the true time.
type Moment struct {
	Step int64
	At   time.Duration
}

// Outcome is what a caller knows of its call's effect.
type Outcome uint8

// The outcomes.
const (
	// Unknown is a 5xx, or no reply.
	Unknown Outcome = iota
	// Done is a 2xx.
	Done
	// Refused is a 4xx.
	Refused
)

// Call is one request and its reply.
type Call struct {
	// Client is for display only.
	Client     string
	Op         Op
	Start, End Moment
	// Until is the last moment at which an Unknown call can have taken effect.
	Until   Moment
	Outcome Outcome
	Error   *wire.Error
}

func (c *Call) failedWith(code wire.Code) bool { return c.Error != nil && c.Error.Code == code }

func (c *Call) span() span {
	if c.Outcome == Unknown {
		return span{c.Start, c.Until}
	}
	return span{c.Start, c.End}
}

// span holds the moment at which something happened.
type span struct{ from, to Moment }

// before reports whether s certainly happened before other.
func (s span) before(other span) bool { return s.to.Step < other.from.Step }

// mayPrecede reports whether s can have happened before other.
func (s span) mayPrecede(other span) bool { return !other.before(s) }

// mayFallBetween reports whether s can have happened after first and before last.
func (s span) mayFallBetween(first, last span) bool {
	return first.mayPrecede(s) && s.mayPrecede(last)
}

func earlier(a, b Moment) Moment {
	if b.Step < a.Step {
		return b
	}
	return a
}

func later(a, b Moment) Moment {
	if b.Step > a.Step {
		return b
	}
	return a
}
