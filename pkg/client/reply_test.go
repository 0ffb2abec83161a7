package client_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

func echo(_ context.Context, request wire.Received) (wire.Message, error) {
	return client.Text("re: " + string(request.Body)), nil
}

func (r *rig) queueCount() int {
	r.t.Helper()
	page, err := r.ListQueues(r.ctx, wire.PageRequest{})
	r.ok(err)
	return len(page.Queues)
}

func TestRepliesFindTheirRequesters(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		service := r.queue("service", wire.QueueChanges{})
		serving, stop := context.WithCancel(r.ctx)
		var responders sync.WaitGroup
		defer responders.Wait()
		defer stop()
		for range 3 {
			responders.Go(func() {
				if err := r.Respond(serving, service, r.quiet(client.ConsumeOptions{Batch: 5}), echo); err != nil {
					t.Error(err)
				}
			})
		}
		requester := r.NewRequester("")
		askMany := func() {
			var asking sync.WaitGroup
			for _, body := range numbers(30) {
				asking.Go(func() {
					if reply, err := requester.Request(r.ctx, service, client.Text(body)); err != nil || string(reply.Body) != "re: "+body {
						t.Errorf("%s was answered %q, %v", body, reply.Body, err)
					}
				})
			}
			asking.Wait()
		}
		r.inject("transactions", loseReply)
		askMany()
		time.Sleep(30 * time.Minute)
		if r.queueCount() != 1 {
			t.Error("the unused reply queue did not remove itself")
		}
		askMany()
		r.ok(requester.Close(r.ctx))
		if r.expect(service); r.queueCount() != 1 {
			t.Error("Close left the reply queue")
		}
	})
}

func TestAReplyToARequesterThatHasGoneBlocksNothing(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		service, replies := r.queue("service", ordered(wire.OrderingStrict)), r.queue("replies", wire.QueueChanges{})
		requester := r.NewRequester("")
		brief, cancel := context.WithTimeout(r.ctx, 45*time.Second)
		defer cancel()
		_, err := requester.Request(brief, service, client.Text("abandoned"))
		if r.expectCode(err, client.CodeNoReply, false); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%v does not wrap the context's error", err)
		}
		r.ok(requester.Close(r.ctx))
		stored, err := r.Put(r.ctx, service, client.Text("one way"), wire.Message{Content: wire.Content{Body: []byte("plain"), ReplyTo: replies.String()}})
		r.ok(err)

		dropped := 0
		r.ok(r.Respond(r.ctx, service, client.ConsumeOptions{UntilEmpty: true, OnError: func(error) { dropped++ }}, echo))
		r.expect(service)
		r.expect(replies, "re: plain")
		if id := r.browse(replies, "")[0].CorrelationID; id != stored[1].ID || dropped != 1 {
			t.Errorf("correlation id %q, want the request's id %q; %d dropped", id, stored[1].ID, dropped)
		}
	})
}

func TestNoRequestIsPutWithoutItsReplyQueue(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		service := r.queue("service", wire.QueueChanges{})
		_, err := r.NewRequester("missing").Request(r.ctx, service, client.Text("x"))
		r.expectCode(err, wire.CodeNotFound, true)
		r.expect(service)
	})
}
