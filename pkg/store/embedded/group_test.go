package embedded

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/millrace/millrace/pkg/store"
)

// holdSyncs makes each sync of a pack wait for the gate to close, and counts them.
func holdSyncs(d *disk) (gate chan struct{}, syncs *atomic.Int64) {
	gate, syncs = make(chan struct{}), new(atomic.Int64)
	d.hook(func(step, name string) error {
		if step == "sync" && strings.HasSuffix(name, packSuffix) {
			syncs.Add(1)
			<-gate
		}
		return nil
	})
	return gate, syncs
}

func TestCallsWaitOnlyForTheirOwnRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(smallDisk)
		s := d.open(t)
		other, row := noisyRow("other", 1, 10), noisyRow("p", 1, 10)
		putRow(t, s, other)
		gate, _ := holdSyncs(d)
		var calls sync.WaitGroup
		var returned atomic.Int64
		start := func(name string, succeeds func() bool) {
			calls.Go(func() {
				if !succeeds() {
					t.Errorf("the %s did not see the commit", name)
				}
				returned.Add(1)
			})
			synctest.Wait()
		}
		create := store.Write{Row: row, If: store.IfMissing()}
		start("writer", func() bool { return store.Apply(t.Context(), s, create) == nil })
		start("rival", func() bool { return store.IsCondition(store.Apply(t.Context(), s, create)) })
		start("read", func() bool {
			got, err := store.Get(t.Context(), s, row.Key)
			return err == nil && got.Exists()
		})
		start("range", func() bool {
			got, err := store.Scan(t.Context(), s, store.Range{Partition: "p", Limit: 1})
			return err == nil && len(got) == 1
		})
		start("add", func() bool {
			_, err := s.Add(t.Context(), store.Add{Key: row.Key})
			return err == nil
		})

		wantRow(t, s, other)
		_, err := s.Add(t.Context(), store.Add{Key: other.Key, Deltas: store.Counters{{Name: "n", Value: 1}}})
		must(t, err)
		putBlob(t, s, 1, 100)
		wantBlob(t, s, 1, 100)
		impatient, cancel := context.WithTimeout(t.Context(), 1)
		defer cancel()
		_, err = store.Get(impatient, s, row.Key)
		wantError(t, err, context.DeadlineExceeded)

		if n := returned.Load(); n > 0 {
			t.Errorf("%d calls returned before the fsync did", n)
		}
		close(gate)
		calls.Wait()
	})
}

func TestConcurrentPutsShareOneFsync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(smallDisk)
		s := d.open(t)
		gate, syncs := holdSyncs(d)
		var calls sync.WaitGroup
		for n := range 20 {
			putBlob(t, s, n, 1000)
			calls.Go(func() {
				outcomes := s.Write(t.Context(), store.Commit{{Row: noisyRow("a", n, 10)}}, store.Commit{{Row: noisyRow("b", n, 10)}})
				if err := errors.Join(outcomes...); err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		close(gate)
		calls.Wait()
		if n := syncs.Load(); n != 2 {
			t.Fatalf("took %d fsyncs, want one for the first put and one for the rest", n)
		}
		recovered := d.crashed().open(t)
		wantBlob(t, recovered, 19, 1000)
		wantRow(t, recovered, noisyRow("b", 19, 10))
	})
}

func TestCommitsOfOneCallMayNotShareARow(t *testing.T) {
	s := newDisk(smallDisk).open(t)
	create := store.Commit{{Row: noisyRow("p", 1, 10), If: store.IfMissing()}}
	outcomes := s.Write(t.Context(), create, create)
	must(t, outcomes[0])
	wantError(t, outcomes[1], store.ErrLimit)
}

func TestSlowLoadDoesNotBringBackAnOldRow(t *testing.T) {
	d := newDisk(smallDisk)
	s := d.open(t)
	for n := range 30 {
		putRow(t, s, noisyRow("p", n, 2000))
	}
	must(t, s.Close())
	s = d.open(t)
	wantRow(t, s, noisyRow("p", 0, 2000)) // From here on, a load reads only its own block.

	newer := noisyRow("p", 20, 10)
	overtaken := make(chan error, 1)
	d.beforeNextRead.Store(new(func() {
		overtaken <- errors.Join(store.Apply(t.Context(), s, store.Write{Row: newer}), s.checkpoint())
	}))
	_, err := store.Get(t.Context(), s, newer.Key)
	must(t, errors.Join(err, <-overtaken))
	wantRow(t, s, newer)
}
