package embedded

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/wire"
)

const (
	batchSize = 3
	// A batch of such messages rides in its entry row, or else needs a blob.
	inlineMessage, blobMessage = 2 << 10, 8 << 10
	// After an outage of this length every lease has lapsed.
	outage = time.Hour
)

func TestBrokerOnAFullDisk(t *testing.T) {
	for how, fill := range fullDisks {
		for _, size := range []int{inlineMessage, blobMessage} {
			t.Run(fmt.Sprint(how, ", messages of ", size), func(t *testing.T) {
				t.Parallel()
				d := newDisk(smallDisk)
				b := startBroker(t, d.open(t), 0, "q")
				stored, err := 0, error(nil)
				for filled := false; err == nil; {
					if !filled && stored*size > smallDisk/3 {
						must(t, b.store.tidy(false))
						fill(d)
						filled = true
					}
					if err = b.put("q", stored, batchSize, size); err == nil {
						stored += batchSize
					}
				}
				wantCode(t, err, wire.CodeStorageFull)
				if got := b.drain("q"); !slices.Equal(got, numbersBelow(stored)) {
					t.Fatalf("drained %d messages of %d", len(got), stored)
				}
				must(t, b.sweep())
				must(t, putOnceThereIsRoom(t, b.store, size == inlineMessage, func() error { return b.put("q", 0, batchSize, size) }))
				if got := b.drain("q"); !slices.Equal(got, numbersBelow(batchSize)) {
					t.Fatalf("after recovering, got %v", got)
				}
				b.wantSound()
			})
		}
	}
}

// account is what clients know of their messages.
type account struct {
	mu sync.Mutex
	// A message is owed from its put's confirmation until its ack begins, and
	// acked once that is confirmed. Settling has those whose ack has begun.
	owed, settling, acked map[int]bool
}

func newAccount() *account {
	return &account{owed: map[int]bool{}, acked: map[int]bool{}, settling: map[int]bool{}}
}

func (a *account) note(set map[int]bool, numbers ...int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, n := range numbers {
		set[n] = true
	}
}

func (a *account) copy() *account {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.copyLocked()
}

func (a *account) copyLocked() *account {
	return &account{owed: maps.Clone(a.owed), acked: maps.Clone(a.acked), settling: maps.Clone(a.settling)}
}

func (a *account) produce(b brokerRig, batch int) error {
	first := batch * batchSize
	err := b.put("q", first, batchSize, []int{inlineMessage, blobMessage, blobMessage}[batch%3])
	if err == nil {
		a.note(a.owed, first, first+1, first+2)
	}
	return err
}

func (a *account) consume(b brokerRig, limit int) error {
	numbers, receipts, err := b.get("q", limit)
	if err != nil {
		return err
	}
	a.note(a.settling, numbers...)
	if err = b.ack("q", receipts); err == nil {
		a.note(a.acked, numbers...)
	}
	return err
}

// settle drains a recovered store, which must hold once each message that is
// owed, none that was acked, and no part of a put without the rest.
func (a *account) settle(t *testing.T, s *Store) (found int) {
	t.Helper()
	b := startBroker(t, s, outage)
	b.wantSound()
	drained := map[int]bool{}
	for _, n := range b.drain("q") {
		if drained[n] || a.acked[n] {
			t.Fatalf("message %d came again", n)
		}
		drained[n] = true
	}
	for n := range a.owed {
		if !drained[n] && !a.settling[n] {
			t.Fatalf("message %d was confirmed, and is lost", n)
		}
	}
	for n := range drained {
		for sibling := n - n%batchSize; sibling < n-n%batchSize+batchSize; sibling++ {
			if !drained[sibling] && !a.settling[sibling] {
				t.Fatalf("message %d came without %d", n, sibling)
			}
		}
	}
	must(t, b.sweep())
	b.wantSound()
	return len(drained)
}

