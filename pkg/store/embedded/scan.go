package embedded

import (
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/millrace/millrace/pkg/store"
)

func inRange(key store.Key, wanted store.Range) bool {
	return key.Partition == wanted.Partition && key.Sort > wanted.After && (wanted.Through == "" || key.Sort <= wanted.Through)
}

// pageMeter tells when a page has all the rows or bytes that it may hold.
type pageMeter struct{ rowsLeft, bytes int }

func (m *pageMeter) filledBy(row store.Row) bool {
	m.rowsLeft--
	m.bytes += store.RowSize(row)
	return m.rowsLeft <= 0 || m.bytes >= store.MaxPageSize
}

// page reads the start of a range. It is empty only at the range's end.
func (t *table) page(wanted store.Range) (store.Page, error) {
	var page store.Page
	if wanted.Through != "" && wanted.Through <= wanted.After {
		return page, nil
	}
	bounds := pebble.IterOptions{
		LowerBound: append(appendKey(nil, store.Key{Partition: wanted.Partition, Sort: wanted.After}), 0),
		UpperBound: append([]byte(wanted.Partition), 1),
	}
	if wanted.Through != "" {
		bounds.UpperBound = append(appendKey(nil, store.Key{Partition: wanted.Partition, Sort: wanted.Through}), 0)
	}
	// Dirty rows come first: one that a checkpoint takes meanwhile is then in Pebble.
	dirty := t.dirtyPage(wanted)
	saved, err := t.db.NewIter(&bounds)
	if err != nil {
		return page, err
	}
	meter := pageMeter{rowsLeft: wanted.Limit}
	err = view{dirty: dirty, saved: saved}.consume(func(row store.Row) bool {
		page.Rows = append(page.Rows, row)
		if meter.filledBy(row) {
			page.Next = row.Key.Sort
		}
		return page.Next == ""
	})
	if err != nil {
		return store.Page{}, pebbleError(err, "the rows of %q after %q", wanted.Partition, wanted.After)
	}
	return page, nil
}

// dirtyPage returns enough of a range's dirty rows to fill a page, and the deletions among them.
func (t *table) dirtyPage(wanted store.Range) (rows []store.Row) {
	start := &entry{row: store.Row{Key: store.Key{Partition: wanted.Partition, Sort: wanted.After + "\x00"}}}
	meter := pageMeter{rowsLeft: wanted.Limit}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.order.AscendGreaterOrEqual(start, func(e *entry) bool {
		if !inRange(e.row.Key, wanted) {
			return false
		}
		rows = append(rows, e.row)
		return !e.row.Exists() || !meter.filledBy(e.row)
	})
	return rows
}

// eachPage visits a range page by page, with no limit on the total.
func (t *table) eachPage(wanted store.Range, visit func([]store.Row) error) error {
	if wanted.Limit == 0 {
		wanted.Limit = math.MaxInt
	}
	for {
		page, err := t.page(wanted)
		if err != nil || len(page.Rows) == 0 {
			return err
		}
		if err := visit(page.Rows); err != nil || page.Next == "" {
			return err
		}
		wanted.After = page.Next
	}
}

// view is dirty rows, in order, laid over an iterator of Pebble's.
type view struct {
	dirty []store.Row
	saved *pebble.Iterator
}

// snapshot views the whole table as it is at one moment.
func (t *table) snapshot() (view, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	dirty := make([]store.Row, 0, len(t.dirty))
	t.order.Ascend(func(e *entry) bool {
		dirty = append(dirty, e.row)
		return true
	})
	saved, err := t.db.NewIter(nil)
	return view{dirty: dirty, saved: saved}, err
}

// consume visits the rows that exist, in order, until visit returns false. It closes the view.
func (v view) consume(visit func(store.Row) bool) error {
	return errors.Join(v.merge(visit), v.saved.Close())
}

func (v view) merge(visit func(store.Row) bool) error {
	for more := v.saved.First(); more; more = v.saved.Next() {
		key, hidden := parseKey(string(v.saved.Key())), false
		for ; len(v.dirty) > 0 && compareKeys(v.dirty[0].Key, key) <= 0; v.dirty = v.dirty[1:] {
			hidden = v.dirty[0].Key == key
			if v.dirty[0].Exists() && !visit(v.dirty[0]) {
				return nil
			}
		}
		if hidden {
			continue
		}
		encoded, err := v.saved.ValueAndErr()
		if err != nil {
			return err
		}
		row, err := parseBody(key, encoded)
		if err != nil || !visit(row) {
			return err
		}
	}
	if v.saved.Error() != nil {
		return nil //nolint:nilerr // Closing the iterator reports it.
	}
	for _, row := range v.dirty {
		if row.Exists() && !visit(row) {
			break
		}
	}
	return nil
}
