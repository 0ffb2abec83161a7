package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/millrace/millrace/pkg/store"
)

const racers = 8

// race runs each racer in a goroutine, and fails the case if any returns an error.
func (s suite) race(run func(racer int) error) {
	s.Helper()
	failures := make([]error, racers)
	var group sync.WaitGroup
	for racer := range racers {
		group.Go(func() { failures[racer] = run(racer) })
	}
	group.Wait()
	s.must(errors.Join(failures...))
}

// racingAdds requires each number up to a ceiling to be handed out exactly once.
func racingAdds(s suite) {
	const ceiling = 80
	s.putRows(textRow("a", 1, ""))
	var taken [racers][]int64
	s.race(func(racer int) error {
		for {
			row, err := s.store.Add(s.Context(), store.Add{Key: key("a"), Deltas: counter("n", 1), Bounds: bound("n", 0, ceiling-1)})
			switch {
			case err == nil && len(taken[racer]) < ceiling:
				taken[racer] = append(taken[racer], row.Counters.Get("n"))
			case store.IsCondition(err):
				return nil
			case !errors.Is(err, store.ErrBusy):
				return err
			}
		}
	})
	got, want := slices.Concat(taken[:]...), make([]int64, ceiling)
	for i := range want {
		want[i] = int64(i + 1)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.Fatalf("got %v, want each of 1 to %d once", got, ceiling)
	}
}

// racingCreates requires one winner for each row, whom every loser then reads.
func racingCreates(s suite) {
	const slots = 6
	var seen [racers][slots]store.Version
	s.race(func(racer int) error {
		mine := store.Version(racer + 1)
		for slot := range slots {
			write := store.Write{Row: textRow(fmt.Sprint(slot), mine, ""), If: store.IfMissing()}
			outcome := s.apply(write)
			for errors.Is(outcome, store.ErrBusy) {
				outcome = s.apply(write)
			}
			if outcome != nil && !store.IsCondition(outcome) {
				return outcome
			}
			row, err := store.Get(s.Context(), s.store, write.Row.Key)
			if err != nil {
				return err
			}
			if !row.Exists() || (outcome == nil) != (row.Version == mine) {
				return fmt.Errorf("racer %d won row %d: %t, but then read version %d", mine, slot, outcome == nil, row.Version)
			}
			seen[racer][slot] = row.Version
		}
		return nil
	})
	for _, winners := range seen {
		if winners != seen[0] {
			s.Fatalf("the racers disagree on who won: %v", seen)
		}
	}
}

// racingTransactions counts in two rows at once, named in either order. A lost
// or half-applied commit leaves a wrong count.
func racingTransactions(s suite) {
	const rounds = 2
	s.putRows(textRow("a", 1, ""), textRow("b", 1, ""))
	s.race(func(racer int) error {
		keys := []store.Key{key("a"), key("b")}
		if racer%2 == 1 {
			slices.Reverse(keys)
		}
		for done := 0; done < rounds; {
			result, err := s.store.Read(s.Context(), store.Query{Keys: keys})
			if err != nil {
				return err
			}
			var commit store.Commit
			for _, row := range result.Rows {
				commit = append(commit, store.Write{
					Row: store.Row{Key: row.Key, Version: store.Version(2 + racer*rounds + done), Counters: counter("n", row.Counters.Get("n")+1)},
					If:  store.IfVersion(row.Version),
				})
			}
			if err := s.apply(commit...); err == nil {
				done++
			} else if !store.IsCondition(err) && !errors.Is(err, store.ErrBusy) {
				return err
			}
		}
		return nil
	})
	rows := s.scan(store.Range{Partition: "p", Limit: 10})
	if len(rows) != 2 || rows[0].Counters.Get("n") != racers*rounds || rows[1].Counters.Get("n") != racers*rounds {
		s.Fatalf("got %+v, want both rows to count %d", rows, racers*rounds)
	}
}

func racingBlobs(s suite) {
	s.race(func(racer int) error {
		for i := range 4 {
			name, want := fmt.Sprintf("b/%d/%d", racer, i), Noise(racer*10+i, 9000+i*20000)
			if err := s.store.PutBlob(s.Context(), name, want); err != nil {
				return err
			}
			got, err := s.store.GetBlob(s.Context(), name, 0, int64(len(want)))
			if err != nil {
				return err
			}
			if !bytes.Equal(got, want) {
				return fmt.Errorf("blob %q came back changed", name)
			}
			if err := s.store.DeleteBlobs(s.Context(), name); err != nil {
				return err
			}
		}
		return nil
	})
	s.wantListing("", "")
}
