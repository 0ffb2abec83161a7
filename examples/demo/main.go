// Command demo shows the four verbs on an embedded broker: put and get through a
// queue, and subscribe and poll on a topic.
package main

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/examples/internal/local"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

func main() {
	local.Run(func(ctx context.Context, broker *client.Client) error {
		fmt.Println("A queue hands each message to one consumer.")
		if err := showQueue(ctx, broker); err != nil {
			return err
		}
		fmt.Println("\nA topic gives every message to each subscription.")
		if err := showTopic(ctx, broker); err != nil {
			return err
		}
		fmt.Println("\nFor a broker that stays up: go run ./cmd/millrace serve")
		return nil
	})
}

func showQueue(ctx context.Context, broker *client.Client) error {
	if _, _, err := broker.DeclareQueue(ctx, "orders", wire.QueueChanges{}); err != nil {
		return err
	}
	orders := wire.QueueAddress("orders")
	if err := put(ctx, broker, orders, "2 coffees", "1 tea"); err != nil {
		return err
	}
	return take(ctx, broker, "get", orders)
}

func showTopic(ctx context.Context, broker *client.Client) error {
	if _, _, err := broker.DeclareTopic(ctx, "clicks", wire.TopicChanges{}); err != nil {
		return err
	}
	readers := []wire.Address{wire.SubscriptionAddress("clicks", "billing"), wire.SubscriptionAddress("clicks", "audit")}
	for _, reader := range readers {
		if _, _, err := broker.Subscribe(ctx, reader.Topic, reader.Subscription, wire.SubscriptionChanges{}); err != nil {
			return err
		}
		show("subscribe", reader, "created")
	}
	if err := put(ctx, broker, wire.TopicAddress("clicks"), "/home", "/checkout"); err != nil {
		return err
	}
	for _, reader := range readers {
		if err := take(ctx, broker, "poll", reader); err != nil {
			return err
		}
	}
	return nil
}

func put(ctx context.Context, broker *client.Client, destination wire.Address, bodies ...string) error {
	var messages []wire.Message
	for _, body := range bodies {
		messages = append(messages, client.Text(body))
	}
	stored, err := broker.Put(ctx, destination, messages...)
	if err != nil {
		return err
	}
	show("put", destination, fmt.Sprintf("%q, %d stored", bodies, len(stored)))
	return nil
}

// take leases what a source holds, and acks it. Get serves both get and poll.
func take(ctx context.Context, broker *client.Client, verb string, source wire.Address) error {
	reply, err := broker.Get(ctx, source, wire.GetRequest{Max: new(10), Wait: 5})
	if err != nil {
		return err
	}
	var bodies, receipts []string
	for _, message := range reply.Messages {
		bodies, receipts = append(bodies, string(message.Body)), append(receipts, message.Receipt)
	}
	if _, err := broker.Ack(ctx, source, receipts...); err != nil {
		return err
	}
	after, err := broker.Source(ctx, source)
	if err != nil {
		return err
	}
	show(verb, source, fmt.Sprintf("%q, %d left after the ack", bodies, after.Stats.Depth))
	return nil
}

func show(verb string, address wire.Address, result string) {
	fmt.Printf("  %-10s %-36s %s\n", verb, address, result)
}
