package store

import (
	"slices"
	"time"
)

// Always reports whether the condition holds whatever the row is.
func (c Condition) Always() bool { return !c.Versioned && len(c.Bounds) == 0 }

// Holds evaluates the condition on a row as it stands, which may be missing.
func (c Condition) Holds(row Row) bool {
	if c.Versioned && row.Version != c.Version {
		return false
	}
	return len(c.Bounds) == 0 || row.Exists() && row.Counters.within(c.Bounds)
}

func (c Counters) within(bounds []Bound) bool {
	for _, bound := range bounds {
		if value := c.Get(bound.Name); value < bound.Min || value > bound.Max {
			return false
		}
	}
	return true
}

// Applied returns the row after the add, and leaves the given row as it is. It
// fails as Rows.Add does.
func (a Add) Applied(row Row) (Row, error) {
	if !row.Exists() || !row.Counters.within(a.Bounds) {
		return Row{}, &ConditionError{}
	}
	counters := slices.Clone(row.Counters)
	slot := func(name string) *int64 {
		for i := range counters {
			if counters[i].Name == name {
				return &counters[i].Value
			}
		}
		counters = append(counters, Counter{Name: name})
		return &counters[len(counters)-1].Value
	}
	for _, delta := range a.Deltas {
		value := slot(delta.Name)
		sum := *value + delta.Value
		if (sum > *value) != (delta.Value > 0) {
			return Row{}, limitf("counter %q of row %q would overflow", delta.Name, row.Key)
		}
		*value = sum
	}
	for _, set := range a.Sets {
		*slot(set.Name) = set.Value
	}
	row.Counters = counters
	if err := checkSize(row); err != nil {
		return Row{}, err
	}
	return row, nil
}

// Stored returns the row as every store reads it back: Expires keeps whole seconds.
func (r Row) Stored() Row {
	if !r.Expires.IsZero() {
		r.Expires = time.Unix(r.Expires.Unix(), 0)
	}
	return r
}
