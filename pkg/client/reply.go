package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/millrace/millrace/pkg/wire"
)

// replyQueueLife is how long a temporary reply queue, or a reply in it, is kept unused.
const replyQueueLife = 10 * time.Minute

// Requester puts requests and waits for their replies. It is safe for
// concurrent use, and all its requests share one reply queue.
type Requester struct {
	client    *Client
	replies   wire.Address
	temporary bool

	mutex sync.Mutex
	// declared is when the temporary queue was last known to exist.
	declared time.Time
}

// NewRequester makes a requester that takes its replies from an existing queue.
// If the name is empty it makes a temporary one, replies.RANDOM, when first
// needed; that takes the admin and consume rights on "queues/replies.".
func (c *Client) NewRequester(replyQueue string) *Requester {
	return &Requester{client: c, replies: wire.QueueAddress(cmp.Or(replyQueue, "replies."+rand.Text())), temporary: replyQueue == ""}
}

// Request puts message and waits for its reply until ctx ends. It sets the
// message's ReplyTo, and gives it a CorrelationID if it has none.
func (r *Requester) Request(ctx context.Context, destination wire.Address, message wire.Message) (reply wire.Received, err error) {
	err = r.RequestFunc(ctx, destination, message, func(received wire.Received) error {
		reply = received
		return nil
	})
	return reply, err
}

// RequestFunc is Request for a caller who must store the reply before it is
// acked. If use fails, the reply stays in its queue.
func (r *Requester) RequestFunc(ctx context.Context, destination wire.Address, message wire.Message, use func(reply wire.Received) error) error {
	if err := r.prepare(ctx); err != nil {
		return err
	}
	message.ReplyTo, message.CorrelationID = r.replies.String(), cmp.Or(message.CorrelationID, rand.Text())
	if _, err := r.client.Put(ctx, destination, message); err != nil {
		return err
	}
	reply, err := r.await(ctx, message.CorrelationID)
	if err != nil {
		return failure(CodeNoReply, err, "the request was put to %s, but no reply came (%v): check that a responder is running", destination, err)
	}
	err = use(reply)
	ctx, cancel := settling(ctx)
	defer cancel()
	// The caller has its answer either way; a reply that stays leased comes to no harm.
	if err != nil {
		_ = r.client.Release(ctx, r.replies, reply.Receipt)
	} else {
		_, _ = r.client.Ack(ctx, r.replies, reply.Receipt)
	}
	return err
}

func (r *Requester) await(ctx context.Context, correlationID string) (wire.Received, error) {
	for failures := 0; ctx.Err() == nil; {
		reply, err := r.client.Get(ctx, r.replies, wire.GetRequest{CorrelationID: correlationID, Wait: wire.MaxWait})
		switch {
		case lasting(err):
			return wire.Received{}, err
		case err != nil:
			failures++
			sleep(ctx, backoff(failures))
		case len(reply.Messages) > 0:
			return reply.Messages[0], nil
		}
	}
	return wire.Received{}, ctx.Err()
}

// prepare makes sure of the reply queue, since a request that names a missing
// one would be carried out with nowhere to answer.
func (r *Requester) prepare(ctx context.Context) (err error) {
	r.mutex.Lock()
	fresh := time.Since(r.declared) < replyQueueLife/2
	r.mutex.Unlock()
	if fresh {
		return nil
	}
	now := time.Now().Round(0) // The wall clock, which counts a laptop's sleep.
	if r.temporary {
		life := wire.Set(wire.SecondsOf(replyQueueLife))
		_, _, err = r.client.DeclareQueue(ctx, r.replies.Queue, wire.QueueChanges{Temporary: life, Expire: life})
	} else {
		_, err = r.client.Queue(ctx, r.replies.Queue)
	}
	if err == nil {
		r.mutex.Lock()
		r.declared = now
		r.mutex.Unlock()
	}
	return err
}

// Close deletes a temporary reply queue now, which would otherwise remove itself later.
func (r *Requester) Close(ctx context.Context) error {
	r.mutex.Lock()
	made := r.temporary && !r.declared.IsZero()
	r.declared = time.Time{}
	r.mutex.Unlock()
	if !made {
		return nil
	}
	if err := r.client.ForceDelete(ctx, r.replies); wire.CodeOf(err) != wire.CodeNotFound {
		return err
	}
	return nil
}

// Responder answers one request. An error nacks it, as a Handler's does.
type Responder func(ctx context.Context, request wire.Received) (reply wire.Message, err error)

// Respond is Consume for the serving side of request/reply. It puts each reply
// and acks its request in one transaction. The reply carries the request's
// CorrelationID, or else its ID. A request that names no reply queue is just
// acked; so is one whose queue has gone, and OnError hears of it.
func (c *Client) Respond(ctx context.Context, source wire.Address, options ConsumeOptions, respond Responder) error {
	step := func(ctx context.Context, request wire.Received) ([]wire.TransactionPut, error) {
		reply, err := respond(ctx, request)
		if err != nil || request.ReplyTo == "" {
			return nil, err
		}
		destination, err := wire.ParseAddress(request.ReplyTo)
		if err != nil {
			return nil, Hold(err)
		}
		reply.CorrelationID = cmp.Or(request.CorrelationID, request.ID)
		return []wire.TransactionPut{{Destination: destination, Messages: []wire.Message{reply}}}, nil
	}
	return (&consumer{client: c, source: source, options: options, step: step, dropHomeless: true}).run(ctx)
}
