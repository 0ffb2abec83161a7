package embedded

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/storetest"
)

func wantProblem(t *testing.T, s *Store, mention string) {
	t.Helper()
	problems, err := s.Verify(t.Context())
	must(t, err)
	if !strings.Contains(strings.Join(problems, "\n"), mention) {
		t.Fatalf("verify found %q, want a mention of %q", problems, mention)
	}
}

func TestFlippedBitInABlob(t *testing.T) {
	const size = 3 * chunkSize
	d := newDisk(smallDisk)
	s := d.open(t)
	putBlob(t, s, 1, size)
	putBlob(t, s, 2, 100)
	putBlob(t, s, 3, 70<<10)
	putRow(t, s, noisyRow("p", 1, 10))
	putRow(t, s, noisyRow("p", 2, 10))
	l, err := s.locate(blobName(1))
	must(t, err)
	file := s.packs.path(l.pack)
	d.flipBit(file, l.offset+chunkSize+5)

	for _, s := range []*Store{s, d.crashed().open(t)} {
		_, err = s.GetBlob(t.Context(), blobName(1), 2*chunkSize-1, 1)
		wantError(t, err, store.ErrDamaged, blobName(1), file)
		if got, err := s.GetBlob(t.Context(), blobName(1), 2*chunkSize, 9); err != nil || !bytes.Equal(got, storetest.Noise(1, size)[2*chunkSize:][:9]) {
			t.Fatalf("a sound part of the blob got %v", err)
		}
		wantBlob(t, s, 2, 100)
		wantRow(t, s, noisyRow("p", 2, 10))
		wantProblem(t, s, blobName(1))
		wantError(t, s.Backup(t.Context(), io.Discard), store.ErrDamaged, blobName(1))
	}

	// Compaction moves the sound blob, and neither hides the damage nor tries for ever.
	must(t, s.DeleteBlobs(t.Context(), blobName(3)))
	must(t, s.sealAndCheckpoint())
	never := func() bool { return false }
	wantError(t, s.compactPacks(true, never), store.ErrDamaged, blobName(1))
	must(t, s.compactPacks(true, never))
	wantProblem(t, s, blobName(1))

	must(t, s.DeleteBlobs(t.Context(), blobName(1)))
	if len(d.files(file)) > 0 {
		t.Error("the damaged pack outlived its blobs")
	}
	wantBlob(t, s, 2, 100)
	wantSound(t, s)
}

func TestLostPack(t *testing.T) {
	d := newDisk(smallDisk)
	s := d.open(t)
	putBlob(t, s, 1, 100)
	must(t, s.Close())
	must(t, d.Remove(s.packs.path(firstPack)))
	s = d.open(t)
	_, err := s.GetBlob(t.Context(), blobName(1), 0, 1)
	wantError(t, err, store.ErrDamaged, blobName(1), s.packs.path(firstPack))
	must(t, s.DeleteBlobs(t.Context(), blobName(1)))
	wantSound(t, s)
}

func TestFlippedBitInARow(t *testing.T) {
	const rows, size = 40, 1000
	d := newDisk(smallDisk)
	s := d.open(t)
	for n := range rows {
		putRow(t, s, noisyRow("hit", n, size))
		putRow(t, s, noisyRow("spared", n, 10))
	}
	must(t, s.Close())
	tables := d.files(".sst")
	file := slices.MaxFunc(slices.Collect(maps.Keys(tables)), func(a, b string) int { return tables[a] - tables[b] })
	d.flipBit(file, int64(tables[file]/2))

	s = d.open(t)
	var damaged []store.Key
	for n := range rows {
		if _, err := store.Get(t.Context(), s, keyOf("hit", n)); err != nil {
			wantError(t, err, store.ErrDamaged, keyOf("hit", n).String(), file)
			damaged = append(damaged, keyOf("hit", n))
		} else {
			wantRow(t, s, noisyRow("hit", n, size))
		}
		wantRow(t, s, noisyRow("spared", n, 10))
	}
	if len(damaged) == 0 || len(damaged) > 5 {
		t.Fatalf("one bit damaged %d rows, want those of one block", len(damaged))
	}
	_, err := store.Scan(t.Context(), s, store.Range{Partition: "hit", Limit: rows})
	wantError(t, err, store.ErrDamaged, file)
	outcomes := s.Write(t.Context(),
		store.Commit{{Row: store.Row{Key: damaged[0], Version: 1}, If: store.IfMissing()}},
		store.Commit{{Row: noisyRow("spared", rows, 10), If: store.IfMissing()}})
	wantError(t, outcomes[0], store.ErrDamaged)
	must(t, outcomes[1])
	wantProblem(t, s, file)

	// Checkpoints go on, though Pebble cannot compact the table.
	for n := range 12 {
		putRow(t, s, noisyRow("spared", n, 20))
		must(t, s.checkpoint())
	}
	wantRow(t, s, noisyRow("spared", 3, 20))
}

