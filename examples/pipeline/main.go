// Command pipeline turns each order into one invoice and one shipment, exactly
// once, although a worker stalls and two of them handle the same order.
package main

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/examples/internal/local"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

var (
	orders    = wire.QueueAddress("orders")
	invoices  = wire.QueueAddress("invoices")
	shipments = wire.QueueAddress("shipments")
)

func main() { local.Run(run) }

// outputs is the stage's work. It must have no effect but the puts that it returns.
func outputs(order wire.Received) []wire.TransactionPut {
	return []wire.TransactionPut{
		{Destination: invoices, Messages: []wire.Message{client.Text("invoice for " + string(order.Body))}},
		{Destination: shipments, Messages: []wire.Message{client.Text("shipment of " + string(order.Body))}},
	}
}

func run(ctx context.Context, broker *client.Client) error {
	strict := wire.QueueChanges{SourceChanges: wire.SourceChanges{Ordering: wire.Set(wire.OrderingStrict)}}
	for _, queue := range []wire.Address{orders, invoices, shipments} {
		if _, _, err := broker.DeclareQueue(ctx, queue.Queue, strict); err != nil {
			return err
		}
	}
	// The way in is exactly once too: a put under the same key is stored once.
	for _, order := range []string{"order 1", "order 2", "order 2"} {
		if _, err := broker.PutOnce(ctx, orders, order, client.Text(order)); err != nil {
			return err
		}
	}

	stalled, err := broker.Get(ctx, orders, wire.GetRequest{Lease: new(wire.Seconds(0.05))})
	if err != nil {
		return err
	}
	late := stalled.Messages[0]
	fmt.Printf("worker A takes %s and stalls\n", late.Body)

	// Process commits each step's puts with its ack.
	err = broker.Process(ctx, orders, client.ConsumeOptions{Limit: 2}, func(_ context.Context, order wire.Received) ([]wire.TransactionPut, error) {
		fmt.Printf("worker B handles %s, attempt %d\n", order.Body, order.Attempt)
		return outputs(order), nil
	})
	if err != nil {
		return err
	}

	_, err = broker.Transact(ctx, wire.TransactionRequest{
		Ack: []wire.TransactionAck{{Source: orders, Receipts: []string{late.Receipt}}},
		Put: outputs(late),
	})
	fmt.Printf("worker A wakes and commits: %s\n", wire.CodeOf(err))

	for _, queue := range []wire.Address{orders, invoices, shipments} {
		var bodies []string
		for message, err := range broker.Messages(ctx, queue, "") {
			if err != nil {
				return err
			}
			bodies = append(bodies, string(message.Body))
		}
		fmt.Printf("%s holds %q\n", queue, bodies)
	}
	return nil
}
