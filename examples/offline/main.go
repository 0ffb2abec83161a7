// Command offline shows store-and-forward. Two sellers take orders into brokers on
// their laptops, which forward them to the office's whenever there is a link. There
// a webhook handles them. Links fail and brokers are killed, and still every order
// reaches the office once and is handled in its laptop's order.
//
// The three brokers are real millrace serve processes, built from this tree.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

var (
	outbox = wire.QueueAddress("outbox")
	orders = wire.QueueAddress("orders")
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "millrace-offline-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	s := &story{office: &site{name: "office"}, book: newOrderBook()}
	s.laptops = []*laptop{{site: site{name: "north"}}, {site: site{name: "south"}}}
	for _, site := range []*site{s.office, &s.laptops[0].site, &s.laptops[1].site} {
		if err := site.start(dir); err != nil {
			return err
		}
		defer site.kill()
	}

	secret := client.NewWebhookSecret()
	webhook, err := (&client.Receiver{OnMessage: s.book.enter}).Webhook(ctx, secret)
	if err != nil {
		return err
	}
	handler := httptest.NewServer(webhook)
	defer handler.Close()
	defer cancel() // Before the handler's server waits for its calls.
	if err := push(ctx, s.office, orders, wire.Target{URL: handler.URL, Secret: secret}); err != nil {
		return err
	}
	for _, laptop := range s.laptops {
		laptop.link = newLink(s.office.address)
		defer laptop.link.Close()
		// Off loopback, this would be an https URL with a Key.
		target := wire.Target{Broker: wire.Brokers{laptop.link.URL}, Destination: orders.String()}
		if err := push(ctx, &laptop.site, outbox, target); err != nil {
			return err
		}
	}
	return s.tell(ctx)
}

// push makes a queue with a target: all the setup that either side needs. The lease
// and backoff are short only so that the example recovers quickly.
func push(ctx context.Context, site *site, queue wire.Address, target wire.Target) error {
	_, _, err := site.DeclareQueue(ctx, queue.Queue, wire.QueueChanges{SourceChanges: wire.SourceChanges{
		Target: wire.Set(target), Lease: wire.Set[wire.Seconds](2), Backoff: wire.Set[wire.Seconds](0.05),
	}})
	return err
}

// laptop is a seller's broker, and its way to the office.
type laptop struct {
	site
	link  *link
	taken int
}

// take puts orders one by one. Their key keeps them in order at the office, where
// one laptop's trouble then holds up no other's.
func (l *laptop) take(ctx context.Context, count int) error {
	for range count {
		l.taken++
		order := client.Text(fmt.Sprint(l.taken))
		order.Key = l.name
		if _, err := l.Put(ctx, outbox, order); err != nil {
			return err
		}
	}
	return nil
}
