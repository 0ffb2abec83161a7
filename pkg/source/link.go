package source

import (
	"slices"

	"github.com/dchest/siphash"

	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/journal"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/wire"
	"github.com/millrace/millrace/pkg/world"
)

// LinkWant makes a Want one for a link's batch, which the call gets in Batch.
type LinkWant struct {
	Peer   uint64
	Pulled bool
	// Strict asks for strict order, whatever the source's own.
	Strict bool
	// Settle is the outcome of the batch before, if there was one.
	Settle *wire.LinkOutcome
}

// leaseBatch settles the batch before, and finds the peer its next: the one that is
// in doubt with it, or else a new one from a partition that has none in doubt.
func (v *View) leaseBatch(call *Call) (err error) {
	link := call.Want.Link
	if outcome := link.Settle; outcome != nil && outcome.Partition >= 0 && outcome.Partition < len(v.parts) {
		v.parts[outcome.Partition].SettleBatch(outcome, world.Tag(v.World))
	}
	for _, p := range v.parts {
		if p.ResendBatch(link.Peer, link.Pulled) {
			return p.offer(call)
		}
	}
	if call.Want.Max == 0 || call.ctx.Err() != nil || v.source.Source.Paused {
		return nil
	}
	stamp, first, lanes := world.Tag(v.World), v.firstPartition(call), v.lanes()
	quota := cursor.NewQuota(stamp, cursor.Forever, call.Want.Max)
	quota.LimitBytes(wire.MaxRequestBytes)
	for i := range v.parts {
		p := v.parts[(first+i)%len(v.parts)]
		if p.Forwarding.Batch != 0 {
			continue
		}
		p.SetStrict(link.Strict)
		for _, lane := range lanes {
			if lane != record.ScheduledLane {
				if err := p.Lease(lane, quota); err != nil {
					return err
				}
			}
		}
		if quota.Taken > 0 {
			p.OpenBatch(stamp, link.Peer, link.Pulled, world.Tag(v.World))
			return p.offer(call)
		}
	}
	call.More = call.More || quota.Unfinished()
	return nil
}

func (p *partition) offer(call *Call) (err error) {
	link := p.Forwarding.Current()
	call.Batch = wire.LinkBatch{LinkID: wire.LinkID{Partition: p.number, Link: link.ID, Batch: p.Forwarding.Batch}, Previous: link.Previous}
	call.leases, err = p.view.leasesOf(p.Forwarding.Batch)
	return err
}

// linkMessage is a leased message as a link carries it.
func linkMessage(source wire.Address, m *Message, now int64) wire.LinkMessage {
	r := &m.Record
	out := wire.LinkMessage{
		Content: contentOf(r), Sequence: cursor.Sequence(m.Stream.Lane(), m.Offset),
		Priority: wire.DefaultPriority, Hops: r.Hops, ReturnTo: r.ReturnTo,
	}
	if source.IsQueue() {
		out.Priority = int(m.Priority())
	}
	// One that has expired while its batch was in doubt goes with it, to expire there.
	if r.ExpiresAt != 0 {
		out.Expire = wire.Seconds(max(r.ExpiresAt-now, 1)) / 1000
	}
	return out
}

// Sign is a MAC, under the deployment's secret, of a text and what it is for.
func (s *Sources) Sign(purpose, text string) uint64 {
	return siphash.Hash(s.Secret[1], s.Secret[0], []byte(purpose+"\x00"+text))
}

// Deliverable reports whether a get, or the source's own link, would be given
// anything, and when that may next change by itself. It spoils the view.
func (v *View) Deliverable() (deliverable bool, next int64, err error) {
	for _, p := range v.parts {
		due, err := p.firstUnmovedDue()
		if err != nil {
			return false, 0, err
		}
		next = record.Earliest(next, record.Earliest(due, p.NextChange()))
		deliverable = deliverable || p.Forwarding.Batch != 0 && !p.Forwarding.Pulled && !p.Stranded()
	}
	if deliverable || v.source.Source.Paused {
		return deliverable, 0, nil
	}
	if v.source.Target.Destination != "" {
		v.parts = slices.DeleteFunc(v.parts, func(p *partition) bool { return p.Forwarding.Batch != 0 })
	}
	if len(v.parts) == 0 {
		return false, next, nil
	}
	quota := cursor.NewQuota(1, cursor.Forever, 1)
	err = v.leaseInOrder(&Call{Want: &Want{Max: 1}}, quota)
	return quota.Taken > 0 || quota.Unfinished(), next, err
}

// Stranded reports whether a batch is in doubt with a broker that is no longer the target.
func (v *View) Stranded() bool { return slices.ContainsFunc(v.parts, (*partition).Stranded) }

// ReadAhead brings about one batch of the messages beyond the frontiers into the cache.
func (v *View) ReadAhead(messages int) error {
	var frames []*journal.Frame
	weight := wire.MaxRequestBytes
	for _, lane := range v.lanes() {
		for _, p := range v.parts {
			for at := p.Frontier(lane); messages > 0 && weight > 0 && lane != record.ScheduledLane; {
				place, err := v.reader.Find(v.ctx, p.stream(lane), at.Offset, at.Slot, messages)
				if err != nil {
					return err
				}
				if place.Frame == nil {
					break
				}
				frames, at = append(frames, place.Frame), cursor.Mark{Offset: place.Frame.End(), Slot: place.Slot}
				messages, weight = messages-int(at.Offset-place.Offset), weight-place.Frame.Weight
			}
		}
	}
	_, err := v.reader.Load(v.ctx, frames...)
	return err
}
