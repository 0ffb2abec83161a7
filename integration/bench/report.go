package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"
)

func (o *options) report(out io.Writer, entrants []*entrant) error {
	shape := "a queue"
	if o.Topic {
		shape = "a topic"
	}
	fmt.Fprintf(out, "\n%d producers, %d consumers, %d-byte bodies, %d keys, %s; the median of %d runs of %s; %d cores, %s/%s\n\n",
		o.Producers, o.Consumers, o.Size, o.Keys, shape, o.Runs, o.Duration, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "batch\tsystem\tversion\tconfirms after\tthrough\tmessages/s\tslowest\tfastest\tx best peer")
	for _, batch := range o.Batches {
		bestPeer := 0.0
		for _, e := range entrants {
			if e.peer {
				bestPeer = max(bestPeer, median(e.rates[batch]))
			}
		}
		for _, e := range entrants {
			rates, multiple := e.rates[batch], "-"
			if bestPeer > 0 {
				multiple = fmt.Sprintf("%.2f", median(rates)/bestPeer)
			}
			fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%9s\t%9s\t%9s\t%s\n", batch, e.name, e.program.version, e.durability, e.chosen[batch],
				grouped(median(rates)), grouped(slices.Min(rates)), grouped(slices.Max(rates)), multiple)
		}
	}
	return table.Flush()
}

func median(rates []float64) float64 {
	sorted := slices.Sorted(slices.Values(rates))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// grouped writes a rate with commas.
func grouped(rate float64) string {
	digits := strconv.FormatFloat(rate, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
