package storetest

import (
	"fmt"

	"github.com/millrace/millrace/pkg/store"
)

func ranges(s suite) {
	var rows []store.Row
	for i, sort := range []string{" ", "10", "9", "B", "a", "a ", "aa", "b", "~"} {
		rows = append(rows, textRow(sort, store.Version(i+1), sort))
	}
	s.putRows(rows...)
	for _, neighbour := range []string{"o", "p ", "pa", "q"} {
		s.putRows(store.Row{Key: store.Key{Partition: neighbour, Sort: "a"}, Version: 1})
	}
	cases := []struct {
		wanted store.Range
		want   []store.Row
	}{
		{store.Range{Partition: "p", Limit: 100}, rows},
		{store.Range{Partition: "p", Limit: 1}, rows[:1]},
		{store.Range{Partition: "p", Limit: len(rows)}, rows},
		{store.Range{Partition: "p", After: "a", Limit: 100}, rows[5:]},
		{store.Range{Partition: "p", Through: "a", Limit: 100}, rows[:5]},
		{store.Range{Partition: "p", After: "9", Through: "aa", Limit: 100}, rows[3:7]},
		{store.Range{Partition: "p", After: "9", Through: "aa", Limit: 2}, rows[3:5]},
		{store.Range{Partition: "p", After: "A", Through: "ab", Limit: 100}, rows[3:7]},
		{store.Range{Partition: "p", After: "a", Through: "a", Limit: 100}, nil},
		{store.Range{Partition: "p", After: "b", Through: "a", Limit: 100}, nil},
		{store.Range{Partition: "p", After: "~", Limit: 100}, nil},
		{store.Range{Partition: "none", Limit: 100}, nil},
	}
	query := store.Query{Keys: []store.Key{rows[2].Key}}
	for _, c := range cases {
		query.Ranges = append(query.Ranges, c.wanted)
	}
	result, err := store.ReadAll(s.Context(), s.store, query)
	s.must(err)
	s.wantRows(result.Rows, rows[2])
	for i, c := range cases {
		s.Logf("range %+v", c.wanted)
		s.wantRows(result.Pages[i].Rows, c.want...)
	}
	for _, limit := range []int{1, 3, 4} {
		s.wantRows(s.pageThrough(limit), rows...)
	}
}

// pageThrough follows Next through the partition, checking each page's bounds.
func (s suite) pageThrough(limit int) []store.Row {
	s.Helper()
	var rows []store.Row
	wanted := store.Range{Partition: "p", Limit: limit}
	for {
		result, err := s.store.Read(s.Context(), store.Query{Ranges: []store.Range{wanted}})
		s.must(err)
		page, size := result.Pages[0], 0
		for _, row := range page.Rows {
			size += store.RowSize(row)
		}
		if len(page.Rows) > limit || size > store.MaxPageSize+store.MaxRowSize {
			s.Fatalf("a page has %d rows and %d bytes for a limit of %d", len(page.Rows), size, limit)
		}
		rows = append(rows, page.Rows...)
		if page.Next == "" {
			return rows
		}
		if page.Next <= wanted.After {
			s.Fatalf("the page after %q continues after %q", wanted.After, page.Next)
		}
		wanted.After = page.Next
	}
}

func rangesSeeEveryChange(s suite) {
	all := store.Range{Partition: "p", Limit: 10}
	a, b, c := textRow("a", 1, "a"), textRow("b", 2, "b"), textRow("c", 3, "c")
	s.wantRows(s.scan(all))
	s.putRows(a, c)
	s.wantRows(s.scan(all), a, c)
	s.putRows(b)
	s.wantRows(s.scan(all), a, b, c)

	a = textRow("a", 4, "again")
	s.must(s.apply(put(a), store.Remove(b.Key)))
	s.wantRows(s.scan(all), a, c)

	c, err := s.store.Add(s.Context(), store.Add{Key: c.Key, Deltas: counter("n", 1)})
	s.must(err)
	s.wantRows(s.scan(all), a, c)
}

func largeRangesComeInPages(s suite) {
	var rows []store.Row
	for i := range 8 {
		rows = append(rows, store.Row{Key: key(fmt.Sprint(i)), Version: 1, Value: Noise(i, 250<<10)})
	}
	s.putRows(rows...)
	s.wantRows(s.pageThrough(100), rows...)
}
