package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/journal"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/source"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/wire"
)

// maxRefusals bounds how often a shipment's terms are worked out again.
const maxRefusals = 20

// shipment is what one commit appends to one destination.
type shipment struct {
	destination *catalog.Definition
	batches     []*journal.Encoded
}

// intake is what this process last knew of a queue. The sequencer checks whatever
// rests on it, so it may be out of date, or forgotten.
type intake struct {
	// total counts the offsets reserved, and released those that are no longer
	// messages. Released never falls, so an old one gives a safe ceiling.
	total, released int64
	scheduling      bool
}

// ship commits shipments to distinct destinations together with an edit. It is the
// one way into a log for puts, transactions, dead letters and redrives.
func (b *Broker) ship(ctx context.Context, shipments []shipment, edit source.Edit) (err error) {
	ctx = context.WithoutCancel(ctx)
	edit.Appends = make([]*journal.Append, len(shipments))
	for range maxRefusals {
		for i, s := range shipments {
			if edit.Appends[i], err = b.admit(ctx, s); err != nil {
				return err
			}
		}
		err := b.sources.Edit(ctx, edit)
		refused, wasRefused := errors.AsType[*journal.RefusedError](err)
		if !wasRefused {
			for i := 0; err == nil && i < len(shipments); i++ {
				b.learn(shipments[i].destination, edit.Appends[i].Head, 0)
				b.sources.Announce(edit.Appends[i])
				b.kickPushed(ctx, shipments[i].destination)
			}
			return err
		}
		destination := shipments[slices.IndexFunc(shipments, func(s shipment) bool { return s.destination.Log == refused.Log })].destination
		head, err := b.currentHead(ctx, destination)
		if err != nil {
			return err
		}
		b.learn(destination, head, 0)
	}
	return fmt.Errorf("%w: others keep taking the room", store.ErrBusy)
}

func (b *Broker) learn(destination *catalog.Definition, head journal.Head, released int64) intake {
	if destination.Limits.MaxDepth == 0 && !head.Scheduling {
		return intake{}
	}
	known, _ := b.intakes.Get(destination.Log)
	known = intake{total: max(known.total, head.Total), released: max(known.released, released), scheduling: known.scheduling || head.Scheduling}
	b.intakes.Add(destination.Log, known, 0)
	return known
}

// admit makes a shipment's append, with the terms that its destination sets.
func (b *Broker) admit(ctx context.Context, s shipment) (a *journal.Append, err error) {
	destination := s.destination
	a = &journal.Append{Log: destination.Log, Revision: destination.Revision, Ceiling: journal.NoCeiling, Temporary: destination.Limits.Temporary > 0}
	a.Pushed = len(destination.Pushed()) > 0
	for _, batch := range s.batches {
		a.Pieces = append(a.Pieces, batch.Pieces()...)
	}
	if !destination.Address.IsQueue() {
		return a, nil
	}
	if err := checkStreams(a); err != nil {
		return nil, err
	}

	known, _ := b.intakes.Get(destination.Log)
	// A delayed message that is due sorts before this put, whenever the sweep last ran.
	if slices.ContainsFunc(a.Pieces, func(p *journal.Piece) bool { return p.Stream.Lane() != record.ScheduledLane }) {
		if a.Unscheduled = !known.scheduling; known.scheduling {
			if _, err := b.sources.Chores(ctx, destination, source.Promote); err != nil && !errors.Is(err, store.ErrDamaged) {
				// The shipment itself has changed nothing, whatever became of the promotion.
				return nil, certain(err)
			}
		}
	}
	if destination.Limits.MaxDepth > 0 {
		a.Ceiling, err = b.ceiling(ctx, destination, known, int64(a.Messages()))
	}
	return a, err
}

func certain(err error) error {
	if errors.Is(err, journal.ErrUnknown) {
		return fmt.Errorf("%w (%s)", store.ErrBusy, err.Error())
	}
	return err
}

func checkStreams(a *journal.Append) error {
	if len(a.Pieces) <= journal.MaxStreams {
		return nil
	}
	streams := map[record.Stream]bool{}
	for _, piece := range a.Pieces {
		streams[piece.Stream] = true
	}
	if len(streams) > journal.MaxStreams {
		return wire.Errorf(wire.CodeTooLarge, "the messages have %d combinations of partition and priority, and the limit of a call is %d: split it by priority",
			len(streams), journal.MaxStreams)
	}
	return nil
}

// ceiling is the total up to which a queue with a maxDepth can be reserved. It looks
// harder, in steps, only while the messages seem not to fit.
func (b *Broker) ceiling(ctx context.Context, queue *catalog.Definition, known intake, messages int64) (int64, error) {
	limit := queue.Limits.MaxDepth
	if known.total+messages > known.released+limit {
		err := b.sources.Persist(ctx, func() error {
			v, err := b.sources.View(ctx, queue)
			if err == nil {
				known = b.learn(queue, v.Head(), v.Head().Total-v.Count(nil).Depth)
			}
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	if known.total+messages > known.released+limit {
		if known.scheduling {
			b.catchUp(ctx, queue)
		}
		m, err := b.measure(ctx, queue, false)
		if err != nil {
			return 0, err
		}
		head, stats := m.view.Head(), m.stats
		if known = b.learn(queue, head, head.Total-stats.Depth); stats.Depth+messages > limit {
			if m.unsure {
				return 0, fmt.Errorf("%w: the queue's depth keeps changing", store.ErrBusy)
			}
			return 0, wire.Errorf(wire.CodeQueueFull, "%s holds %d messages, and %d more would pass its maxDepth of %d: let consumers catch up, put fewer at once, or raise it",
				queue.Address, stats.Depth, messages, limit)
		}
	}
	return known.released + limit, nil
}
