package source

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/journal"
	"github.com/millrace/millrace/pkg/record"
)

// spareMatches is how many index rows of finished messages one get is ready to meet.
const spareMatches = 100

// leaseCorrelated leases the ready messages that have a correlation id, whatever
// is ahead of them. It reports whether there may be others that it did not reach.
func (v *View) leaseCorrelated(want *Want, quota *cursor.Quota, finished *[]journal.Match) (more bool, err error) {
	if !v.reader.Indexed() {
		return true, nil
	}
	hash := record.Hash([]byte(want.CorrelationID))
	candidates, err := v.correlatedAside(hash, want.Max)
	if err != nil {
		return false, err
	}
	indexed, tail, more, err := v.reader.Matches(v.ctx, hash, want.Max+spareMatches+v.inFlight())
	if err != nil {
		return false, err
	}
	for i, match := range slices.Concat(indexed, tail) {
		p := v.part(match.Stream.Partition())
		pending, found, err := p.Lookup(match.Stream.Lane(), cursor.Mark{Offset: match.Offset, Slot: match.Slot})
		switch {
		case err != nil:
			return false, err
		case !found && i < len(indexed) && !slices.Contains(*finished, match):
			*finished = append(*finished, match)
		case found && !pending.Aside && pending.State == cursor.Ready:
			candidates = append(candidates, p.message(pending))
		}
	}
	slices.SortStableFunc(candidates, func(a, b *Message) int { return cmp.Compare(b.Stream.Lane(), a.Stream.Lane()) })
	for i := 0; i < len(candidates) && !quota.Full(); i++ {
		if err := candidates[i].leaseIf(want.CorrelationID, quota); err != nil {
			return false, err
		}
	}
	return more, nil
}

func (v *View) correlatedAside(hash uint64, limit int) ([]*Message, error) {
	var places []Place
	for _, p := range v.parts {
		lanes, offsets := p.Correlated(hash)
		for i, offset := range offsets[:min(len(offsets), limit+spareMatches)] {
			places = append(places, Place{Position: record.Position{Stream: p.stream(lanes[i]), Offset: offset}})
		}
	}
	messages, err := v.Find(places...)
	if slices.Contains(messages, nil) {
		return nil, cursor.ErrOutdated
	}
	return messages, err
}

// leaseIf leases a ready message if it has the correlation id, and not only its hash.
func (m *Message) leaseIf(correlationID string, quota *cursor.Quota) error {
	if err := m.Load(); err != nil || m.Record.CorrelationID != correlationID {
		return err
	}
	if m.parked {
		m.row.State, m.row.Until = cursor.Ready, 0
		m.part.Restore(&m.row.Parked)
	}
	// Leasing the ones before it may have moved the frontier.
	pending, _, err := m.part.Lookup(m.pending.Lane, m.pending.Mark)
	if err != nil {
		return err
	}
	return m.part.LeaseOne(pending, quota)
}

// inFlight counts the messages in spans, any of which may sit at the front of the index.
func (v *View) inFlight() (messages int) {
	for _, p := range v.parts {
		for _, span := range p.Spans() {
			messages += int(span.Count)
		}
	}
	return messages
}

func (v *View) finished(entry *journal.Entry, match journal.Match) bool {
	return v.part(match.Stream.Partition()).Finished(match.Stream.Lane(), match.Offset, entry.KeyAt(match.Position))
}
