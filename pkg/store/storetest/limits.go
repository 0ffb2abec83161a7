package storetest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrace/millrace/pkg/store"
)

func manyPuts(count, size int) store.Commit {
	commit := make(store.Commit, count)
	for i := range commit {
		commit[i] = put(store.Row{Key: key(fmt.Sprintf("%03d", i)), Version: 1, Value: Noise(i, size)})
	}
	return commit
}

func manyCounters(count int) store.Counters {
	counters := make(store.Counters, count)
	for i := range counters {
		counters[i] = store.Counter{Name: fmt.Sprintf("c%07d", i), Value: int64(i + 1)}
	}
	return counters
}

func atTheLimits(s suite) {
	s.must(s.apply(manyPuts(store.MaxCommitWrites, 10)...))
	if rows := s.scan(store.Range{Partition: "p", Limit: 1000}); len(rows) != store.MaxCommitWrites {
		s.Fatalf("a full transaction left %d rows", len(rows))
	}

	wide := store.Row{Key: key("wide"), Version: 1}
	s.putRows(wide)
	wide.Counters = manyCounters(store.MaxAddCounters)
	got, err := s.store.Add(s.Context(), store.Add{Key: wide.Key, Deltas: wide.Counters})
	s.must(err)
	s.wantRows([]store.Row{got}, wide)

	long := store.Key{Partition: strings.Repeat("p", store.MaxPartitionLength), Sort: strings.Repeat("s", store.MaxSortLength)}
	// Emulators of DynamoDB stop a little short of its 400 KB.
	rows := []store.Row{{Key: long, Version: 1}, {Key: key("large"), Version: 1, Value: Noise(1, 390<<10)}}
	s.putRows(rows...)
	s.wantStored(rows...)
}

func overTheLimits(s suite) {
	row := textRow("a", 1, "a")
	keyed := func(partition, sort string) store.Commit {
		return store.Commit{put(store.Row{Key: store.Key{Partition: partition, Sort: sort}, Version: 1})}
	}
	for name, commit := range map[string]store.Commit{
		"no writes":       {},
		"too many writes": manyPuts(store.MaxCommitWrites+1, 1),
		"too many bytes":  manyPuts(11, 390<<10),
		"large row":       manyPuts(1, store.MaxRowSize),
		"one row twice":   {put(row), store.Remove(row.Key)},
		"lone check":      {{Action: store.Check, Row: row, If: store.IfMissing()}},
		"no version":      {put(textRow("a", 0, "a"))},
		"bad counter":     {put(store.Row{Key: row.Key, Version: 1, Counters: counter("Upper", 1)})},
		"empty partition": keyed("", "a"),
		"empty sort":      keyed("p", ""),
		"long partition":  keyed(strings.Repeat("p", store.MaxPartitionLength+1), "a"),
		"long sort":       keyed("p", strings.Repeat("s", store.MaxSortLength+1)),
		"unprintable key": keyed("p", "a\x00"),
	} {
		if err := s.store.Write(s.Context(), commit)[0]; !errors.Is(err, store.ErrLimit) {
			s.Errorf("%s: got %v, want ErrLimit", name, err)
		}
	}
	s.wantRows(s.scan(store.Range{Partition: "p", Limit: 10}))

	s.putRows(row)
	for name, add := range map[string]store.Add{
		"too many counters": {Key: row.Key, Deltas: manyCounters(store.MaxAddCounters), Sets: counter("n", 1)},
		"added and set":     {Key: row.Key, Deltas: counter("n", 1), Sets: counter("n", 1)},
		"long name":         {Key: row.Key, Deltas: counter("ninechars", 1)},
		"no key":            {Deltas: counter("n", 1)},
	} {
		if _, err := s.store.Add(s.Context(), add); !errors.Is(err, store.ErrLimit) {
			s.Errorf("%s: got %v, want ErrLimit", name, err)
		}
	}
	s.wantStored(row)
}
