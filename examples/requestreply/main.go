// Command requestreply asks a price service three questions at once. Each reply
// finds its requester by correlation id, through one temporary queue.
package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/examples/internal/local"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

var quotes = wire.QueueAddress("quotes")

func main() {
	local.Run(func(ctx context.Context, broker *client.Client) error {
		if _, _, err := broker.DeclareQueue(ctx, quotes.Queue, wire.QueueChanges{}); err != nil {
			return err
		}
		ctx, stop := context.WithCancel(ctx)
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return broker.Respond(ctx, quotes, client.ConsumeOptions{}, quote) })
		group.Go(func() error {
			defer stop()
			return ask(ctx, broker, "coffee", "tea", "cocoa")
		})
		return group.Wait()
	})
}

var prices = map[string]string{"coffee": "3.20", "tea": "2.50"}

// quote is the service. Its reply and the request's ack are one transaction.
func quote(_ context.Context, request wire.Received) (wire.Message, error) {
	if price, sold := prices[string(request.Body)]; sold {
		return client.Text(price), nil
	}
	// An error would have the request retried. A refusal is an answer.
	return client.Text("not sold here"), nil
}

func ask(ctx context.Context, broker *client.Client, items ...string) error {
	requester := broker.NewRequester("")
	replies := make([]wire.Received, len(items))
	var asking errgroup.Group
	for i, item := range items {
		asking.Go(func() (err error) {
			replies[i], err = requester.Request(ctx, quotes, client.Text(item))
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return err
	}
	for i, item := range items {
		fmt.Printf("%s: %s\n", item, replies[i].Body)
	}
	return requester.Close(ctx)
}
