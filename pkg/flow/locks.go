package flow

import (
	"context"
	"sync"

	"github.com/millrace/millrace/pkg/world"
)

// Locks is a first-come lock per key, which may be held across store calls.
type Locks struct {
	world world.World

	mu sync.Mutex
	// waiting has an entry, perhaps empty, for each key that is held.
	waiting map[uint64][]chan struct{}
}

// NewLocks makes a set of locks.
func NewLocks(w world.World) *Locks {
	return &Locks{world: w, waiting: map[uint64][]chan struct{}{}}
}

// Lock waits for key. Several keys must be locked in rising order.
func (l *Locks) Lock(ctx context.Context, key uint64) {
	l.mu.Lock()
	line, held := l.waiting[key]
	if !held {
		l.waiting[key] = nil
		l.mu.Unlock()
		return
	}
	turn := make(chan struct{})
	l.waiting[key] = append(line, turn)
	l.mu.Unlock()
	l.world.Wait(context.WithoutCancel(ctx), turn, world.Forever)
}

// Unlock hands key to the next in line.
func (l *Locks) Unlock(key uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	line := l.waiting[key]
	if len(line) == 0 {
		delete(l.waiting, key)
		return
	}
	l.waiting[key] = line[1:]
	close(line[0])
}
