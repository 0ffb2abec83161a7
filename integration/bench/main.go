// Command bench measures Millrace beside Redis Streams and NATS JetStream.
//
// Each run starts a fresh server as a separate process on loopback, with its data
// on the same disk as the others'. Producers wait for each confirmation, consumers
// ack, and every message must arrive once and intact. The clock runs from the
// first put to the last delivery.
//
// With --delivery it measures Millrace's pushing instead: a webhook's latency beside
// a waiting get's, and the forwarding of a backlog beside local put and get.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/millrace/millrace/integration/serverig"
	"github.com/millrace/millrace/pkg/wire"
)

type options struct {
	Systems   []string      `default:"millrace,millrace-json,redis,nats,nats-fsync" enum:"millrace,millrace-json,redis,nats,nats-fsync" help:"What to measure (${default})."`
	Batches   []int         `default:"1,100,1000" help:"Messages in each put and get."`
	Duration  time.Duration `default:"4s" help:"How long producers put in each run."`
	Runs      int           `default:"3" help:"Runs of each case. The systems take turns, and the median counts."`
	Producers int           `default:"8" help:"Producers, each waiting for its confirmations."`
	Consumers int           `default:"8" help:"Consumers, which share the messages and ack them."`
	Size      int           `default:"1024" help:"Bytes in each body."`
	Keys      int           `help:"Spread the messages over so many keys. Only Millrace then keeps each key in order."`
	Topic     bool          `help:"Use a Millrace topic and subscription instead of a queue."`
	Dir       string        `placeholder:"DIR" help:"Where the servers keep their data. The default is .tools/bench; a RAM disk would make fsync free."`

	Delivery bool          `help:"Measure a webhook's latency and the rate of forwarding, instead of comparing systems."`
	Gap      time.Duration `default:"10ms" help:"With --delivery, the quiet time before each message whose latency is taken."`
}

func (o *options) Validate() error {
	switch {
	case o.Duration <= 0 || o.Runs < 1 || o.Producers < 1 || o.Consumers < 1 || o.Keys < 0 || len(o.Batches) == 0:
		return errors.New("--duration, --runs, --producers, --consumers and --batches must be positive")
	case slices.Min(o.Batches) < 1 || slices.Max(o.Batches) > wire.MaxBatch:
		return fmt.Errorf("a batch is 1 to %d messages", wire.MaxBatch)
	case o.Size < labelSize || o.Size > wire.MaxRequestBytes/slices.Max(o.Batches)-64:
		return fmt.Errorf("--size must be at least %d, and a batch must fit %d bytes", labelSize, wire.MaxRequestBytes)
	default:
		return nil
	}
}

func main() {
	var chosen options
	command := kong.Parse(&chosen, kong.Name("bench"), kong.Description("Measure Millrace beside Redis Streams and NATS JetStream."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := chosen.run(ctx, os.Stdout, os.Stderr)
	stop()
	command.FatalIfErrorf(err)
}

func (o *options) run(ctx context.Context, out, progress io.Writer) error {
	root, err := serverig.ModuleRoot()
	if err != nil {
		return err
	}
	tools := filepath.Join(root, ".tools")
	if o.Dir == "" {
		o.Dir = filepath.Join(tools, "bench")
	}
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return err
	}
	if o.Delivery {
		return o.runDelivery(ctx, out, progress)
	}
	var entrants []*entrant
	for _, system := range systems {
		if !slices.Contains(o.Systems, system.name) {
			continue
		}
		fmt.Fprintln(progress, "preparing", system.name)
		program, err := system.install(ctx, tools)
		if err != nil {
			return err
		}
		entrants = append(entrants, &entrant{system: system, program: program, rates: map[int][]float64{}, chosen: map[int]string{}})
	}
	for _, batch := range o.Batches {
		if err := o.race(ctx, entrants, batch, progress); err != nil {
			return err
		}
	}
	return o.report(out, entrants)
}

// entrant is an installed system and its results, by batch size.
type entrant struct {
	system
	program program
	chosen  map[int]string
	rates   map[int][]float64
}

// race measures every entrant at one batch size.
func (o *options) race(ctx context.Context, entrants []*entrant, batch int, progress io.Writer) error {
	try := func(e *entrant, api string, duration time.Duration, label string) (float64, error) {
		load := workload{options: *o, batch: batch, api: api}
		load.Duration = duration
		rate, err := load.measure(ctx, e.start, e.program.path)
		if err != nil {
			return 0, fmt.Errorf("%s (%s), batches of %d: %w", e.name, api, batch, err)
		}
		fmt.Fprintf(progress, "batch %-5d %-7s %-14s %-18s %9s messages/s\n", batch, label, e.name, api, grouped(rate))
		return rate, nil
	}
	// Which of a system's APIs is best depends on the batch and on fsync, so try them.
	for _, e := range entrants {
		if e.chosen[batch] = e.apis[0]; len(e.apis) == 1 {
			continue
		}
		best := 0.0
		for _, api := range e.apis {
			rate, err := try(e, api, o.Duration/2, "trial")
			if err != nil {
				return err
			}
			if rate > best {
				best, e.chosen[batch] = rate, api
			}
		}
	}
	for run := range o.Runs {
		for _, e := range entrants {
			rate, err := try(e, e.chosen[batch], o.Duration, fmt.Sprint("run ", run+1))
			if err != nil {
				return err
			}
			e.rates[batch] = append(e.rates[batch], rate)
		}
	}
	return nil
}
