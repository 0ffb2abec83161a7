package store_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/store"
)

var someKey = store.Key{Partition: "part", Sort: "s"}

func TestRowSizeCountsNamesAndValues(t *testing.T) {
	row := store.Row{Key: someKey, Version: math.MaxUint64, Value: []byte("abc"), Expires: time.Unix(1_800_000_001, 0),
		Counters: store.Counters{{Name: "up", Value: 101}, {Name: "down", Value: -1}}}
	const want = (2 + 4) + (2 + 1) + (2 + 11) + (2 + 3) + (2 + 6) + (2 + 3) + (4 + 3)
	if got := store.RowSize(row); got != want {
		t.Fatalf("got %d, want %d", got, want)
	}
}

func TestRowLimitIsExactForCommitsAndAdds(t *testing.T) {
	row := store.Row{Key: someKey, Version: 1, Value: []byte{0}}
	row.Value = make([]byte, store.MaxRowSize-store.RowSize(row)+1)
	if err := store.CheckCommit(store.Commit{{Row: row}}); err != nil {
		t.Fatal(err)
	}
	if _, err := (store.Add{Deltas: store.Counters{{Name: "n", Value: 1}}}).Applied(row); !errors.Is(err, store.ErrLimit) {
		t.Errorf("an add that outgrows the row got %v", err)
	}
	row.Value = append(row.Value, 0)
	if err := store.CheckCommit(store.Commit{{Row: row}}); !errors.Is(err, store.ErrLimit) {
		t.Errorf("one byte more got %v", err)
	}
}

func TestAddRefusesOverflow(t *testing.T) {
	for start, delta := range map[int64]int64{math.MaxInt64: 1, math.MinInt64: -1} {
		row := store.Row{Key: someKey, Version: 1, Counters: store.Counters{{Name: "n", Value: start}}}
		if _, err := (store.Add{Deltas: store.Counters{{Name: "n", Value: delta}}}).Applied(row); !errors.Is(err, store.ErrLimit) {
			t.Errorf("%d + %d got %v", start, delta, err)
		}
	}
}

func TestCheckQuery(t *testing.T) {
	var many []store.Key
	for c := 'a'; c <= 'z'; c++ {
		many = append(many, store.Key{Partition: "p", Sort: string(c)})
	}
	if err := store.CheckQuery(store.Query{Keys: many}); err != nil {
		t.Fatal(err)
	}
	for name, query := range map[string]store.Query{
		"repeat among few":  {Keys: []store.Key{someKey, someKey}},
		"repeat among many": {Keys: append(many, many[3])},
		"empty key":         {Keys: []store.Key{{}}},
		"no limit":          {Ranges: []store.Range{{Partition: "p"}}},
		"no partition":      {Ranges: []store.Range{{Limit: 1}}},
		"unprintable bound": {Ranges: []store.Range{{Partition: "p", Through: "\xff", Limit: 1}}},
	} {
		if err := store.CheckQuery(query); !errors.Is(err, store.ErrLimit) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
