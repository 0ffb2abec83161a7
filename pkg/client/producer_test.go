package client_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

// behindOne sends bodies while the put of "first" is held up, so that they are batched.
func (r *rig) behindOne(producer *client.Producer, bodies []string, later ...fault) {
	r.t.Helper()
	gate := make(chan struct{})
	defer close(gate)
	r.inject("put", append([]fault{waitFor(gate)}, later...)...)
	r.ok(producer.Send(r.ctx, client.Text("first")))
	synctest.Wait()
	var reused []byte
	for _, body := range bodies {
		reused = append(reused[:0], body...)
		r.ok(producer.Send(r.ctx, client.Bytes(reused)))
	}
}

func numbers(count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprint(i))
	}
	return bodies
}

func TestIdleProducerAddsNoLatency(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		queue := r.queue("q", wire.QueueChanges{})
		began := time.Now()
		stored, err := r.NewProducer(queue, client.ProducerOptions{}).Put(r.ctx, client.Text("x"))
		r.ok(err)
		if waited := time.Since(began); waited != 0 || stored.ID != r.browse(queue, "")[0].ID {
			t.Errorf("waited %s of virtual time for %+v", waited, stored)
		}
	})
}

func TestProducerKeepsOrderAndSplitsAtTheLimits(t *testing.T) {
	large := strings.Repeat("x", 1500<<10)
	for name, bodies := range map[string][]string{"count": numbers(2500), "size": {large, large, large, "small", large, large}} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				queue := r.queue("q", wire.QueueChanges{})
				producer := r.NewProducer(queue, client.ProducerOptions{})
				r.behindOne(producer, bodies, loseReply)
				r.ok(producer.Close(r.ctx))
				r.expect(queue, append([]string{"first"}, bodies...)...)
				if puts := r.count("put"); puts != 5 {
					t.Errorf("%d puts, want the first, three batches and one retry", puts)
				}
				r.expectCode(producer.Send(r.ctx, client.Text("late")), client.CodeNotSent, true)
			})
		})
	}
}

func TestEachWaiterGetsItsOwnOutcome(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		queue := r.queue("q", wire.QueueChanges{})
		producer := r.NewProducer(queue, client.ProducerOptions{OnError: func(_ wire.Message, err error) { t.Error("OnError:", err) }})
		var waiters sync.WaitGroup
		for i, body := range numbers(200) {
			waiters.Go(func() {
				message := client.Text(body)
				if i%50 == 7 {
					message.Priority = new(99)
				}
				stored, err := producer.Put(r.ctx, message)
				if message.Priority != nil {
					r.expectCode(err, wire.CodeInvalidRequest, true)
				} else if found, lost := r.Message(r.ctx, queue, stored.ID); err != nil || lost != nil || string(found.Body) != body {
					t.Errorf("%s was confirmed as %q: %v, %v", body, found.Body, err, lost)
				}
			})
		}
		waiters.Wait()
		r.ok(producer.Close(r.ctx))
		if producer.Confirmed() != 196 {
			t.Errorf("%d confirmed", producer.Confirmed())
		}
	})
}

func TestFailuresOfForgottenMessagesSurface(t *testing.T) {
	small := wire.QueueChanges{DestinationChanges: wire.DestinationChanges{MaxMessageBytes: wire.Set(5)}}
	bodies := []string{"a", "b", "too long", "c", "too long again", "d"}
	for name, test := range map[string]struct {
		queue          wire.QueueChanges
		stop           bool
		stored, failed []string
		code           wire.Code
	}{
		"neighbours go on":   {small, false, []string{"first", "a", "b", "c", "d"}, []string{bodies[2], bodies[4]}, wire.CodeTooLarge},
		"stop on error":      {small, true, []string{"first", "a", "b"}, bodies[2:], wire.CodeTooLarge},
		"the queue fills up": {wire.QueueChanges{MaxDepth: wire.Set[int64](3)}, false, []string{"first", "a", "b"}, bodies[2:], wire.CodeQueueFull},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				queue := r.queue("q", test.queue)
				var failed []string
				producer := r.NewProducer(queue, client.ProducerOptions{StopOnError: test.stop, OnError: func(message wire.Message, err error) {
					if failed = append(failed, string(message.Body)); !client.NothingChanged(err) {
						t.Errorf("%s: %v", message.Body, err)
					}
				}})
				r.behindOne(producer, bodies)
				r.expectCode(producer.Flush(r.ctx), test.code, true)
				r.ok(producer.Flush(r.ctx))
				r.expect(queue, test.stored...)
				if !slices.Equal(failed, test.failed) {
					t.Errorf("OnError heard of %q, want %q", failed, test.failed)
				}
				if err := producer.Send(r.ctx, client.Text("e")); (err != nil) != test.stop {
					t.Errorf("a later Send gave %v", err)
				}
				_ = producer.Close(r.ctx)
			})
		})
	}
}

func TestAFullBufferHoldsCallersBack(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		queue, gate := r.queue("q", wire.QueueChanges{}), make(chan struct{})
		r.inject("put", waitFor(gate))
		producer := r.NewProducer(queue, client.ProducerOptions{MaxBufferedBytes: 25_000})
		body := strings.Repeat("x", 10_000)
		r.ok(producer.Send(r.ctx, client.Text(body)))
		r.ok(producer.Send(r.ctx, client.Text(body)))
		brief, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		r.expectCode(producer.Send(brief, client.Text(body)), client.CodeNotSent, true)
		close(gate)
		r.ok(producer.Send(r.ctx, client.Text(body+body+body)))
		r.ok(producer.Close(r.ctx))
		r.expect(queue, body, body, body+body+body)
	})
}

func TestCloseThatRunsOutOfTimeAccountsForEveryMessage(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var codes []wire.Code
		producer := r.NewProducer(r.queue("q", wire.QueueChanges{}), client.ProducerOptions{
			OnError: func(_ wire.Message, err error) { codes = append(codes, wire.CodeOf(err)) },
		})
		r.inject("put", hang)
		r.ok(producer.Send(r.ctx, client.Text("in flight")))
		synctest.Wait()
		r.ok(producer.Send(r.ctx, client.Text("waiting")))
		brief, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		r.expectCode(producer.Close(brief), client.CodeOutcomeUnknown, false)
		if !slices.Equal(codes, []wire.Code{client.CodeOutcomeUnknown, client.CodeNotSent}) {
			t.Errorf("OnError heard %v", codes)
		}
	})
}

func TestAFullBatchFitsOneRequest(t *testing.T) {
	message := wire.Message{
		Content:  wire.Content{Body: make([]byte, 5000), Key: "k", Attributes: map[string]string{"a": "b", "": ""}, ReplyTo: "queues/r"},
		Priority: new(9), Partition: new(255), Delay: 1e9, Expire: 1e9, DeliverAt: time.Now(),
	}
	var batch client.Batch
	for batch.Add(message) {
	}
	size := len(wire.AppendPutRequest(nil, wire.PutRequest{Messages: batch.Messages}))
	if size > wire.MaxRequestBytes || size < wire.MaxRequestBytes*9/10 {
		t.Errorf("%d messages take %d bytes", len(batch.Messages), size)
	}
}
