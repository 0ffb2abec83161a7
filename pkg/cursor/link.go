package cursor

import (
	"slices"

	"github.com/millrace/millrace/pkg/binfmt"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/wire"
)

const (
	// Forever is the end of a batch's leases: while it is in doubt, nobody else may have them.
	Forever = 1 << 52
	// maxLinks bounds the peers remembered. A forgotten one just gets a new link.
	maxLinks = 16
)

// Forwarding is the sender's side of the partition's links. It changes in the same
// commit as the leases of the one batch that can be in doubt.
type Forwarding struct {
	// Links has the most recently used last, which is that of the batch.
	Links []Link
	// Batch is the stamp of the leases in doubt, or zero.
	Batch uint64
	// Pulled tells that the peer asks for batches itself, and is no target.
	Pulled bool
	// Resent tells that the batch was offered more than once, so that no single
	// carrier can know that it never arrived.
	Resent bool
	// Strict holds the partition to strict order while another broker pulls it.
	Strict bool
}

// Link is the chain of batches to one peer.
type Link struct {
	Peer, ID uint64
	// Previous is the last batch whose outcome is known.
	Previous uint64
}

// Current is the link of the batch in doubt.
func (f *Forwarding) Current() *Link { return &f.Links[len(f.Links)-1] }

// Sequence orders the messages of a batch as they are delivered.
func Sequence(id record.Lane, offset int64) uint64 {
	return uint64(record.ScheduledLane-id)<<48 | uint64(offset)
}

// reviewBatch ends a batch that an operator has emptied. Nothing else but its outcome
// does: not even a change of target, since its messages may have arrived.
func (e *Editor) reviewBatch() {
	if f := &e.Forwarding; f.Batch != 0 && len(e.batchOffsets()) == 0 {
		f.Batch = 0
	}
}

// Stranded reports whether a batch is in doubt with a broker that is no longer the target.
func (e *Editor) Stranded() bool {
	f := &e.Forwarding
	return f.Batch != 0 && !f.Pulled && !slices.Contains(e.Rules.Peers, f.Current().Peer)
}

// SetStrict imposes strict order on the partition, or gives it the source's own
// again once no message is in doubt or parked. It is stored with the next change.
func (e *Editor) SetStrict(strict bool) {
	f, parked := &e.Forwarding, e.Parked.Total() > e.Parked.Scheduled
	strict = strict || f.Strict && (f.Batch != 0 || parked)
	e.changed = e.changed || parked && strict != f.Strict
	if f.Strict, e.Rules.Ordering = strict, e.ordering; strict {
		e.Rules.Ordering = wire.OrderingStrict
	}
	e.followOrdering()
}

func (f *Forwarding) use(link Link) {
	f.Links = slices.DeleteFunc(f.Links, func(other Link) bool { return other.Peer == link.Peer })
	f.Links = append(f.Links[max(len(f.Links)-maxLinks+1, 0):], link)
}

func (c *Cursor) batchOffsets() map[record.Lane][]int64 {
	offsets := map[record.Lane][]int64{}
	for id, span := range c.Spans() {
		for offset := span.First; span.State == Leased && span.Stamp == c.Forwarding.Batch && offset < span.End(); offset++ {
			offsets[id] = append(offsets[id], offset)
		}
	}
	return offsets
}

// OpenBatch makes the leases with a stamp a batch for a peer. A new link gets newID.
func (e *Editor) OpenBatch(stamp, peer uint64, pulled bool, newID uint64) {
	f, link := &e.Forwarding, Link{Peer: peer, ID: newID}
	if i := slices.IndexFunc(f.Links, func(l Link) bool { return l.Peer == peer }); i >= 0 {
		link = f.Links[i]
	}
	f.use(link)
	f.Batch, f.Pulled, f.Resent, e.changed = stamp, pulled, false, true
}

// ResendBatch reports whether the batch in doubt is this peer's, and if so notes that it goes again.
func (e *Editor) ResendBatch(peer uint64, pulled bool) bool {
	f := &e.Forwarding
	if f.Batch == 0 || f.Current().Peer != peer || f.Pulled != pulled {
		return false
	}
	f.Resent, e.changed = true, e.changed || !f.Resent
	return true
}

// SettleBatch applies an outcome, unless it is that of an earlier batch or link.
func (e *Editor) SettleBatch(outcome *wire.LinkOutcome, newID uint64) {
	f := &e.Forwarding
	if f.Batch == 0 || outcome.Batch != f.Batch || outcome.Link != f.Current().ID {
		return
	}
	switch link := f.Current(); outcome.Verdict {
	case wire.VerdictUnsent:
		if !f.Resent {
			e.closeBatch(0, nil)
		}
	case wire.VerdictDiverged:
		link.ID, link.Previous, e.changed = newID, 0, true
	case wire.VerdictAccepted:
		link.Previous = f.Batch
		e.closeBatch(Sequence(0, 1<<48-1), nil)
	case wire.VerdictRefused:
		link.Previous = f.Batch
		e.closeBatch(outcome.StoppedAt, &outcome.Reason)
	default:
		link.Previous = f.Batch
		e.closeBatch(outcome.StoppedAt, nil)
	}
}

// closeBatch finishes the batch's messages before a sequence number and releases the
// others. With a refusal, the one at that number is exhausted.
func (e *Editor) closeBatch(stoppedAt uint64, refusal *string) {
	for id, offsets := range e.batchOffsets() {
		l, taken := e.lane(id), 0
		for taken < len(offsets) && Sequence(id, offsets[taken]) < stoppedAt {
			taken++
		}
		e.rewrite(l, offsets[:taken], finish)
		if refusal != nil && taken < len(offsets) && Sequence(id, offsets[taken]) == stoppedAt {
			e.rewrite(l, offsets[taken:taken+1], func(s *Span) {
				s.Error = *refusal
				e.exhaust(&s.Status)
			})
			taken++
		}
		e.rewrite(l, offsets[taken:], release)
	}
	e.Forwarding.Batch = 0
}

func (f *Forwarding) encode(out *binfmt.Writer) {
	if out.Count(len(f.Links)); len(f.Links) == 0 {
		return
	}
	for _, link := range f.Links {
		out.Fixed(link.Peer)
		out.Fixed(link.ID)
		out.Fixed(link.Previous)
	}
	out.Fixed(f.Batch)
	out.Flags(f.Pulled, f.Resent, f.Strict)
}

func decodeForwarding(in *binfmt.Reader) (f Forwarding) {
	for range in.Below(maxLinks + 1) {
		f.Links = append(f.Links, Link{Peer: in.Fixed(), ID: in.Fixed(), Previous: in.Fixed()})
	}
	if len(f.Links) > 0 {
		f.Batch = in.Fixed()
		in.Flags(&f.Pulled, &f.Resent, &f.Strict)
	}
	return f
}
