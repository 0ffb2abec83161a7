package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/pkg/binfmt"
	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/journal"
	"github.com/millrace/millrace/pkg/source"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/wire"
	"github.com/millrace/millrace/pkg/world"
)

const (
	// KickCounter marks the rows whose writing should be passed to KickRow.
	KickCounter = journal.KickCounter
	// Patience is how long a runner would rather wait for something than leave it to the sweep.
	Patience = 10 * time.Second

	nudgeFormat = 1
)

// Job is one source's pushing to its target, or one queue's pulling.
type Job struct {
	Address wire.Address `json:"address"`
	Pull    bool         `json:"pull,omitzero"`
}

func jobsOf(definition *catalog.Definition) (jobs []Job) {
	if !definition.Target.IsZero() {
		jobs = append(jobs, Job{Address: definition.Address})
	}
	if definition.Pull.Source != "" {
		jobs = append(jobs, Job{Address: definition.Address, Pull: true})
	}
	return jobs
}

// kickPushed follows an append. Elsewhere than in this process, the entry's row does it.
func (b *Broker) kickPushed(ctx context.Context, destination *catalog.Definition) {
	if b.kickOnChange {
		for _, address := range destination.Pushed() {
			b.kick(ctx, Job{Address: address})
		}
	}
}

// nudge has a source's jobs looked at soon. If that fails, the sweep comes to them.
func (b *Broker) nudge(ctx context.Context, definition *catalog.Definition) {
	jobs := jobsOf(definition)
	if len(jobs) == 0 {
		return
	}
	if b.kickOnChange {
		for _, job := range jobs {
			b.kick(ctx, job)
		}
		return
	}
	out := binfmt.NewWriter(nudgeFormat, 0)
	out.Text(definition.Address.String())
	row := store.Row{
		Key: source.JobKey(definition.ID, source.NudgeRow), Version: store.Version(world.Tag(b.world)),
		Value: out.Seal(), Counters: store.Counters{{Name: KickCounter, Value: 1}},
	}
	if err := store.Apply(ctx, b.store, store.Write{Row: row}); err != nil {
		b.logger.WarnContext(ctx, "asking for a delivery failed", "source", definition.Address.String(), "error", err)
	}
}

// KickRow kicks the jobs that need a runner now that a row with KickCounter has been
// written. It only looks at how things stand, so a repeat is harmless.
func (b *Broker) KickRow(ctx context.Context, key store.Key) error {
	addresses, err := b.kickedBy(ctx, key)
	faults := []error{err}
	for _, address := range addresses {
		faults = append(faults, b.with(ctx, address, func(definition *catalog.Definition) error {
			_, err := b.kickIfNeeded(ctx, definition)
			return err
		}))
	}
	return errors.Join(slices.DeleteFunc(faults, func(err error) bool { return wire.CodeOf(err) == wire.CodeNotFound })...)
}

func (b *Broker) kickedBy(ctx context.Context, key store.Key) (sources []wire.Address, err error) {
	if log, isEntry := journal.LogOfEntry(key); isEntry {
		head, err := b.journal.Head(ctx, log)
		if err != nil || head.Dead {
			return nil, err
		}
		address, err := wire.ParseAddress(head.Label)
		if err != nil {
			return nil, err
		}
		err = b.with(ctx, address, func(destination *catalog.Definition) error {
			if sources = destination.Pushed(); destination.Log != log || destination.Revision < head.Revision {
				return source.ErrRedefined
			}
			return nil
		})
		return sources, err
	}
	row, err := store.Get(ctx, b.store, key)
	if err != nil || !row.Exists() {
		return nil, err
	}
	in := binfmt.Open(row.Value, nudgeFormat)
	address, err := wire.ParseAddress(in.Text())
	if err := cmp.Or(in.Close(), err); err != nil {
		return nil, fmt.Errorf("row %s: %w", key, err)
	}
	return []wire.Address{address}, nil
}

// kickIfNeeded kicks those of a source's jobs that have work and no runner.
// It reports whether any has work, for which the sweep must keep coming.
func (b *Broker) kickIfNeeded(ctx context.Context, definition *catalog.Definition) (pending bool, err error) {
	for _, job := range jobsOf(definition) {
		state, err := b.jobState(ctx, definition, job.Pull)
		if err != nil {
			return true, err
		}
		// Nothing here can tell when another broker has messages or replies.
		work := job.Pull || state.repliesUntil > b.now()
		if !work {
			if work, _, err = b.deliverable(ctx, definition); err != nil {
				return true, err
			}
		}
		if pending = pending || work; work && b.vacant(state) {
			b.kick(ctx, job)
		}
	}
	return pending, nil
}

func (b *Broker) deliverable(ctx context.Context, definition *catalog.Definition) (ready bool, next int64, err error) {
	b.catchUp(ctx, definition)
	err = b.sources.Persist(ctx, func() error {
		v, err := b.sources.View(ctx, definition)
		if err == nil {
			ready, next, err = v.Deliverable()
		}
		return err
	})
	return ready, next, err
}

// watchJobs follows a declaration with a target or a pull. Producers must learn of
// it, and the sweep must come, even if no message ever does.
func (b *Broker) watchJobs(ctx context.Context, definition *catalog.Definition) error {
	head, err := b.journal.Head(ctx, definition.Log)
	if err == nil && head.Revision < definition.Revision {
		err = b.journal.Revise(ctx, definition.Log, definition.Revision)
	}
	if err == nil {
		_, err = b.journal.Rearm(ctx, head)
	}
	b.nudge(ctx, definition)
	return err
}
