package main

import (
	"context"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

type subscriptionCommands struct {
	Create subscribeCommand          `cmd:"" help:"The same as millrace subscribe."`
	List   subscriptionListCommand   `cmd:"" help:"List a topic's subscriptions."`
	Show   subscriptionShowCommand   `cmd:"" help:"Print a subscription's settings and stats."`
	Update subscriptionUpdateCommand `cmd:"" help:"Change a subscription's settings."`
	Delete subscriptionDeleteCommand `cmd:"" help:"Delete a subscription."`
}

type subscriptionFlags struct {
	Filter []pair `sep:"none" placeholder:"NAME=VALUE" help:"Deliver only messages with this attribute. Repeat a name to allow several values; different names must all match."`
	sourceFlags
}

func (f *subscriptionFlags) changes(ctx context.Context, console *console, broker *client.Client, address wire.Address, e *edits) (wire.SubscriptionChanges, error) {
	var filter *wire.Filter
	if len(f.Filter) > 0 {
		filter = &wire.Filter{Attributes: map[string][]string{}}
		for _, allowed := range f.Filter {
			filter.Attributes[allowed.name] = append(filter.Attributes[allowed.name], allowed.value)
		}
	}
	source, err := f.sourceFlags.changes(ctx, console, broker, address, e)
	return wire.SubscriptionChanges{SourceChanges: source, Filter: change(e, "filter", filter)}, err
}

type subscribeCommand struct {
	subscriptionArguments
	From position `placeholder:"latest" help:"Where a new one starts: earliest, latest, an RFC 3339 time, or offsets such as 0=42,3=7."`
	subscriptionFlags
}

func (c *subscribeCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	edits := newEdits(nil)
	changes, err := c.changes(ctx, console, broker, c.address(), edits)
	if err != nil {
		return err
	}
	changes.From = c.From.to
	_, created, err := broker.Subscribe(ctx, string(c.Topic), string(c.Name), changes)
	if err == nil && !created && !changes.From.IsZero() {
		console.warn("the subscription already exists, so --from did not move it: `millrace seek` does that")
	}
	return edits.report(console, c.address(), created, err)
}

type subscriptionUpdateCommand struct {
	subscriptionArguments
	subscriptionFlags
	resetFlag
}

func (c *subscriptionUpdateCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	edits := newEdits(c.Reset)
	changes, err := c.changes(ctx, console, broker, c.address(), edits)
	if err != nil {
		return err
	}
	if err := edits.check(); err != nil {
		return err
	}
	if _, err := broker.Source(ctx, c.address()); err != nil {
		return err
	}
	_, created, err := broker.Subscribe(ctx, string(c.Topic), string(c.Name), changes)
	return edits.report(console, c.address(), created, err)
}

type subscriptionListCommand struct {
	Topic topicName `arg:"" help:"The topic."`
	listFlags
}

func (c *subscriptionListCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	return list(console, c.JSON, broker.Subscriptions(ctx, string(c.Topic)), sourceHeader, func(subscription wire.Subscription) []string {
		return sourceCells(subscription.Name, subscription.SourceSettings, targetCell(subscription.Target, wire.Pull{}), subscription.Stats)
	})
}

type subscriptionShowCommand struct{ subscriptionArguments }

func (c *subscriptionShowCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	subscription, err := broker.Subscription(ctx, string(c.Topic), string(c.Name))
	if err != nil {
		return err
	}
	return printIndented(console, subscription)
}

type subscriptionDeleteCommand struct {
	subscriptionArguments
	forceFlag
}

func (c *subscriptionDeleteCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	return c.delete(ctx, console, broker, c.address())
}
