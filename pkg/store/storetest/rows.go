package storetest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/millrace/millrace/pkg/store"
)

func rowsRoundTrip(s suite) {
	var everyByte, printable []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	printable = everyByte[' ' : '~'+1]
	later := time.Date(2200, 1, 2, 3, 4, 5, 0, time.UTC)
	rows := []store.Row{
		{Key: key("bare"), Version: 1},
		{Key: key("binary"), Version: math.MaxUint64, Value: everyByte},
		{Key: store.Key{Partition: string(printable), Sort: string(printable)}, Version: 1 << 63},
		{Key: store.Key{Partition: "a", Sort: "b c"}, Version: 2},
		{Key: store.Key{Partition: "a b", Sort: "c"}, Version: 3},
		{Key: key("expiring"), Version: 4, Expires: later},
		// Some of these names are reserved words of DynamoDB, or likely names of a driver's own attributes.
		{Key: key("counters"), Version: 5, Value: []byte{0}, Counters: store.Counters{
			{Name: "count", Value: math.MaxInt64}, {Name: "value", Value: math.MinInt64}, {Name: "a1234567", Value: -1},
			{Name: "pk", Value: 1}, {Name: "sk", Value: 2}, {Name: "v", Value: 3}, {Name: "ttl", Value: 4}, {Name: "zero"},
		}},
	}
	s.wantStored(store.Row{Key: key("bare")})
	s.putRows(rows...)
	s.wantStored(rows...)

	s.putRows(store.Row{Key: key("expiring"), Version: 6, Expires: later.Add(400 * time.Millisecond)})
	s.wantStored(store.Row{Key: key("expiring"), Version: 6, Expires: later})

	s.must(s.apply(store.Remove(key("binary"))))
	s.must(s.apply(store.Remove(key("never"))))
	s.wantStored(store.Row{Key: key("binary")}, rows[0], store.Row{Key: key("never")})
	s.wantStored()
}

func putReplacesTheWholeRow(s suite) {
	s.putRows(store.Row{Key: key("a"), Version: 1, Value: []byte("old"), Counters: counter("n", 1), Expires: time.Unix(1<<33, 0)})
	_, err := s.store.Add(s.Context(), store.Add{Key: key("a"), Deltas: counter("m", 1)})
	s.must(err)
	s.putRows(store.Row{Key: key("a"), Version: 2})
	s.wantStored(store.Row{Key: key("a"), Version: 2})
}

func manyKeysKeepTheirPositions(s suite) {
	var want, present []store.Row
	for i := range 260 {
		row := store.Row{Key: store.Key{Partition: fmt.Sprint("p", i%7), Sort: fmt.Sprint(1000 - i)}}
		if i%9 == 0 {
			row.Version, row.Value = store.Version(i+1), Noise(i, 20)
			present = append(present, row)
		}
		want = append(want, row)
	}
	s.putRows(present...)
	s.wantStored(want...)
}

func conditions(s suite) {
	both := func(version store.Version, bounds []store.Bound) store.Condition {
		return store.Condition{Versioned: true, Version: version, Bounds: bounds}
	}
	for i, c := range []struct {
		name                 string
		condition            store.Condition
		onPresent, onMissing bool
	}{
		{"missing", store.IfMissing(), false, true},
		{"same version", store.IfVersion(7), true, false},
		{"other version", store.IfVersion(8), false, false},
		{"exact bound", store.Condition{Bounds: bound("n", 5, 5)}, true, false},
		{"below the bound", store.Condition{Bounds: bound("n", 6, math.MaxInt64)}, false, false},
		{"above the bound", store.Condition{Bounds: bound("n", math.MinInt64, 4)}, false, false},
		{"absent counter within", store.Condition{Bounds: bound("m", -1, 0)}, true, false},
		{"absent counter outside", store.Condition{Bounds: bound("m", 1, 2)}, false, false},
		{"one of two bounds", store.Condition{Bounds: append(bound("n", 5, 5), bound("m", 1, 1)...)}, false, false},
		{"version and bound", both(7, bound("n", 0, 9)), true, false},
		{"version but not bound", both(7, bound("n", 0, 1)), false, false},
	} {
		var commits []store.Commit
		var before, after []store.Row
		var holds []bool
		for _, action := range []store.Action{store.Put, store.Delete, store.Check} {
			for _, present := range []bool{true, false} {
				old := store.Row{Key: key(fmt.Sprint(i, action, present))}
				if present {
					old.Version, old.Counters = 7, counter("n", 5)
					before = append(before, old)
				}
				write := store.Write{Action: action, Row: textRow(old.Key.Sort, 9, "new"), If: c.condition}
				commit := store.Commit{write}
				if action == store.Check {
					commit = append(commit, store.Remove(key(old.Key.Sort+" beside")))
				}
				passes := present && c.onPresent || !present && c.onMissing
				commits, holds, after = append(commits, commit), append(holds, passes), append(after, rowAfter(old, write, passes))
			}
		}
		s.putRows(before...)
		for j, err := range s.store.Write(s.Context(), commits...) {
			if holds[j] && err != nil || !holds[j] && !store.IsCondition(err) {
				s.Fatalf("%s on row %q: got %v, but holding is %v", c.name, after[j].Key, err, holds[j])
			}
		}
		s.wantStored(after...)
	}
}

