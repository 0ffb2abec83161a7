package source

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/journal"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/store"
)

// maxMatches bounds the index rows that one get by correlation id looks at, beyond its Max.
const maxMatches = 100

// lease is consecutive leased messages, and where their content is.
type lease struct {
	record.Position
	count      int
	generation uint32
	cursor.Status
	// The content is in frame, or else in the row under key.
	frame *journal.Frame
	key   store.Key
}

// lease finds a call its messages. It adds index rows that it finds useless to finished.
func (v *View) lease(call *Call, finished *[]journal.Match) (err error) {
	want := call.Want
	if want.Repeat {
		if call.leases, err = v.leasesOf(want.Stamp); err != nil || len(call.leases) > 0 {
			return err
		}
	}
	if v.source.Source.Paused {
		return nil
	}
	quota := cursor.NewQuota(want.Stamp, v.now+want.Lease, want.Max)
	if want.CorrelationID != "" {
		call.More, err = v.leaseCorrelated(want, quota, finished)
	} else {
		err = v.leaseInOrder(call, quota)
	}
	if call.More = call.More || quota.Work.Spent(); err != nil || quota.Taken == 0 {
		return err
	}
	if quota.Taken == 1 {
		for _, p := range v.parts {
			p.MarkAlone(want.Stamp)
		}
	}
	call.leases, err = v.leasesOf(want.Stamp)
	return err
}

// leaseInOrder takes the priorities in turn, and within each the partitions.
func (v *View) leaseInOrder(call *Call, quota *cursor.Quota) error {
	first, lanes := v.firstPartition(call), v.lanes()
	v.expect(first, lanes, int64(call.Want.Max))
	for _, lane := range lanes {
		for i := 0; i < len(v.parts) && !quota.Full() && lane != record.ScheduledLane; i++ {
			if err := v.parts[(first+i)%len(v.parts)].Lease(lane, quota); err != nil {
				return err
			}
		}
	}
	return nil
}

// firstPartition spreads consumers over the cursors. One mostly stays where its
// acks are, which shares a write, but not always, or the others would starve.
func (v *View) firstPartition(call *Call) int {
	if len(v.parts) == 1 {
		return 0
	}
	draw := v.World.Random()
	if acked := PartitionsOf(v.source.ID, call.Receipts); len(acked) > 0 && draw%4 != 0 {
		return acked[len(acked)-1]
	}
	return int(draw >> 2 % uint64(len(v.parts)))
}

// expect has the entries that a get will probably need read in one round trip.
func (v *View) expect(first int, lanes []record.Lane, want int64) {
	for i := 0; i < len(v.parts) && want > 0; i++ {
		p := v.parts[(first+i)%len(v.parts)]
		var waiting int64
		for _, lane := range lanes {
			if left := p.Log.End(lane) - p.Frontier(lane).Offset; left > 0 && lane != record.ScheduledLane {
				v.reader.Expect(p.Frontier(lane).Slot)
				waiting += left
			}
		}
		for _, span := range p.Spans() {
			if span.Mixed && waiting > 0 || span.State == cursor.Ready && !span.Aside {
				v.reader.Expect(span.Slot)
			}
		}
		want -= waiting
	}
}

// leaseCorrelated leases the ready messages that have a correlation id, whatever
// is ahead of them. It reports whether there may be others that it did not reach.
func (v *View) leaseCorrelated(want *Want, quota *cursor.Quota, finished *[]journal.Match) (more bool, err error) {
	if !v.reader.Indexed() {
		return true, nil
	}
	indexed, tail, cut, err := v.reader.Matches(v.ctx, record.Hash([]byte(want.CorrelationID)), want.Max+maxMatches+v.idle())
	if err != nil {
		return false, err
	}
	// Messages that were parked may have outlived their entries, and so the index.
	var candidates []*Message
	for _, p := range v.parts {
		for lane, span := range p.Spans() {
			if span.Aside && span.State == cursor.Ready {
				candidates = append(candidates, p.message(cursor.Pending{Lane: lane, Mark: cursor.Mark{Offset: span.First}, Aside: true}))
			}
		}
	}
	if err := v.attachRows(candidates); err != nil {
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

	for _, m := range candidates {
		if quota.Full() {
			break
		}
		if err := m.Load(); err != nil {
			return false, err
		}
		if m.Record.CorrelationID != want.CorrelationID {
			continue
		}
		pending, _, err := m.part.Lookup(m.pending.Lane, m.pending.Mark)
		if err == nil {
			err = m.part.LeaseOne(pending, quota)
		}
		if err != nil {
			return false, err
		}
	}
	return cut, nil
}

// idle counts the messages in spans, any of which may sit at the front of the index.
func (v *View) idle() (messages int) {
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

// leasesOf lists the live leases with a stamp, in the order of delivery.
func (v *View) leasesOf(stamp uint64) ([]lease, error) {
	var leases []lease
	for _, p := range v.parts {
		for lane, span := range p.Spans() {
			if span.State != cursor.Leased || span.Stamp != stamp {
				continue
			}
			for at := (cursor.Mark{Offset: span.First, Slot: span.Slot}); at.Offset < span.End(); {
				next := lease{Position: record.Position{Stream: p.stream(lane), Offset: at.Offset}, count: 1, generation: p.Generation, Status: span.Status}
				if span.Aside {
					next.key = p.messageKey(lane, at.Offset)
				} else {
					var err error
					if next.frame, err = p.frameAt(lane, at, int(span.End()-at.Offset)); err != nil {
						return nil, err
					}
					next.count, at.Slot = int(min(next.frame.End(), span.End())-at.Offset), next.frame.Entry.Slot
				}
				leases, at.Offset = append(leases, next), at.Offset+int64(next.count)
			}
		}
	}
	slices.SortStableFunc(leases, func(a, b lease) int { return cmp.Compare(b.Stream.Lane(), a.Stream.Lane()) })
	return leases, nil
}
