package history

import (
	"slices"
	"time"

	"github.com/millrace/millrace/pkg/wire"
)

// write is a put or a transaction, with its repeats under one idempotency key.
type write struct {
	span
	calls    []*Call
	key      string
	messages []*message
	// acks are the leases that a transaction settles.
	acks []*sighting
	// confirmed is the first call that was Done.
	confirmed *Call
	// possible is false if every call was refused.
	possible bool
	// landed is true if it was confirmed or one of its messages was seen.
	landed bool
	// absent is true if a message of it would have been seen and none was.
	absent bool
	// repeatable is true if its queue may have been deleted, and the key
	// forgotten, between two of its calls.
	repeatable bool
}

type message struct {
	*wire.Message
	write       *write
	position    int
	destination wire.Address
	priority    int
	// place is the id and offset, once a reply has shown them.
	place  *wire.Stored
	tracks []*track
	// read is true if a read of its partition returned it.
	read bool
}

func (m *message) String() string { return label(m.Body) }

func (m *message) delayed() bool { return m.Delay > 0 || !m.DeliverAt.IsZero() }

// source is a Source and all that was done to it.
type source struct {
	Source
	deadLetter *source
	// takesDeadLetters is true if another source names it.
	takesDeadLetters bool
	tracks           []*track
	byID             map[string]*track
	gets             []*Call
	// blind are the gets that may have leased messages without showing them.
	blind []blindGet
	// jumps are the seeks and, for a subscription, the creations.
	jumps    []jump
	declares []*Call
	deletes  []*Call
	purges   []*Call
	// rivals can take a lease from under a get: skips, deletes and its own repeats.
	rivals []*Call
	// gauges are the calls whose replies depend on the depth.
	gauges []*Call
	groups map[group][]*track
}

type blindGet struct {
	span
	call  *Call
	lease time.Duration
	// attempts is how often it can have leased one message: anew after each lapse.
	attempts int
}

type jump struct {
	span
	call *Call
	to   wire.Position
}

// track is the life of one message in one source, and as that source's dead letter.
type track struct {
	*message
	home      *source
	sightings []*sighting
	removals  []*removal
	// retries may have ended a hold or a backoff, and redrives may have brought it
	// back from the dead-letter queue.
	retries, redrives []span
	// group lists the tracks that certainly take turns with this one, itself included.
	group []*track
}

func (t *track) String() string { return t.message.String() + " of " + t.home.Address.String() }

// group is what a source hands to one consumer at a time.
type group struct {
	key                 string
	partition, priority int
}

// sighting is a message in the reply to a get or a browse.
type sighting struct {
	span
	*wire.Received
	call  *Call
	track *track
	at    *source
	// batch is all that the same get leased.
	batch                []*sighting
	acks, nacks, extends []settlement
}

func (s *sighting) leased() bool { return s.Receipt != "" }

func (s *sighting) atHome() bool { return s.at == s.track.home }

// inOrder reports whether a get that respects order leased it from its own source.
func (s *sighting) inOrder() bool {
	get, isGet := s.call.Op.(*Get)
	return isGet && s.atHome() && get.Request.CorrelationID == ""
}

func (s *sighting) samePlace(other *sighting) bool { return s.at == other.at && s.ID == other.ID }

// settlement is one use of a receipt that was not refused.
type settlement struct {
	span
	call *Call
	// stale is true if the reply said so, and accepted if it did not.
	stale, accepted bool
	// void is true if it certainly changed nothing. A stale reply does not prove
	// that: the receipt can have been used, and gone stale, within the call.
	void bool
	// length is an extension's lease or a nack's delay, at least and at most.
	least, most time.Duration
	hold        bool
}

// removal is something that may have taken a message out of a source.
type removal struct {
	span
	call *Call
	at   *source
	// id and via are set if the call named the message, or gave a receipt for it.
	id  string
	via *sighting
	// certain is true if the message had left that place by the span's end.
	certain bool
	// transaction is set if the removal is part of one.
	transaction *write
}

// void reports whether the removal is known not to have happened.
func (r *removal) void() bool { return r.transaction != nil && r.transaction.absent }

func (s *source) passes(m *message) bool {
	for name, values := range s.Filter.Attributes {
		if value, has := m.Attributes[name]; !has || !slices.Contains(values, value) {
			return false
		}
	}
	return true
}

func (s *source) leaseOf(asked *wire.Seconds) time.Duration {
	if asked != nil {
		return asked.Duration()
	}
	return s.Lease.Duration()
}

// groupOf returns the group of m, if it has one and the history shows which.
func (s *source) groupOf(m *message) (group, bool) {
	switch {
	case s.Ordering == wire.OrderingNone:
		return group{}, false
	case s.Ordering == wire.OrderingStrict && s.Partitions == 1:
		return group{priority: m.priority}, true
	case s.Ordering == wire.OrderingStrict && s.Address.IsSubscription():
		if m.place == nil {
			return group{}, false
		}
		return group{partition: m.place.Partition}, true
	default:
		return group{key: m.Key, priority: m.priority}, m.Key != ""
	}
}

// samePartition reports whether a and b certainly share a partition.
func (s *source) samePartition(a, b *message) bool {
	if s.Address.IsSubscription() && a.place != nil && b.place != nil {
		return a.place.Partition == b.place.Partition
	}
	return s.Partitions == 1 || a.Key != "" && a.Key == b.Key
}

// mayShareGroup reports whether one of a and b can block the other.
func (s *source) mayShareGroup(a, b *message) bool {
	switch {
	case s.Ordering == wire.OrderingNone || a.priority != b.priority:
		return false
	case s.Ordering == wire.OrderingKey && !s.SometimesStrict:
		return a.Key != "" && a.Key == b.Key
	case s.Address.IsSubscription() && a.place != nil && b.place != nil:
		return a.place.Partition == b.place.Partition
	default:
		return true
	}
}

// mayJumpBetween reports whether the source can have been sought, or created
// anew, after first and before last.
func (s *source) mayJumpBetween(first, last span) bool {
	return slices.ContainsFunc(s.jumps, func(j jump) bool { return j.mayFallBetween(first, last) })
}

func anyCallBetween(calls []*Call, first, last span) bool {
	return slices.ContainsFunc(calls, func(call *Call) bool { return call.span().mayFallBetween(first, last) })
}

func anyBetween(spans []span, first, last span) bool {
	return slices.ContainsFunc(spans, func(s span) bool { return s.mayFallBetween(first, last) })
}

// keeps reports whether the jump certainly leaves m ahead of the source.
func (j jump) keeps(m *message) bool {
	if j.to.Earliest || j.before(m.write.span) && len(j.to.Offsets) == 0 && j.to.Time.IsZero() {
		return true
	}
	if m.place == nil {
		return false
	}
	offset, named := j.to.Offsets[m.place.Partition]
	return named && offset <= m.place.Offset
}

// passes reports whether the jump certainly leaves m behind the source.
func (j jump) passes(m *message) bool {
	if j.to.Latest {
		return m.write.before(j.span)
	}
	return m.place != nil && j.to.Offsets[m.place.Partition] > m.place.Offset && m.write.before(j.span)
}