func rowAfter(old store.Row, write store.Write, passes bool) store.Row {
	switch {
	case !passes || write.Action == store.Check:
		return old
	case write.Action == store.Put:
		return write.Row
	default:
		return store.Row{Key: old.Key}
	}
}

func transactionsAreAtomic(s suite) {
	a, b, c := textRow("a", 1, "a"), textRow("b", 2, "b"), textRow("c", 3, "c")
	s.putRows(a, b, c)
	commit := store.Commit{
		{Row: textRow("a", 4, "changed"), If: store.IfVersion(1)},
		{Action: store.Delete, Row: b, If: store.IfVersion(2)},
		{Action: store.Check, Row: c, If: store.IfVersion(3)},
		{Row: textRow("d", 5, "new"), If: store.IfMissing()},
	}
	for i := range commit {
		spoiled := slices.Clone(commit)
		spoiled[i].If = store.IfVersion(99)
		err := s.apply(spoiled...)
		if failed, ok := errors.AsType[*store.ConditionError](err); !ok || failed.Index != i {
			s.Fatalf("got %v, want the condition of write %d to fail", err, i)
		}
		s.wantStored(a, b, c, store.Row{Key: key("d")})
	}
	s.must(s.apply(commit...))
	s.wantStored(commit[0].Row, store.Row{Key: b.Key}, c, commit[3].Row)
}

func commitsAreIndependent(s suite) {
	a, b, c := textRow("a", 1, "a"), textRow("b", 2, "b"), textRow("c", 3, "c")
	huge := store.Row{Key: key("huge"), Version: 1, Value: make([]byte, store.MaxRowSize)}
	outcomes := s.store.Write(s.Context(),
		store.Commit{{Row: textRow("stale", 1, ""), If: store.IfVersion(1)}},
		store.Commit{put(a)},
		store.Commit{put(huge)},
		store.Commit{put(b), put(c)},
	)
	if len(outcomes) != 4 || !store.IsCondition(outcomes[0]) || outcomes[1] != nil ||
		!errors.Is(outcomes[2], store.ErrLimit) || outcomes[3] != nil {
		s.Fatalf("got %v, want a failed condition, success, a limit and success", outcomes)
	}
	s.wantStored(a, b, c, store.Row{Key: key("stale")}, store.Row{Key: huge.Key})
	if outcomes := s.store.Write(s.Context()); len(outcomes) != 0 {
		s.Fatalf("no commits gave %v", outcomes)
	}
}

func adds(s suite) {
	refused := func(add store.Add) {
		s.Helper()
		if _, err := s.store.Add(s.Context(), add); !store.IsCondition(err) {
			s.Fatalf("%+v: got %v, want a failed condition", add, err)
		}
	}
	row := store.Row{Key: key("a"), Version: 7, Value: []byte{0, 255}, Expires: time.Unix(1<<33, 0),
		Counters: store.Counters{{Name: "n", Value: 1 << 60}, {Name: "flag", Value: 9}, {Name: "kept", Value: 3}}}
	refused(store.Add{Key: row.Key, Deltas: counter("n", 1)})
	s.wantStored(store.Row{Key: row.Key})

	s.putRows(row)
	got, err := s.store.Add(s.Context(), store.Add{
		Key:    row.Key,
		Deltas: store.Counters{{Name: "n", Value: 1}, {Name: "fresh", Value: -2}},
		Sets:   store.Counters{{Name: "flag", Value: 0}, {Name: "set", Value: 4}},
		Bounds: slices.Concat(bound("n", 0, 1<<60), bound("fresh", 0, 0)),
	})
	s.must(err)
	if row.Counters.Get("n") != 1<<60 {
		s.Fatal("the add changed the counters that the caller had put")
	}
	row.Counters = store.Counters{{Name: "n", Value: 1<<60 + 1}, {Name: "fresh", Value: -2}, {Name: "set", Value: 4}, {Name: "kept", Value: 3}}
	s.wantRows([]store.Row{got}, row)

	refused(store.Add{Key: row.Key, Deltas: counter("n", 1), Bounds: bound("n", 0, 1<<60)})
	refused(store.Add{Key: row.Key, Sets: counter("n", 1), Bounds: bound("absent", 1, 1)})
	s.wantStored(row)

	// A commit sees the added counters, under the version that the add left alone.
	s.must(s.apply(store.Write{Action: store.Delete, Row: row,
		If: store.Condition{Versioned: true, Version: 7, Bounds: bound("fresh", -2, -2)}}))
	refused(store.Add{Key: row.Key, Deltas: counter("n", 1)})
}
