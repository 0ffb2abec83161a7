package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

type keyCommands struct {
	Create keyCreateCommand `cmd:"" help:"Mint an API key and print its secret, once. From the first key on, every call needs one."`
	List   keyListCommand   `cmd:"" help:"List the API keys."`
	Delete keyDeleteCommand `cmd:"" help:"Revoke an API key."`
}

type keyCreateCommand struct {
	Name    string   `arg:"" help:"Who or what will use it. The log shows this name."`
	All     bool     `help:"Every right on everything."`
	Put     []string `sep:"none" placeholder:"PREFIX" help:"May put to the addresses that start so, such as queues/orders or topics/. Repeat the flag for more."`
	Consume []string `sep:"none" placeholder:"PREFIX" help:"May consume from them."`
	Admin   []string `sep:"none" placeholder:"PREFIX" help:"May create, change and delete them."`
	JSON    bool     `help:"Print the whole key as JSON."`
}

func (c *keyCreateCommand) Validate() error {
	if c.All == (len(c.Put)+len(c.Consume)+len(c.Admin) > 0) {
		return errors.New("give either --all, or rights with --put, --consume and --admin")
	}
	return nil
}

func (c *keyCreateCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	rights := wire.Rights{Put: c.Put, Consume: c.Consume, Admin: c.Admin}
	if c.All {
		rights = auth.Everything()
	} else if existing, err := broker.ListKeys(ctx, wire.PageRequest{Limit: 1}); err == nil && len(existing.Keys) == 0 {
		return errors.New("the first key closes the broker to calls without one, and could never mint more than its own rights: " +
			"run `millrace key create admin --all` first")
	}
	key, err := broker.CreateKey(ctx, wire.KeyRequest{Name: c.Name, Rights: rights})
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(console, key)
	}
	console.warn("created key %s: keep its secret for MILLRACE_KEY, as it cannot be shown again", key.ID)
	return console.say("%s", key.Secret)
}

type keyListCommand struct{ listFlags }

func (c *keyListCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	header := []string{"ID", "NAME", "CREATED", "PUT", "CONSUME", "ADMIN"}
	return list(console, c.JSON, broker.Keys(ctx), header, func(key wire.Key) []string {
		return []string{
			key.ID, key.Name, key.CreatedAt.UTC().Format(time.RFC3339),
			prefixCell(key.Rights.Put), prefixCell(key.Rights.Consume), prefixCell(key.Rights.Admin),
		}
	})
}

func prefixCell(prefixes []string) string {
	switch {
	case len(prefixes) == 0:
		return "-"
	case slices.Contains(prefixes, ""):
		return "everything"
	default:
		return strings.Join(prefixes, ",")
	}
}

type keyDeleteCommand struct {
	ID string `arg:"" help:"The key's id, as key list shows it."`
}

func (c *keyDeleteCommand) Run(ctx context.Context, console *console, broker *client.Client) error {
	if err := broker.DeleteKey(ctx, c.ID); err != nil {
		return err
	}
	return console.say("deleted key %s", c.ID)
}
