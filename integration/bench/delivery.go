package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"

	"github.com/millrace/millrace/integration/serverig"
)

// deliveryResults are what --delivery measures. The rates are by batch size.
type deliveryResults struct {
	latencies
	local, forwarded map[int][]float64
}

func (o *options) runDelivery(ctx context.Context, out, progress io.Writer) error {
	program, err := serverig.Build()
	if err != nil {
		return err
	}
	results := deliveryResults{local: map[int][]float64{}, forwarded: map[int][]float64{}}
	for run := 1; run <= o.Runs; run++ {
		samples, err := o.measureLatency(ctx, program)
		if err != nil {
			return fmt.Errorf("latency: %w", err)
		}
		fmt.Fprintf(progress, "latency     run %d  get %.2f ms, webhook %.2f ms\n", run, median(samples.get), median(samples.webhook))
		results.get, results.webhook = append(results.get, samples.get...), append(results.webhook, samples.webhook...)

		for _, batch := range o.Batches {
			load := workload{options: *o, batch: batch}
			local, err := load.measure(ctx, startMillrace, program)
			if err != nil {
				return fmt.Errorf("put and get, batches of %d: %w", batch, err)
			}
			forwarded, err := load.measureForwarding(ctx, program)
			if err != nil {
				return fmt.Errorf("forwarding what was put in batches of %d: %w", batch, err)
			}
			fmt.Fprintf(progress, "batch %-5d run %d  local %s, forwarded %s messages/s\n", batch, run, grouped(local), grouped(forwarded))
			results.local[batch], results.forwarded[batch] = append(results.local[batch], local), append(results.forwarded[batch], forwarded)
		}
	}
	return o.reportDelivery(out, results)
}

func (o *options) reportDelivery(out io.Writer, results deliveryResults) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%d-byte bodies, fsync on; %d runs of %s; %d cores, %s/%s\n", o.Size, o.Runs, o.Duration, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)

	fmt.Fprintf(table, "\nFrom the start of a put to its handler: %d single messages each way, %s apart\n\n", len(results.get), o.Gap)
	fmt.Fprintln(table, "through\tmedian ms\t99th percentile ms")
	fmt.Fprintf(table, "a waiting get\t%.2f\t%.2f\n", median(results.get), percentile99(results.get))
	fmt.Fprintf(table, "a webhook\t%.2f\t%.2f\n", median(results.webhook), percentile99(results.webhook))
	fmt.Fprintf(table, "the webhook adds\t%.2f\t\n", median(results.webhook)-median(results.get))

	fmt.Fprintf(table, "\nA backlog over one link between two servers, beside put and get on one (%d producers, %d consumers); medians\n\n", o.Producers, o.Consumers)
	fmt.Fprintln(table, "put in batches of\tlocal messages/s\tforwarded messages/s\tx local")
	for _, batch := range o.Batches {
		local, forwarded := median(results.local[batch]), median(results.forwarded[batch])
		fmt.Fprintf(table, "%d\t%9s\t%9s\t%.2f\n", batch, grouped(local), grouped(forwarded), forwarded/local)
	}
	return table.Flush()
}

// percentile99 is the least sample that 99 in 100 do not exceed.
func percentile99(samples []float64) float64 {
	return slices.Sorted(slices.Values(samples))[(len(samples)*99+99)/100-1]
}