func TestBrokerLosesPowerAtEveryStep(t *testing.T) {
	t.Parallel()
	d, books, random := newDisk(smallDisk), newAccount(), seeded(1)
	b := startBroker(t, d.open(t), 0, "q")
	crashes := map[*disk]*account{}
	d.hook(func(string, string) error {
		books.mu.Lock()
		defer books.mu.Unlock()
		crashes[d.afterPowerLoss(random, survivalChances[random.IntN(len(survivalChances))])] = books.copyLocked()
		return nil
	})
	for batch := range 30 {
		must(t, books.produce(b, batch))
		must(t, books.consume(b, batch%5+1))
		if batch%5 == 4 {
			must(t, b.sweep())
			must(t, b.store.tidy(true))
			must(t, b.store.compactPacks(true, func() bool { return false }))
		}
	}
	must(t, b.store.Close())
	if len(books.acked) < 50 || len(d.files(packName(firstPack))) > 0 {
		t.Fatalf("only %d messages were acked, or no pack was reclaimed", len(books.acked))
	}
	for crashed, known := range crashes {
		s, err := crashed.tryOpen()
		must(t, err)
		known.settle(t, s)
		must(t, s.Close())
	}
}

func TestBackupUnderBrokerLoad(t *testing.T) {
	const producers, batches = 3, 120
	s := newDisk(8 * smallDisk).open(t)
	b, books := startBroker(t, s, 0, "q"), newAccount()
	keepBusy(t, s)
	var load errgroup.Group
	progress := make(chan struct{}, batches)
	for producer := range producers {
		load.Go(func() (err error) {
			for batch := producer; batch < producers*batches && err == nil; batch += producers {
				if err = books.produce(b, batch); err == nil {
					err = books.consume(b, batchSize-1)
				}
				if producer == 0 && batch%(10*producers) == 0 && err == nil {
					err = b.sweep()
					progress <- struct{}{}
				}
			}
			if producer == 0 {
				close(progress)
			}
			return err
		})
	}
	backups := map[*bytes.Buffer]*account{}
	for range progress {
		known, archive := books.copy(), &bytes.Buffer{}
		must(t, s.Backup(t.Context(), archive))
		known.settling = books.copy().settling // An ack during the backup may be in it.
		backups[archive] = known
	}
	must(t, load.Wait())
	found := 0
	for archive, known := range backups {
		restored := newDisk(8 * smallDisk)
		must(t, restored.restore(t.Context(), archive.Bytes()))
		found += known.settle(t, restored.open(t))
	}
	if found == 0 {
		t.Fatal("no backup had a message")
	}
}

func TestFlippedBitSparesTheOtherQueue(t *testing.T) {
	d := newDisk(smallDisk)
	b := startBroker(t, d.open(t), 0, "hit", "spared")
	must(t, b.put("hit", 0, batchSize, blobMessage))
	listed, err := b.store.ListBlobs(t.Context(), "", "", 1)
	must(t, err)
	l, err := b.store.locate(listed[0].Name)
	must(t, err)
	must(t, b.put("spared", 0, batchSize, blobMessage))
	must(t, b.store.Close())
	d.flipBit(b.store.packs.path(l.pack), l.offset+100)

	b = startBroker(t, d.open(t), 0)
	_, _, err = b.get("hit", batchSize)
	wantCode(t, err, wire.CodeDamaged, listed[0].Name, packName(l.pack))
	must(t, b.put("spared", batchSize, batchSize, blobMessage))
	if got := b.drain("spared"); !slices.Equal(got, numbersBelow(2*batchSize)) {
		t.Fatalf("the other queue gave %v", got)
	}
	if report, err := broker.Verify(t.Context(), b.store); err != nil || len(report.Problems) != 1 {
		t.Fatalf("the broker's verify: %q, %v", report.Problems, err)
	}

	// Seeking past the damage is a way out.
	must(t, b.Seek(t.Context(), operator, wire.QueueAddress("hit"), wire.SeekRequest{To: wire.Position{Latest: true}}))
	must(t, b.sweep())
	must(t, b.put("hit", 0, batchSize, blobMessage))
	if got := b.drain("hit"); !slices.Equal(got, numbersBelow(batchSize)) {
		t.Fatalf("after the seek, got %v", got)
	}
	b.wantSound()
}
