package broker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/journal"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/source"
	"github.com/millrace/millrace/pkg/wire"
)

// Seek moves a source to another place in its log. Its receipts go stale and its
// holds clear. A queue keeps no acked messages, so it can only go to the end.
func (b *Broker) Seek(ctx context.Context, caller auth.Caller, address wire.Address, request wire.SeekRequest) error {
	err := b.onSource(ctx, caller, address, toManage, func(definition *catalog.Definition) error {
		if request.To.IsZero() {
			return invalid(`the seek has no place to go to: set to as "earliest", "latest", a time or offsets such as {"0":42}`)
		}
		if address.IsQueue() && !request.To.Latest {
			return invalid(`a queue keeps no acknowledged messages, so it can only seek to "latest", which discards all that it holds: use a topic for replay`)
		}
		var starts source.Starts
		err := b.sources.Persist(ctx, func() error {
			head, err := b.currentHead(ctx, definition)
			if err == nil {
				starts, err = b.starts(ctx, definition, head, request.To)
			}
			return err
		})
		if err != nil {
			return err
		}
		defer b.waiters.WakeAll(definition.Log)
		return b.sources.Seek(ctx, definition, starts)
	})
	if err == nil {
		b.audit(ctx, caller, "sought", address.String())
	}
	return err
}

// starts says where each stream starts at a position. Unless that says otherwise, it is the end.
func (b *Broker) starts(ctx context.Context, definition *catalog.Definition, head journal.Head, position wire.Position) (source.Starts, error) {
	reader, ends, slot := b.journal.Reader(head), head.Ends, head.Slot+1
	if position.Earliest {
		ends, slot = nil, 0
	} else if !position.Time.IsZero() {
		var err error
		if ends, slot, err = reader.FindTime(ctx, millisUp(position.Time)); err != nil {
			return source.Starts{}, err
		}
	}
	starts := source.Starts{Marks: map[record.Stream]cursor.Mark{}, Partitions: slices.Sorted(maps.Keys(position.Offsets))}
	for partition := range definition.Destination.Partitions {
		if len(position.Offsets) == 0 {
			starts.Partitions = append(starts.Partitions, partition)
		}
		if definition.Address.IsSubscription() {
			starts.Marks[record.StreamOf(partition, record.TopicLane)] = cursor.Mark{Slot: slot}
		}
	}
	for _, end := range ends {
		starts.Marks[end.Stream] = cursor.Mark{Offset: end.Offset, Slot: slot}
	}

	for _, partition := range slices.Sorted(maps.Keys(position.Offsets)) {
		if err := catalog.Within("partition", partition, 0, definition.Destination.Partitions-1); err != nil {
			return source.Starts{}, err
		}
		stream, offset := record.StreamOf(partition, record.TopicLane), position.Offsets[partition]
		if end := head.Ends.Of(stream); offset < 0 || offset > end {
			return source.Starts{}, invalid("partition %d has no offset %d: use one from 0 to %d", partition, offset, end)
		}
		place, err := reader.Find(ctx, stream, offset, 0, 1)
		if err != nil {
			return source.Starts{}, err
		}
		starts.Marks[stream] = cursor.Mark{Offset: place.Offset, Slot: place.Slot}
	}
	return starts, nil
}

// millisUp is the first of the broker's timestamps that is not before t.
func millisUp(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }
