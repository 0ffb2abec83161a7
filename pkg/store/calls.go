package store

import (
	"context"
	"errors"
)

// Get reads one row.
func Get(ctx context.Context, rows Rows, key Key) (Row, error) {
	result, err := rows.Read(ctx, Query{Keys: []Key{key}})
	if err != nil {
		return Row{}, err
	}
	return result.Rows[0], nil
}

// ReadAll is Read with every page continued until it is full or its range ends.
func ReadAll(ctx context.Context, rows Rows, query Query) (Result, error) {
	result, err := rows.Read(ctx, query)
	if err != nil {
		return Result{}, err
	}
	for i, wanted := range query.Ranges {
		page := &result.Pages[i]
		for page.Next != "" && len(page.Rows) < wanted.Limit {
			rest := wanted
			rest.After, rest.Limit = page.Next, wanted.Limit-len(page.Rows)
			more, err := rows.Read(ctx, Query{Ranges: []Range{rest}})
			if err != nil {
				return Result{}, err
			}
			page.Rows, page.Next = append(page.Rows, more.Pages[0].Rows...), more.Pages[0].Next
		}
	}
	return result, nil
}

// Scan reads a range up to its limit. Fewer rows than that mean that it ended.
func Scan(ctx context.Context, rows Rows, wanted Range) ([]Row, error) {
	result, err := ReadAll(ctx, rows, Query{Ranges: []Range{wanted}})
	if err != nil {
		return nil, err
	}
	return result.Pages[0].Rows, nil
}

// Apply makes one commit.
func Apply(ctx context.Context, rows Rows, writes ...Write) error {
	return rows.Write(ctx, writes)[0]
}

// ApplyEach makes each write a commit of its own, all in one round trip.
func ApplyEach(ctx context.Context, rows Rows, writes []Write) error {
	if len(writes) == 0 {
		return nil
	}
	commits := make([]Commit, len(writes))
	for i := range writes {
		commits[i] = writes[i : i+1]
	}
	return errors.Join(rows.Write(ctx, commits...)...)
}
