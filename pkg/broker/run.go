package broker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/wire"
	"github.com/millrace/millrace/pkg/world"
)

const (
	// A hold outlasts what it is for by holdMargin at least, and is renewed to holdSlack.
	holdMargin = 5 * time.Second
	holdSlack  = 15 * time.Second
	// replyWindow is how long after a request its link goes on fetching replies.
	// Later ones wait on the far side for the next request.
	replyWindow = 7 * 24 * time.Hour
)

// ErrSuperseded means that a run's settings have changed, or that another runner has its job.
var ErrSuperseded error = wire.Errorf(wire.CodeConflict, "the job has other settings or another runner now")

// Run is one runner's hold on a job. It is safe for concurrent use.
type Run struct {
	Job
	// Target has its defaults filled in. For a pull it has only the Timeout.
	Target   wire.Target
	From     wire.Pull
	Settings wire.SourceSettings
	// Peers goes with the target's brokers, or has one for a local destination.
	Peers []uint64
	// Origin names the source to other brokers, the same for as long as it has its name.
	Origin uint64

	broker     *Broker
	definition *catalog.Definition
	tag        uint64

	// mu guards state, and the broker's lock on tag is held while that is saved.
	mu    sync.Mutex
	state jobState
}

// Claim takes a job, and must be followed by Finish. It returns nil if there is no
// such job, if another runner has it, or if its target is not due to be tried again.
func (b *Broker) Claim(ctx context.Context, job Job) (run *Run, err error) {
	if _, taken := b.running.LoadOrStore(job, true); taken {
		return nil, nil
	}
	err = b.with(ctx, job.Address, func(definition *catalog.Definition) error {
		if _, err := b.currentHead(ctx, definition); err != nil || !slices.Contains(jobsOf(definition), job) {
			return err
		}
		state, err := b.jobState(ctx, definition, job.Pull)
		if err != nil || !b.vacant(state) {
			return err
		}
		run = &Run{
			Job: job, Target: definition.EffectiveTarget(), From: definition.Pull, Settings: definition.Source, Peers: definition.Peers(),
			Origin: max(b.sources.Sign("origin", job.Address.String()), 1), broker: b, definition: definition, tag: world.Tag(b.world), state: state,
		}
		if job.Pull {
			run.Target = wire.Target{Max: wire.MaxBatch, Timeout: definition.DefaultTimeout()}
		}
		run.state.heldUntil = 0
		return run.Hold(ctx, 0)
	})
	if err == nil && run != nil {
		return run, nil
	}
	b.running.Delete(job)
	if errors.Is(err, ErrSuperseded) || wire.CodeOf(err) == wire.CodeNotFound {
		err = nil
	}
	return nil, err
}

// check refuses a definition other than the run's. A nil run takes any.
func (r *Run) check(definition *catalog.Definition) error {
	if r != nil && (definition.ID != r.definition.ID || definition.Revision != r.definition.Revision) {
		return ErrSuperseded
	}
	return nil
}

// Check returns ErrSuperseded if the job's settings have changed.
func (r *Run) Check(ctx context.Context) error {
	return r.broker.with(ctx, r.Address, func(definition *catalog.Definition) error {
		if _, err := r.broker.currentHead(ctx, definition); err != nil {
			return err
		}
		return r.check(definition)
	})
}

func (r *Run) current() jobState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

// update saves the row, if change says that it must.
func (r *Run) update(ctx context.Context, change func(*jobState) bool) error {
	b := r.broker
	ctx = context.WithoutCancel(ctx)
	b.declaring.Lock(ctx, r.tag)
	defer b.declaring.Unlock(r.tag)
	state := r.current()
	if !change(&state) {
		return nil
	}
	state.holder = r.tag
	const tries = 3
	for try := 1; ; try++ {
		row := store.Row{Key: state.key, Version: store.Version(world.Tag(b.world)), Value: state.encode()}
		err := store.Apply(ctx, b.store, store.Write{Row: row, If: store.IfVersion(state.version)})
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.state, r.state.version = state, row.Version
			return nil
		}
		stored, readErr := b.jobState(ctx, r.definition, r.Pull)
		switch {
		case readErr != nil || try == tries:
			return err
		case stored.holder != r.tag && stored.version != state.version:
			return ErrSuperseded
		}
		state.version = stored.version
	}
}

// Hold keeps the job for at least so much longer.
func (r *Run) Hold(ctx context.Context, lasting time.Duration) error {
	return r.update(ctx, func(s *jobState) bool {
		end := r.broker.world.Now().Add(lasting)
		if !r.broker.shared || s.heldUntil >= end.Add(holdMargin).UnixMilli() {
			return false
		}
		s.heldUntil = end.Add(holdSlack).UnixMilli()
		return true
	})
}

// Health is what was last reported, by this run or an earlier one.
func (r *Run) Health() Health { return r.current().Health }

// Report records how the target is doing.
func (r *Run) Report(ctx context.Context, health Health) error {
	health.Error = cutError(health.Error)
	return r.update(ctx, func(s *jobState) bool {
		changed := s.Health != health
		s.Health = health
		return changed
	})
}

// ExpectReplies records, before a request crosses the link, that replies are to be fetched.
func (r *Run) ExpectReplies(ctx context.Context) error {
	return r.update(ctx, func(s *jobState) bool {
		until := r.broker.world.Now().Add(replyWindow)
		if s.repliesUntil >= until.UnixMilli() {
			return false
		}
		s.repliesUntil = until.Add(time.Hour).UnixMilli()
		return true
	})
}

// ExpectsReplies reports whether they are.
func (r *Run) ExpectsReplies() bool { return r.current().repliesUntil > r.broker.now() }

// Finish lets the job go. A kick that came while it was held has been ignored, so
// with handOver it looks for work once more, and asks for another runner if there is any.
func (r *Run) Finish(ctx context.Context, handOver bool) (again bool, err error) {
	b := r.broker
	ctx = context.WithoutCancel(ctx)
	err = r.update(ctx, func(s *jobState) bool {
		held := s.heldUntil != 0
		s.heldUntil = 0
		return held
	})
	if b.running.Delete(r.Job); err == nil && handOver {
		err = b.with(ctx, r.Address, func(definition *catalog.Definition) error {
			state, err := b.jobState(ctx, definition, r.Pull)
			if err != nil || !b.vacant(state) || !slices.Contains(jobsOf(definition), r.Job) {
				return err
			}
			if again = r.check(definition) != nil; !again && !r.Pull {
				again, _, err = b.deliverable(ctx, definition)
			}
			if again {
				b.nudge(ctx, definition)
			}
			return err
		})
	}
	if errors.Is(err, ErrSuperseded) || wire.CodeOf(err) == wire.CodeNotFound {
		err = nil
	}
	return again, err
}
