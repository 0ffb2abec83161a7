package embedded

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/memory"
	"github.com/millrace/millrace/pkg/store/storetest"
)

// promise is what a store must hold after a crash: one of these states of its
// rows, and one of its blobs.
type promise struct {
	rows, blobs []string
	// committing says that the last state of the rows needs the last of the blobs.
	committing bool
}

func (p promise) check(t testing.TB, s *Store) {
	t.Helper()
	rows, blobs := dumpRows(t, s, "p"), dumpBlobs(t, s)
	allowed := p.blobs
	if i := slices.Index(p.rows, rows); i < 0 {
		t.Fatalf("the rows are\n%swant one of %q", rows, p.rows)
	} else if p.committing && i == len(p.rows)-1 {
		allowed = allowed[len(allowed)-1:]
	}
	if !slices.Contains(allowed, blobs) {
		t.Fatalf("the blobs are\n%swant one of %q", blobs, allowed)
	}
	wantSound(t, s)
}

// workload makes seeded calls, one at a time, on a store and on a model of it.
type workload struct {
	t      testing.TB
	random *rand.Rand
	model  *memory.Store
	serial int
	blobs  []string

	mu      sync.Mutex
	promise promise
}

func newWorkload(t testing.TB, seed int) *workload {
	return &workload{t: t, random: seeded(seed), model: memory.New(), promise: promise{rows: []string{""}, blobs: []string{""}}}
}

// during runs look at a moment for which it gets the promise.
func (w *workload) during(look func(promise)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	look(promise{rows: slices.Clone(w.promise.rows), blobs: slices.Clone(w.promise.blobs), committing: w.promise.committing})
}

// step makes one call, or does some upkeep. After an error the workload is over.
func (w *workload) step(s *Store) error {
	w.serial++
	switch choice := w.random.IntN(20); {
	case w.serial == 1:
		return w.commit(s, store.Commit{{Row: noisyRow("p", 0, 0)}})
	case choice < 6:
		name, data := blobName(w.serial), storetest.Noise(w.serial, w.random.IntN(50<<10))
		w.blobs = append(w.blobs, name)
		return w.call(s, false, func(ctx context.Context, on store.Store) error { return on.PutBlob(ctx, name, data) })
	case choice < 9:
		return w.deleteBlobs(s)
	case choice < 11:
		return w.call(s, false, func(ctx context.Context, on store.Store) error {
			_, err := on.Add(ctx, store.Add{Key: keyOf("p", 0), Deltas: store.Counters{{Name: "n", Value: 1}}})
			return err
		})
	case choice < 17:
		return w.commit(s, w.randomCommit())
	case choice < 18:
		return s.checkpoint()
	case choice < 19:
		return s.tidy(true)
	default:
		return errors.Join(s.compactPacks(true, func() bool { return false }), s.expire(time.Unix(0, 0)))
	}
}

func (w *workload) randomCommit() (commit store.Commit) {
	for i, n := range w.random.Perm(12)[:1+w.random.IntN(3)] {
		old, err := store.Get(w.t.Context(), w.model, keyOf("p", n+1))
		must(w.t, err)
		write := store.Write{Row: noisyRow("p", w.serial, w.random.IntN(3000))}
		if write.Row.Key = old.Key; i > 0 && w.random.IntN(2) == 0 {
			write.Action = store.Delete
		}
		if w.random.IntN(4) > 0 {
			write.If = store.IfVersion(old.Version)
		}
		if w.random.IntN(4) == 0 {
			write.Row.Expires = time.Unix(1<<33+int64(n), 0)
		}
		commit = append(commit, write)
	}
	return commit
}

func (w *workload) commit(s *Store, commit store.Commit) error {
	err := w.call(s, true, func(ctx context.Context, on store.Store) error { return store.Apply(ctx, on, commit...) })
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.promise = promise{rows: w.promise.rows[len(w.promise.rows)-1:], blobs: w.promise.blobs[len(w.promise.blobs)-1:]}
	}
	return err
}

// deleteBlobs takes the oldest, but leaves some behind to be compacted.
func (w *workload) deleteBlobs(s *Store) error {
	doomed := w.blobs[:min(len(w.blobs), 3)]
	w.blobs = w.blobs[len(doomed):]
	if len(doomed) == 3 && w.random.IntN(2) == 0 {
		doomed = doomed[1:]
	}
	err := w.call(s, false, func(ctx context.Context, on store.Store) error { return on.DeleteBlobs(ctx, doomed...) })
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.promise.blobs = w.promise.blobs[len(w.promise.blobs)-1:]
	}
	return err
}

func (w *workload) call(s *Store, committing bool, call func(context.Context, store.Store) error) error {
	must(w.t, call(w.t.Context(), w.model))
	rows, blobs := dumpRows(w.t, w.model, "p"), dumpBlobs(w.t, w.model)
	w.mu.Lock()
	w.promise = promise{rows: append(w.promise.rows, rows), blobs: append(w.promise.blobs, blobs), committing: committing}
	w.mu.Unlock()
	return call(w.t.Context(), s)
}

// wantCurrent requires the store to be just as the model is.
func (w *workload) wantCurrent(s *Store) {
	w.t.Helper()
	promise{rows: []string{dumpRows(w.t, w.model, "p")}, blobs: []string{dumpBlobs(w.t, w.model)}}.check(w.t, s)
}