// Wherever a bit flips, in a closed store or one that crashed, the store either
// reports damage or has all its data.
func TestFlippedBitAnywhere(t *testing.T) {
	t.Parallel()
	d, w := newDisk(smallDisk), newWorkload(t, 5)
	s := d.open(t)
	for range 40 {
		must(t, w.step(s))
	}
	for range 6 {
		w.serial++
		must(t, w.commit(s, w.randomCommit()))
	}
	// Damage to the very last record cannot be told from a write that the crash tore.
	putRow(t, s, noisyRow("last", 0, 0))
	crashed := d.crashed()
	must(t, s.Close())

	random, refused := seeded(1), 0
	for _, image := range []*disk{crashed, d.crashed()} {
		files := image.files("")
		for _, name := range slices.Sorted(maps.Keys(files)) {
			for range min(files[name], 25) {
				flipped, offset := image.crashed(), random.Int64N(int64(files[name]))
				flipped.flipBit(name, offset)
				s, err := flipped.tryOpen()
				if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNewerFormat) {
					refused++
					continue
				} else if err != nil {
					t.Fatalf("byte %d of %s: %v", offset, name, err)
				}
				problems, err := s.Verify(t.Context())
				must(t, err)
				if len(problems) == 0 {
					t.Logf("byte %d of %s is harmless", offset, name)
					w.wantCurrent(s)
				}
				_ = s.Close() // It may meet the damage.
			}
		}
	}
	if refused == 0 {
		t.Fatal("no flip reached the journal or the manifest")
	}
}

func TestDamagedJournalIsNotTakenForATornOne(t *testing.T) {
	for _, packs := range []int{1, 2, 3} {
		d := newDisk(smallDisk)
		s := d.open(t)
		for n := range 2 * packs {
			if n > 0 && n%2 == 0 {
				must(t, s.journal.seal())
			}
			putRow(t, s, noisyRow("p", n, 100))
		}
		flipped := d.crashed()
		flipped.flipBit(s.packs.path(firstPack), recordHeaderSize+20)
		_, err := flipped.tryOpen()
		wantError(t, err, store.ErrDamaged, s.packs.path(firstPack), "byte 0")

		lost := d.crashed()
		must(t, lost.Remove(s.packs.path(firstPack)))
		_, err = lost.tryOpen()
		wantError(t, err, store.ErrDamaged, s.packs.path(firstPack))

		lost = d.crashed()
		must(t, lost.RemoveAll(s.dir.join(rowsName)))
		_, err = lost.tryOpen()
		wantError(t, err, store.ErrDamaged, rowsName)
	}
}

func TestVerifyChecksTheIndexOfBlobs(t *testing.T) {
	for _, wrong := range []store.Row{liveRow(firstPack, 7), {Key: memberKey(firstPack, blobName(1))}} {
		s := newDisk(smallDisk).open(t)
		putBlob(t, s, 1, 100)
		s.table.apply([]change{{row: wrong}})
		wantProblem(t, s, "but its index says")
	}
}
