package source

import (
	"context"
	"slices"

	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/journal"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/wire"
)

// Chores move messages between a cursor and their own rows, a few dozen to a
// commit. They come apart from the calls that cause them, so that a nack of a
// thousand messages is still one atomic change.

// Effort is which chores to do.
type Effort uint8

const (
	// Tidy keeps the cursor small.
	Tidy Effort = iota
	// Promote appends the delayed messages that are due.
	Promote
	// Show also brings back a few parked messages that are due, for a look at the source.
	Show
	// Deliver brings back as many as a get can take.
	Deliver
	// Thorough also does what can wait for upkeep.
	Thorough
)

const (
	// roundSteps bounds the commits that one call spends on chores.
	roundSteps = 48
	// stepBytes bounds the content that one step copies.
	stepBytes = wire.MaxRequestBytes
	// idleRecalls is how many due messages are brought back when no consumer is asking.
	idleRecalls = 32
)

// Chores does a bounded amount of a source's chores, and reports whether any are left.
func (s *Sources) Chores(ctx context.Context, source *catalog.Definition, effort Effort) (left bool, err error) {
	var due []int
	err = s.Persist(ctx, func() error {
		v, err := s.View(ctx, source)
		if err == nil {
			due, err = v.due(effort)
		}
		return err
	})
	if err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	steps := roundSteps
	// Consumers get their turns between the steps.
	for ; len(due) > 0 && steps > 0 && err == nil; steps-- {
		one := 1
		s.turns.Lock(ctx, source.ID)
		left, err = s.chores(ctx, source, due[:1], effort, &one)
		s.turns.Unlock(source.ID)
		if !left {
			due = due[1:]
		}
	}
	return len(due) > 0, err
}

// due lists the partitions that may have chores.
func (v *View) due(effort Effort) ([]int, error) {
	var due []int
	for _, p := range v.parts {
		promoting, err := p.promoting()
		if err != nil {
			return nil, err
		}
		if effort == Tidy && p.Untidy() || effort >= Promote && promoting ||
			effort >= Show && (p.Pinning.Unfinished || p.WantsRecall(recallRoom(effort))) ||
			effort == Thorough && (p.Untidy() || p.Any(cursor.Held) || p.Any(cursor.Backoff) || p.unmoved()) {
			due = append(due, p.number)
		}
	}
	return due, nil
}

func recallRoom(effort Effort) int {
	if effort == Deliver {
		return wire.MaxBatch
	}
	return idleRecalls
}

// chores works through partitions while it has steps. The caller holds the source's turn.
func (s *Sources) chores(ctx context.Context, source *catalog.Definition, partitions []int, effort Effort, steps *int) (left bool, err error) {
	for len(partitions) > 0 && *steps > 0 {
		did, err := s.step(ctx, source, partitions[0], effort)
		switch {
		case err != nil && !Overtaken(err):
			return false, err
		case did || err != nil:
			*steps--
		default:
			partitions = partitions[1:]
		}
	}
	return len(partitions) > 0, nil
}

// step commits the first chore that a partition has, and reports whether it had one.
func (s *Sources) step(ctx context.Context, source *catalog.Definition, number int, effort Effort) (did bool, err error) {
	v, err := s.View(ctx, source, number)
	if err != nil {
		return false, err
	}
	p, views := v.parts[0], []*View{v}
	promotion, err := p.chore(effort)
	if err != nil || !p.dirty() {
		conclude(views, err)
		return false, err
	}
	if promotion == nil {
		_, err := v.commitEach()
		return true, err
	}

	// The cursor names the entry's slot, so it can only be encoded once that is
	// reserved, and serves no other reservation.
	encoded := false
	err = s.Journal.Commit(ctx, []*journal.Append{promotion.entry}, func(bool) ([]store.Write, error) {
		if encoded {
			return nil, cursor.ErrOutdated
		}
		encoded, p.PromotedTo = true, promotion.entry.Head.Slot
		// The reservation has armed the log.
		writes, err := p.commit()
		return slices.Concat(writes, promotion.forwards(p)), err
	})
	if conclude(views, err); err == nil {
		s.Announce(promotion.entry)
	}
	return true, redefinedIfRefused(err)
}

func (p *partition) chore(effort Effort) (*promotion, error) {
	if p.Pinning.Unfinished && effort != Promote {
		return nil, p.repin()
	}
	chores := []func(Effort) error{p.dropFinished, p.parkRestless, p.recall, p.moveScheduled}
	for _, chore := range chores {
		before := len(p.writes)
		if err := chore(effort); err != nil || len(p.writes) > before {
			return nil, err
		}
	}
	if effort < Promote {
		return nil, nil
	}
	return p.promote()
}
