// Package world is the broker's only source of time, chance and blocking.
// A simulation that supplies its own World and Store decides every interleaving,
// so one seed replays one run.
//
// Code above the store seam therefore starts goroutines only through Each, blocks
// only in Wait, Each or a store call, and holds no sync.Mutex across those.
package world

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"math"
	"sync"
	"time"
)

// Forever is a Wait without a time limit.
const Forever = time.Duration(math.MaxInt64)

// World supplies what would make a run unrepeatable.
type World interface {
	// Now is this process's clock, which others may disagree with.
	Now() time.Time
	// Random is unguessable in production.
	Random() uint64
	// Wait returns once signal is closed, limit has passed or ctx is done.
	// A nil signal never fires, and nothing is ever sent on one.
	Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration)
	// Each calls do for 0 to n-1, concurrently, and returns when all have.
	Each(n int, do func(i int))
}

// Real is the World of production.
type Real struct{}

// Now implements World.
func (Real) Now() time.Time { return time.Now() }

// Random implements World.
func (Real) Random() uint64 {
	var bytes [8]byte
	rand.Read(bytes[:])
	return binary.LittleEndian.Uint64(bytes[:])
}

// Wait implements World.
func (Real) Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration) {
	var timeout <-chan time.Time
	if limit != Forever {
		timer := time.NewTimer(limit)
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-signal:
	case <-timeout:
	case <-ctx.Done():
	}
}

// Each implements World.
func (Real) Each(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := 1; i < n; i++ {
		group.Go(func() { do(i) })
	}
	if n > 0 {
		do(0)
	}
	group.Wait()
}

// Tag draws a random number that is never zero, for versions and identities.
func Tag(w World) uint64 { return max(w.Random(), 1) }

// Pause waits before a retry: a random part of a span that doubles with each
// attempt, from a few milliseconds to half a second.
func Pause(ctx context.Context, w World, attempt int) {
	span := uint64(2*time.Millisecond) << min(attempt, 8)
	w.Wait(ctx, nil, time.Duration(w.Random()%span))
}

// Spread is Each for many calls to the store: only a few run at a time.
func Spread(w World, n int, do func(i int)) {
	const atOnce = 16
	if n == 1 {
		do(0)
	} else if n > 1 {
		w.Each(min(n, atOnce), func(first int) {
			for i := first; i < n; i += atOnce {
				do(i)
			}
		})
	}
}
