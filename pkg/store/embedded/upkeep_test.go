package embedded

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/pkg/store"
)

func TestSteadyTrafficReusesPacksAndBoundsMemory(t *testing.T) {
	const size, backlog = 20 << 10, 20
	d := newDisk(smallDisk)
	s := d.open(t)
	created := 0
	d.hook(func(step, name string) error {
		if step == "create" && strings.HasSuffix(name, newPackName) {
			created++
		}
		return nil
	})
	for n := range 2000 { // More than twice the disk.
		putBlob(t, s, n, size)
		must(t, store.Apply(t.Context(), s, store.Write{Row: noisyRow("idempotency", n, 20), If: store.IfMissing()}))
		must(t, s.DeleteBlobs(t.Context(), blobName(n-backlog)))
		if lag := s.lag(); lag > maxLag {
			t.Fatalf("%d checkpoints are overdue", lag)
		}
	}
	if rotations := 2000 * size / int(s.sizes.pack); created > rotations/4 {
		t.Errorf("%d of about %d packs were new files", created, rotations)
	}
	wantBlob(t, s, 2000-backlog, size)
	wantSound(t, s)
}

func TestSpaceComesBack(t *testing.T) {
	const count, size, keptEvery = 200, 20 << 10, 10
	d := newDisk(smallDisk)
	s := d.open(t)
	for n := range count {
		putBlob(t, s, n, size)
		putRow(t, s, noisyRow("p", n, size))
	}
	for n := range count {
		if n%keptEvery != 0 {
			must(t, s.DeleteBlobs(t.Context(), blobName(n)))
			must(t, store.Apply(t.Context(), s, store.Remove(keyOf("p", n))))
		}
	}
	settle(t, s)
	const kept = count / keptEvery * size
	if packs, rows := total(d.files(packSuffix))+total(d.files(spareSuffix)), total(d.files(".sst")); packs > 2*kept || rows > 2*kept {
		t.Errorf("%d bytes each of blobs and rows take %d and %d", kept, packs, rows)
	}
	for n := 0; n < count; n += keptEvery {
		wantBlob(t, s, n, size)
		wantRow(t, s, noisyRow("p", n, size))
		must(t, s.DeleteBlobs(t.Context(), blobName(n)))
		must(t, store.Apply(t.Context(), s, store.Remove(keyOf("p", n))))
	}
	must(t, s.checkpoint())
	settle(t, s)
	if size := total(d.files(packSuffix)) + total(d.files(spareSuffix)) + total(d.files(".sst")); size > 64<<10 {
		t.Errorf("an empty store takes %d bytes: %v", size, d.files(""))
	}
}

func TestReserveFollowsTheBacklog(t *testing.T) {
	d := newDisk(1 << 30)
	s := d.open(t)
	var names []string
	for n := range 64 {
		names = append(names, blobName(n))
		must(t, s.PutBlob(t.Context(), blobName(n), zeros[:]))
	}
	must(t, s.tidy(false))
	if size := total(d.files(reserveName)); size < 4*minReserve {
		t.Errorf("a backlog of 64 MB has a reserve of %d bytes", size)
	}
	must(t, s.DeleteBlobs(t.Context(), names...))
	settle(t, s)
	if size := total(d.files("")); size > minReserve+64<<10 {
		t.Errorf("the drained store takes %d bytes: %v", size, d.files(""))
	}
}

func TestShortLivedRowsNeverReachPebble(t *testing.T) {
	s := newDisk(smallDisk).open(t)
	for n := range 100 {
		must(t, store.Apply(t.Context(), s, store.Write{Row: noisyRow("p", n, 10), If: store.IfMissing()}))
		putBlob(t, s, n, 10)
		must(t, store.Apply(t.Context(), s, store.Remove(keyOf("p", n))))
		must(t, s.DeleteBlobs(t.Context(), blobName(n)))
	}
	if rows := s.table.beginCheckpoint(); len(rows) > 1 {
		t.Fatalf("a checkpoint would save %d rows", len(rows))
	}
}

func TestExpiredRowsAreRemovedInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newDisk(4 * smallDisk).open(t)
		s.background.Go(s.keepTidying)
		expiring := func(partition string, n int, after time.Duration) store.Row {
			row := noisyRow(partition, n, 10)
			row.Expires = time.Now().Add(after)
			return row
		}
		var writes []store.Write
		for n := range 2500 {
			writes = append(writes, store.Write{Row: expiring("brief", n, 10*time.Minute)})
		}
		must(t, store.ApplyEach(t.Context(), s, writes))
		putRow(t, s, expiring("renewed", 1, 10*time.Minute))
		putRow(t, s, expiring("kept", 1, 10*time.Minute))

		time.Sleep(9 * time.Minute)
		wantRow(t, s, writes[0].Row)
		renewed, kept := expiring("renewed", 1, 10*time.Minute), noisyRow("kept", 1, 10)
		putRow(t, s, renewed)
		putRow(t, s, kept)

		time.Sleep(3 * time.Minute)
		if rows := dumpRows(t, s, "brief"); rows != "" {
			t.Fatalf("%d expired rows remain", strings.Count(rows, "\n"))
		}
		wantRow(t, s, renewed)

		time.Sleep(10 * time.Minute)
		wantRow(t, s, store.Row{Key: renewed.Key})
		wantRow(t, s, kept)
		if page, err := s.table.page(store.Range{Partition: expiryPartition, Limit: 10}); err != nil || len(page.Rows) > 0 {
			t.Fatalf("the index of expiry keeps %v, %v", page.Rows, err)
		}
	})
}

func TestIdleStoreLeavesTheDiskAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(smallDisk)
		s := d.open(t)
		s.background.Go(s.keepTidying)
		putBlob(t, s, 1, 100)
		putRow(t, s, noisyRow("p", 1, 10))
		time.Sleep(time.Minute)
		d.hook(func(step, name string) error {
			t.Errorf("idle, but did %s %s", step, name)
			return nil
		})
		time.Sleep(time.Hour)
		d.hook(nil)
	})
}
