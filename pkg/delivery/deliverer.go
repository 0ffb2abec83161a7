package delivery

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/flow"
	"github.com/millrace/millrace/pkg/wire"
	"github.com/millrace/millrace/pkg/world"
)

// Config says what a Deliverer works with.
type Config struct {
	Broker *broker.Broker
	// World is world.Real if nil. Logger may be nil.
	World   world.World
	Logger  *slog.Logger
	Targets Targets
	// Linger is how long a runner waits for more work before it lets its job go.
	Linger time.Duration
}

// Deliverer runs jobs. It keeps nothing between runs, and is safe for concurrent use.
type Deliverer struct {
	Config
}

// New makes a Deliverer.
func New(config Config) *Deliverer {
	if config.World == nil {
		config.World = world.Real{}
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	config.Linger = max(config.Linger, time.Millisecond)
	return &Deliverer{config}
}

// Run does a job until it has been idle for Linger, or no further call fits before
// until, if that is set. It returns at once if another runner has the job.
// Again tells that work is left, and that another runner has been asked for.
func (d *Deliverer) Run(ctx context.Context, job broker.Job, until time.Time) (again bool, err error) {
	run, err := d.Broker.Claim(ctx, job)
	if run == nil {
		return false, err
	}
	s := &session{Deliverer: d, run: run, calls: ctx, until: until, active: d.World.Now(), turns: flow.NewLocks(d.World), replies: make(chan struct{})}
	s.waits, s.stop = context.WithCancel(ctx)
	defer s.stop()
	s.pace = time.UnixMilli(run.Health().NotBefore)

	workers := s.workers()
	faults := make([]error, len(workers))
	d.World.Each(len(workers), func(i int) {
		defer s.stop()
		// Whatever fails once the run is ending was only cut short.
		if err := workers[i](); s.waits.Err() == nil && !errors.Is(err, broker.ErrSuperseded) && wire.CodeOf(err) != wire.CodeNotFound {
			faults[i] = err
		}
	})
	err = errors.Join(faults...)
	if health := run.Health(); s.pace.After(d.World.Now()) && s.pace.UnixMilli() > health.NotBefore {
		health.NotBefore = s.pace.UnixMilli()
		err = errors.Join(err, run.Report(ctx, health))
	}
	// After a fault the sweep brings the next runner, so that one that lasts makes no tight loop.
	again, finishErr := run.Finish(ctx, err == nil && ctx.Err() == nil)
	return again, errors.Join(err, finishErr)
}

// workers lists what runs side by side for the job. When one returns, the run ends.
func (s *session) workers() (workers []func() error) {
	target := &s.run.Target
	switch {
	case s.run.Pull || target.Destination != "":
		return s.linkWorkers()
	case target.NotifyOnly:
		return append(workers, s.newCaller().notify)
	}
	caller := s.newCaller()
	for range target.Concurrency {
		workers = append(workers, caller.deliver)
	}
	return workers
}
