package source

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/journal"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/world"
)

// Part is the cursors of one source that an Edit works on.
type Part struct {
	Source     *catalog.Definition
	Partitions []int
}

// Edit is a change to cursors of distinct sources, with appends to logs, that
// happens as a whole or not at all.
type Edit struct {
	Parts []Part
	// Change edits a view of each part. It runs before anything is reserved, and again
	// on fresh views whenever someone has come between. An error ends the edit.
	Change  func(views []*View) error
	Appends []*journal.Append
	// Also, if set, adds writes once the appends have their offsets. Clashed tells
	// that a condition has failed, perhaps one of these.
	Also journal.Companions
}

// Edit commits an edit. An error means that nothing changed, unless it is journal.ErrUnknown.
func (s *Sources) Edit(ctx context.Context, edit Edit) error {
	ctx = context.WithoutCancel(ctx)
	inOrder := slices.SortedFunc(slices.Values(edit.Parts), func(a, b Part) int { return cmp.Compare(a.Source.ID, b.Source.ID) })
	for _, part := range inOrder {
		s.turns.Lock(ctx, part.Source.ID)
		defer s.turns.Unlock(part.Source.ID)
	}

	views, writes, err := s.prepare(ctx, edit)
	if err != nil {
		return err
	}
	err = s.Journal.Commit(ctx, edit.Appends, func(clashed bool) (others []store.Write, err error) {
		if edit.Also != nil {
			if others, err = edit.Also(clashed); err != nil {
				return nil, err
			}
		}
		if clashed {
			conclude(views, cursor.ErrOutdated)
			views, writes, err = s.prepare(ctx, edit)
		}
		return slices.Concat(writes, others), err
	})
	conclude(views, err)
	return err
}

func conclude(views []*View, outcome error) {
	for _, v := range views {
		for _, p := range v.parts {
			if outcome != nil || p.dirty() {
				p.conclude(outcome, !errors.Is(outcome, journal.ErrUnknown))
			}
		}
	}
}

// prepare runs an edit's Change, and returns the writes that it comes to.
func (s *Sources) prepare(ctx context.Context, edit Edit) (views []*View, writes []store.Write, err error) {
	err = s.Persist(ctx, func() (err error) {
		views = nil
		for _, part := range edit.Parts {
			v, err := s.View(ctx, part.Source, part.Partitions...)
			if err != nil {
				return err
			}
			views = append(views, v)
		}
		if len(views) > 0 {
			err = edit.Change(views)
		}
		if err == nil {
			writes, err = gather(views)
		}
		if err != nil {
			conclude(views, err)
			views = nil
		}
		return err
	})
	return views, writes, err
}

// gather returns the changes of views as the writes of one commit.
func gather(views []*View) (writes []store.Write, err error) {
	for _, v := range views {
		before := len(writes)
		for _, p := range v.parts {
			if p.dirty() {
				commit, err := p.commit()
				if err != nil {
					return nil, err
				}
				writes = append(writes, commit...)
			}
		}
		if len(writes) > before {
			if err := v.Journal.Arm(v.ctx, v.Head()); err != nil {
				return nil, err
			}
		}
	}
	return writes, nil
}

// Persist repeats a step for as long as it is only overtaken, within reason.
func (s *Sources) Persist(ctx context.Context, step func() error) error {
	for try := 1; ; try++ {
		if err := step(); !Overtaken(err) || try == maxTries {
			return err
		}
		world.Pause(ctx, s.World, try/3)
	}
}

// Remove finishes messages, whatever their state.
func (v *View) Remove(messages ...*Message) error {
	pending := make([][]cursor.Pending, v.source.Destination.Partitions)
	for _, m := range messages {
		if m.parked {
			m.part.Restore(&m.row.Parked)
		}
		pending[m.part.number] = append(pending[m.part.number], m.pending)
	}
	for _, p := range v.parts {
		if err := p.Editor.Remove(pending[p.number]...); err != nil {
			return err
		}
	}
	return nil
}

// Hold keeps doomed messages, since they have nowhere to go.
func (v *View) Hold(messages ...*Message) {
	for _, m := range messages {
		m.part.Hold(m.pending)
	}
}

// RetryStep and ReturnStep are how many messages one Edit can Retry or Return,
// the latter while it removes them from another source.
const (
	RetryStep  = 20
	ReturnStep = 10
)

// Retry makes a message ready, as if it had never been delivered. A body that is
// not nil replaces its own.
func (v *View) Retry(m *Message, body []byte) error {
	if err := m.Load(); err != nil {
		return err
	}
	if body != nil {
		m.Record.Body = body
	}
	m.Record.RestartExpiry(v.now)
	m.Status = cursor.Status{Error: m.Error}
	return m.part.setAside(m, true)
}

// Return puts a dead letter back at the position that it came from, ready.
func (v *View) Return(position record.Position, r record.Record, time int64) error {
	found, err := v.Find(Place{Position: position})
	if err != nil {
		return err
	}
	m, p, lane := found[0], v.part(position.Stream.Partition()), position.Stream.Lane()
	if m != nil && m.State == cursor.Leased {
		// A seek has brought it back already, and a consumer has it.
		return nil
	}
	if m == nil {
		// It may be ahead of the frontier but unwanted, or finished with a row still to delete.
		pending, unscanned, err := p.Lookup(lane, cursor.Mark{Offset: position.Offset})
		if err != nil {
			return err
		}
		if !unscanned {
			pending = cursor.Pending{Lane: lane, Mark: cursor.Mark{Offset: position.Offset}, Aside: p.SpanAt(lane, position.Offset) != nil}
		}
		m = p.message(pending)
		if err := v.attachRows([]*Message{m}); err != nil {
			return err
		}
	}
	m.Record, m.Time, m.Status = r, time, cursor.Status{}
	return p.setAside(m, true)
}

// setAside parks a message with its Status. The content is written if it was in the
// log or has changed.
func (p *partition) setAside(m *Message, changed bool) error {
	row := &aside{}
	if m.row != nil {
		*row = *m.row
	}
	if m.row == nil || changed {
		if err := m.Load(); err != nil {
			return err
		}
		if err := p.fill(row, &m.Record); err != nil {
			return err
		}
		row.time = m.Time
	}
	if m.parked {
		p.Unpark(&m.row.Parked)
	} else if err := p.Editor.Remove(m.pending); err != nil {
		return err
	}
	row.Lane, row.Offset, row.Status = m.pending.Lane, m.Offset, m.Status
	p.park(row, m.row)
	return nil
}
