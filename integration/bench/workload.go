package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// drainLimit turns a lost message into an error instead of a hang.
const drainLimit = 2 * time.Minute

// workload is one run's settings.
type workload struct {
	options
	batch int
	api   string
}

// measure makes one run on a fresh server, and returns messages a second.
func (w workload) measure(ctx context.Context, start starter, program string) (float64, error) {
	dir, err := os.MkdirTemp(w.Dir, "run-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, w.Duration+drainLimit)
	defer cancel()
	server, err := start(ctx, program, dir, w)
	if err != nil {
		return 0, err
	}
	defer server.stop()

	ledger := newLedger(w.Producers, w.Size)
	elapsed, err := w.drive(ctx, server, ledger)
	if err != nil {
		return 0, fmt.Errorf("%w (%s)", err, ledger)
	}
	if err := ledger.check(); err != nil {
		return 0, err
	}
	// A peer's acks may be applied some time after they are sent.
	err = eventually(ctx, func() error {
		unacked, err := server.unacked(ctx)
		if err == nil && unacked != 0 {
			err = fmt.Errorf("%d messages were never acked", unacked)
		}
		return err
	})
	return float64(ledger.delivered.Load()) / elapsed.Seconds(), err
}

// drive returns the time from the first put to the last delivery.
func (w workload) drive(ctx context.Context, server server, ledger *ledger) (elapsed time.Duration, err error) {
	group, ctx := errgroup.WithContext(ctx)
	putters := make([]putter, w.Producers)
	for i := range putters {
		if putters[i], err = server.producer(ctx); err != nil {
			return 0, err
		}
	}
	consuming, stopConsuming := context.WithCancel(ctx)
	defer stopConsuming()
	for range w.Consumers {
		group.Go(func() error { return server.consume(consuming, ledger.deliver) })
	}
	group.Go(func() error {
		defer stopConsuming()
		began := time.Now()
		var producers errgroup.Group
		for i, put := range putters {
			producers.Go(func() error { return w.produce(i, put, ledger, began.Add(w.Duration)) })
		}
		if err := producers.Wait(); err != nil {
			return err
		}
		select {
		case <-ledger.close():
			elapsed = time.Since(began)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	err = group.Wait()
	return elapsed, err
}

func (w workload) produce(producer int, put putter, ledger *ledger, until time.Time) error {
	keys := make([]string, max(w.Keys, 1))
	for i := range w.Keys {
		keys[i] = "k" + strconv.Itoa(i)
	}
	batch := make([]item, w.batch)
	for sent := 0; time.Now().Before(until) && sent+w.batch <= maxPerProducer; sent += w.batch {
		for i := range batch {
			batch[i].body = ledger.appendBody(batch[i].body[:0], producer, sent+i)
			batch[i].key = keys[(producer*len(keys)/w.Producers+sent+i)%len(keys)]
		}
		if err := put(batch); err != nil {
			return err
		}
		ledger.confirm(producer, w.batch)
	}
	return nil
}

// eventually tries check until it passes, for up to ten seconds.
func eventually(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for {
		err := check()
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
