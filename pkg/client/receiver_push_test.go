package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/app"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/delivery"
	"github.com/millrace/millrace/pkg/delivery/outbound"
	"github.com/millrace/millrace/pkg/delivery/webhook"
	"github.com/millrace/millrace/pkg/front/httpapi"
	"github.com/millrace/millrace/pkg/store/memory"
	"github.com/millrace/millrace/pkg/wire"
)

// pushingRig is a rig in real time, whose broker calls webhooks on loopback.
func pushingRig(t *testing.T) *rig {
	running, err := app.Start(t.Context(), broker.Config{Store: memory.New()}, delivery.Targets{Webhook: webhook.New(outbound.NewClient())})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(running.Close)
	r := &rig{t: t, ctx: t.Context(), calls: map[string]int{}, handler: httpapi.New(httpapi.Config{Broker: running.Broker, OpenOnLoopback: true})}
	r.Client = r.connect(client.Config{})
	return r
}

func (r *rig) await(signal <-chan struct{}, what string) {
	r.t.Helper()
	select {
	case <-signal:
	case <-time.After(time.Minute):
		r.t.Fatal("gave up waiting for", what)
	}
}

func TestAHandlersVerdictsReachTheBrokerThroughAWebhook(t *testing.T) {
	r := pushingRig(t)
	secret, settled := client.NewWebhookSecret(), make(chan struct{})
	endpoint := httptest.NewServer(webhookOf(t, &client.Receiver{OnMessage: func(_ context.Context, message wire.Received) error {
		switch string(message.Body) {
		case "a1":
			return client.Hold(errors.New("no such part"))
		case "b1":
			return client.RetryAfter(time.Hour, errors.New("closed"))
		case "last":
			close(settled)
		}
		return nil
	}}, secret))
	defer endpoint.Close()
	target := wire.Target{URL: endpoint.URL, Secret: secret, Max: 5}
	queue := r.queue("q", wire.QueueChanges{SourceChanges: wire.SourceChanges{Target: wire.Set(target)}})
	r.put(queue, "a1", "b1", "a2", "b2", "c1", "last") // The last makes a second call, after the first is settled.
	r.await(settled, "the second call")
	var left []string
	for _, m := range r.browse(queue, "") {
		if body := string(m.Body); body != "last" {
			left = append(left, fmt.Sprintf("%s %s %d %s", body, m.State, m.Attempt, m.LastError))
		}
	}
	slices.Sort(left)
	if want := []string{"a1 held 1 no such part", "a2 ready 0 ", "b1 delayed 1 closed", "b2 ready 0 "}; !slices.Equal(left, want) {
		t.Errorf("the queue holds %q, want %q", left, want)
	}
}

func TestANotifiedHandlerMayOutlastItsCall(t *testing.T) {
	r := pushingRig(t)
	secret, noticedAgain, returned := client.NewWebhookSecret(), make(chan struct{}), make(chan struct{})
	var ran []string
	receiver := &client.Receiver{Broker: r.Client, Options: r.quiet(client.ConsumeOptions{Batch: 1})}
	receiver.OnMessage = recording(&ran, func(ctx context.Context, _ wire.Received) error {
		select {
		case <-noticedAgain: // So the broker is done with the first call.
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	handler := webhookOf(t, receiver, secret)
	var calls atomic.Int64
	endpoint := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		call := calls.Add(1)
		if handler.ServeHTTP(response, request); call == 1 {
			close(returned)
		} else if call == 2 {
			close(noticedAgain)
		}
	}))
	t.Cleanup(endpoint.Close)
	target := wire.Target{URL: endpoint.URL, Secret: secret, NotifyOnly: true, Timeout: 300}
	queue := r.queue("q", wire.QueueChanges{SourceChanges: wire.SourceChanges{Target: wire.Set(target), Backoff: wire.Set[wire.Seconds](0.1)}})
	r.put(queue, "a1", "b1", "c1")
	r.await(returned, "the fetching to end")
	r.expectRan(ran, "a1 b1 c1")
	r.expect(queue)
}
