package embedded

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	retryPause  = 200 * time.Millisecond
	logInterval = time.Minute
)

// setbacks follows the failures of Pebble's background work. Pebble repeats
// such work at once and for ever, ahead of any compaction that we ask for.
type setbacks struct {
	life context.Context
	log  *slog.Logger

	mu           sync.Mutex
	last, logged time.Time
	smooth       context.Context
	end          context.CancelCauseFunc
}

func newSetbacks(life context.Context, log *slog.Logger) *setbacks {
	b := &setbacks{life: life, log: log}
	b.smooth, b.end = context.WithCancelCause(life)
	return b
}

func (b *setbacks) record(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.end(err)
	b.smooth, b.end = context.WithCancelCause(b.life)
	if b.last = time.Now(); b.last.Sub(b.logged) > logInterval && !noSpace(err) {
		b.logged = b.last
		b.log.Error("compacting rows failed", "error", pebbleError(err, "a table"))
	}
}

// untilNext returns a context that ends with the next failure.
func (b *setbacks) untilNext() context.Context {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.smooth
}

// backOff waits if the last failure was only just now.
func (b *setbacks) backOff() {
	b.mu.Lock()
	rest := retryPause - time.Since(b.last)
	b.mu.Unlock()
	if rest > 0 && rest <= retryPause {
		pause(b.life, rest)
	}
}
