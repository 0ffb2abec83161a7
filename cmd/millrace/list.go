package main

import (
	"cmp"
	"iter"
	"strconv"

	"github.com/millrace/millrace/pkg/wire"
)

type listFlags struct {
	JSON bool `help:"Print each as a line of JSON."`
}

// list prints items as a table, or as lines of JSON.
func list[Item any](console *console, asJSON bool, items iter.Seq2[Item, error], header []string, cells func(Item) []string) error {
	table := console.table(header...)
	for item, err := range items {
		if err == nil && asJSON {
			err = printJSON(console, item)
		} else if err == nil {
			err = table.row(cells(item)...)
		}
		if err != nil {
			return cmp.Or(err, table.flush())
		}
	}
	return table.flush()
}

func each[Item any](items []Item) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

var sourceHeader = []string{"NAME", "DEPTH", "LEASED", "DELAYED", "HELD", "ORDERING", "PAUSED", "TARGET", "TARGET ERROR"}

func sourceCells(name string, settings wire.SourceSettings, target string, stats wire.SourceStats) []string {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	return []string{
		name, number(stats.Depth), number(stats.Leased), number(stats.Delayed), number(stats.Held),
		string(settings.Ordering), strconv.FormatBool(settings.Paused), target, cmp.Or(stats.TargetError, "-"),
	}
}
