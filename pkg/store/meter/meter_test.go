package meter_test

import (
	"testing"

	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/memory"
	"github.com/millrace/millrace/pkg/store/meter"
	"github.com/millrace/millrace/pkg/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return meter.Wrap(memory.New()) })
}

func key(sort string) store.Key { return store.Key{Partition: "p", Sort: sort} }

// sized is a put of a row with exactly this RowSize.
func sized(sort string, size int) store.Write {
	row := store.Row{Key: key(sort), Version: 1, Value: []byte{0}}
	row.Value = make([]byte, size-store.RowSize(row)+1)
	return store.Write{Row: row}
}

func TestWriteUnits(t *testing.T) {
	s := meter.Wrap(memory.New())
	stale := store.Write{Row: sized("b", 100).Row, If: store.IfVersion(9)}
	for _, step := range []struct {
		name   string
		commit store.Commit
		units  int64
	}{
		{"exactly 1 KB", store.Commit{sized("a", 1024)}, 1},
		{"rounded up", store.Commit{sized("b", 2049)}, 3},
		{"a failed condition bills the stored row", store.Commit{stale}, 3},
		{"shrinking bills the old size", store.Commit{sized("b", 100)}, 3},
		{"then the new one", store.Commit{sized("b", 100)}, 1},
		{"a transaction is double", store.Commit{sized("a", 1025), sized("b", 100)}, 6},
		{"a delete bills the row", store.Commit{store.Remove(key("a"))}, 2},
		{"a delete of nothing", store.Commit{store.Remove(key("a"))}, 1},
		{"a refusal is free", store.Commit{sized("a", store.MaxRowSize+1)}, 0},
	} {
		s.Write(t.Context(), step.commit)
		if got := s.Reset(); got.WriteUnits != step.units || got.RowWrites != int64(len(step.commit)) || got.RoundTrips != 1 {
			t.Errorf("%s: got %+v, want %d units", step.name, got, step.units)
		}
	}
}

func TestCounts(t *testing.T) {
	s, ctx := meter.Wrap(memory.New()), t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(store.ApplyEach(ctx, s, []store.Write{sized("a", 100), sized("b", 5000), sized("c", 100)}))
	_, err := s.Add(ctx, store.Add{Key: key("a"), Deltas: store.Counters{{Name: "n", Value: 1}}})
	must(err)
	_, err = s.Read(ctx, store.Query{
		Keys:   []store.Key{key("b"), key("c"), key("missing")},                       // 2 + 1 + 1 units
		Ranges: []store.Range{{Partition: "p", Limit: 9}, {Partition: "q", Limit: 9}}, // 2 + 1 units
	})
	must(err)
	must(s.PutBlob(ctx, "x", []byte("abc"), []byte("de")))
	_, err = s.GetBlob(ctx, "x", 1, 2)
	must(err)
	_, err = s.ListBlobs(ctx, "", "", 1)
	must(err)
	must(s.DeleteBlobs(ctx, "x", "y"))

	want := meter.Counts{
		RoundTrips: 7, RowWrites: 4, RowsRead: 6, ReadUnits: 7, WriteUnits: 8, RowBytesRead: 10303, RowBytesWritten: 5303,
		BlobPuts: 1, BlobGets: 1, BlobDeletes: 2, BlobLists: 1, BlobBytesPut: 5, BlobBytesGot: 2,
		LargestRow: 5000, LargestRowKey: key("b"),
	}
	if got := s.Counts(); got != want {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}
