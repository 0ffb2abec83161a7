package main

import (
	"context"
	"strconv"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

type topicCommands struct {
	Create topicCreateCommand `cmd:"" help:"Create a topic. If it exists, change the settings given."`
	List   topicListCommand   `cmd:"" help:"List the topics."`
	Show   topicShowCommand   `cmd:"" help:"Print a topic's settings and offsets."`
	Update topicUpdateCommand `cmd:"" help:"Change a topic's settings."`
	Delete topicDeleteCommand `cmd:"" help:"Delete a topic."`
}

type topicArgument struct {
	Name topicName `arg:"" help:"The topic."`
}

func (a topicArgument) address() wire.Address { return wire.TopicAddress(string(a.Name)) }

type topicCreateCommand struct {
	topicArgument
	Partitions *int `placeholder:"8" help:"Fixed for the topic's life."`
	destinationFlags
}

func (c *topicCreateCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	edits := newEdits(nil)
	changes := wire.TopicChanges{DestinationChanges: c.changes(edits)}
	changes.Partitions = change(edits, "partitions", c.Partitions)
	_, created, err := broker.DeclareTopic(ctx, string(c.Name), changes)
	return edits.report(console, c.address(), created, err)
}

type topicUpdateCommand struct {
	topicArgument
	destinationFlags
	resetFlag
}

func (c *topicUpdateCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	edits := newEdits(c.Reset)
	changes := wire.TopicChanges{DestinationChanges: c.changes(edits)}
	if err := edits.check(); err != nil {
		return err
	}
	if _, err := broker.Topic(ctx, string(c.Name)); err != nil {
		return err
	}
	_, created, err := broker.DeclareTopic(ctx, string(c.Name), changes)
	return edits.report(console, c.address(), created, err)
}

type topicListCommand struct{ listFlags }

func (c *topicListCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	return list(console, c.JSON, broker.Topics(ctx), []string{"NAME", "PARTITIONS"}, func(topic wire.Topic) []string {
		return []string{topic.Name, strconv.Itoa(topic.Partitions)}
	})
}

type topicShowCommand struct{ topicArgument }

func (c *topicShowCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	topic, err := broker.Topic(ctx, string(c.Name))
	if err != nil {
		return err
	}
	return printIndented(console, topic)
}

type topicDeleteCommand struct {
	topicArgument
	forceFlag
}

func (c *topicDeleteCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	return c.delete(ctx, console, broker, c.address())
}
