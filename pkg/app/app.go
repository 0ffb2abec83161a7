// Package app runs a broker in a long-lived process, with its upkeep and its deliveries.
package app

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/delivery"
)

// linger keeps a runner waiting at its source, which costs nothing here and saves starting one.
const linger = 20 * time.Second

// App is a running broker.
type App struct {
	Broker *broker.Broker

	ctx       context.Context
	stop      context.CancelFunc
	deliverer *delivery.Deliverer
	workers   sync.WaitGroup

	mu sync.Mutex
	// kicked has the jobs that are running, and tells which were kicked again meanwhile.
	kicked map[broker.Job]bool
}

// Start opens a broker and starts its background work, which runs until Close.
func Start(ctx context.Context, config broker.Config, targets delivery.Targets) (*App, error) {
	a := &App{kicked: map[broker.Job]bool{}}
	config.Kick, config.KickOnChange = a.kick, true
	var err error
	if a.Broker, err = broker.Open(ctx, config); err != nil {
		return nil, err
	}
	a.ctx, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	a.deliverer = delivery.New(delivery.Config{Broker: a.Broker, World: config.World, Logger: config.Logger, Targets: targets, Linger: linger})
	a.workers.Go(func() { a.Broker.RunUpkeep(a.ctx) })
	return a, nil
}

// Close ends long polls, deliveries and upkeep, and waits for the last two.
// Messages that were on their way to a target are given back.
func (a *App) Close() {
	a.mu.Lock()
	a.stop()
	a.mu.Unlock()
	a.Broker.StopWaiting()
	a.workers.Wait()
}

// kick gives each job a goroutine of its own, so that a slow target delays no other.
func (a *App) kick(_ context.Context, job broker.Job) {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, running := a.kicked[job]
	if a.kicked[job] = true; !running && a.ctx.Err() == nil {
		a.workers.Go(func() { a.run(job) })
	}
}

func (a *App) run(job broker.Job) {
	for a.takeKick(job) {
		if _, err := a.deliverer.Run(a.ctx, job, time.Time{}); err != nil && a.ctx.Err() == nil {
			a.deliverer.Logger.LogAttrs(a.ctx, slog.LevelWarn, "delivery failed, and will be tried again",
				slog.String("source", job.Address.String()), slog.Any("error", err))
		}
	}
}

func (a *App) takeKick(job broker.Job) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.kicked[job] || a.ctx.Err() != nil {
		delete(a.kicked, job)
		return false
	}
	a.kicked[job] = false
	return true
}
