package main

import (
	"context"
	"errors"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

type queueCommands struct {
	Create queueCreateCommand `cmd:"" help:"Create a queue. If it exists, change the settings given."`
	List   queueListCommand   `cmd:"" help:"List the queues."`
	Show   queueShowCommand   `cmd:"" help:"Print a queue's settings and stats."`
	Update queueUpdateCommand `cmd:"" help:"Change a queue's settings."`
	Delete queueDeleteCommand `cmd:"" help:"Delete a queue."`
}

type queueArgument struct {
	Name queueName `arg:"" help:"The queue."`
}

func (a queueArgument) address() wire.Address { return wire.QueueAddress(string(a.Name)) }

type queueFlags struct {
	sourceFlags
	destinationFlags
	MaxDepth  *int64 `placeholder:"N" help:"Refuse puts beyond so many unacknowledged messages."`
	Expire    *span  `placeholder:"DURATION" help:"Discard messages that have waited so long."`
	Temporary *span  `placeholder:"DURATION" help:"Delete the queue once it is empty and has been unused so long."`

	Pull pullFlags `embed:"" prefix:"pull-" group:"Pulling (these replace the pull whole)"`
}

func (f *queueFlags) changes(ctx context.Context, console *console, broker *client.Client, address wire.Address, e *edits) (wire.QueueChanges, error) {
	pull, err := f.Pull.pull(ctx, console)
	if err != nil {
		return wire.QueueChanges{}, err
	}
	source, err := f.sourceFlags.changes(ctx, console, broker, address, e)
	return wire.QueueChanges{
		SourceChanges:      source,
		DestinationChanges: f.destinationFlags.changes(e),
		MaxDepth:           change(e, "max-depth", f.MaxDepth),
		Expire:             change(e, "expire", optionalSeconds(f.Expire)),
		Temporary:          change(e, "temporary", optionalSeconds(f.Temporary)),
		Pull:               change(e, "pull", pull),
	}, err
}

type queueCreateCommand struct {
	queueArgument
	Sequential bool `xor:"preset" help:"One partition in strict order, which stops at a failed message until it is retried or skipped."`
	Continuous bool `xor:"preset" help:"No order, so a failed message is set aside and the rest flow."`
	Partitions *int `placeholder:"1" help:"Fixed for the queue's life."`
	queueFlags
}

func (c *queueCreateCommand) Validate() error {
	if c.Sequential && (c.Ordering != nil || c.Partitions != nil || c.DeadLetter != nil) {
		return errors.New("--sequential means one partition, strict order and no dead-letter queue: leave out --partitions, --ordering and --dead-letter")
	}
	if c.Continuous && c.Ordering != nil {
		return errors.New("--continuous means --ordering none: give only one of them")
	}
	return nil
}

func (c *queueCreateCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	edits := newEdits(nil)
	changes, err := c.changes(ctx, console, broker, c.address(), edits)
	if err != nil {
		return err
	}
	changes.Partitions = change(edits, "partitions", c.Partitions)
	if c.Sequential {
		changes.Partitions, changes.Ordering, changes.DeadLetter = wire.Set(1), wire.Set(wire.OrderingStrict), wire.Reset[string]()
	}
	if c.Continuous {
		changes.Ordering = wire.Set(wire.OrderingNone)
	}
	_, created, err := broker.DeclareQueue(ctx, string(c.Name), changes)
	return edits.report(console, c.address(), created, err)
}

type queueUpdateCommand struct {
	queueArgument
	queueFlags
	resetFlag
}

func (c *queueUpdateCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	edits := newEdits(c.Reset)
	changes, err := c.changes(ctx, console, broker, c.address(), edits)
	if err != nil {
		return err
	}
	if err := edits.check(); err != nil {
		return err
	}
	if _, err := broker.Queue(ctx, string(c.Name)); err != nil {
		return err
	}
	_, created, err := broker.DeclareQueue(ctx, string(c.Name), changes)
	return edits.report(console, c.address(), created, err)
}

type queueListCommand struct{ listFlags }

func (c *queueListCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	return list(console, c.JSON, broker.Queues(ctx), sourceHeader, func(queue wire.Queue) []string {
		return sourceCells(queue.Name, queue.SourceSettings, targetCell(queue.Target, queue.Pull), queue.Stats)
	})
}

type queueShowCommand struct{ queueArgument }

func (c *queueShowCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	queue, err := broker.Queue(ctx, string(c.Name))
	if err != nil {
		return err
	}
	return printIndented(console, queue)
}

type queueDeleteCommand struct {
	queueArgument
	forceFlag
}

func (c *queueDeleteCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	return c.delete(ctx, console, broker, c.address())
}
