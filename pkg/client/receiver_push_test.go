package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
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

func TestAHandlersVerdictsReachTheBrokerThroughAWebhook(t *testing.T) {
	running, err := app.Start(t.Context(), broker.Config{Store: memory.New()}, delivery.Targets{Webhook: webhook.New(outbound.NewClient())})
	if err != nil {
		t.Fatal(err)
	}
	defer running.Close()
	r := &rig{t: t, ctx: t.Context(), calls: map[string]int{}, handler: httpapi.New(httpapi.Config{Broker: running.Broker, OpenOnLoopback: true})}
	r.Client = r.connect(client.Config{})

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
	select {
	case <-settled:
	case <-time.After(time.Minute):
		t.Fatal("the second call never came")
	}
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
