package source

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/journal"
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
