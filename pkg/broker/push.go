package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/flow"
	"github.com/millrace/millrace/pkg/source"
	"github.com/millrace/millrace/pkg/wire"
)

// These are a run's calls on its source. Setting the target was what needed the rights.

var runner = auth.Operator("delivery")

// Lease gets up to limit messages, for long enough that one call to the target cannot outlast the lease.
func (r *Run) Lease(ctx context.Context, limit int, wait time.Duration) (wire.GetReply, error) {
	lease := min(max(r.Settings.Lease, r.Target.Timeout+1), wire.MaxLease)
	return r.broker.get(ctx, r.Address, wire.GetRequest{Max: &limit, Wait: wire.SecondsOf(wait), Lease: &lease}, r)
}

// Ack finishes messages.
func (r *Run) Ack(ctx context.Context, messages []wire.Received) error {
	return r.settle(ctx, messages, source.Settlement{Verb: source.Ack})
}

// FailAll spends an attempt of each message of a call that failed as a whole. That
// proves nothing against any one, so it exhausts none unless it was alone.
func (r *Run) FailAll(ctx context.Context, messages []wire.Received, reason string) error {
	return r.settle(ctx, messages, source.Settlement{Verb: source.Nack, Failure: cursor.Failure{Delay: -1, Error: cutError(reason), Together: true}})
}

// Fail nacks messages of one call, each for its reason. Only the first of each key
// spends an attempt, since a target that keeps order has not tried the others.
func (r *Run) Fail(ctx context.Context, messages []wire.Received, reasons map[string]wire.Reason) error {
	failureOf := func(m wire.Received) cursor.Failure {
		reason := reasons[m.ID]
		failure := cursor.Failure{Delay: -1, Error: cmp.Or(cutError(reason.Error), "the target listed the message as failed"), Hold: reason.Hold, FirstOfKey: true}
		if reason.Delay != nil {
			failure.Delay = min(max(*reason.Delay, 0), catalog.MaxSeconds).Millis()
		}
		return failure
	}
	for len(messages) > 0 {
		failure, same := failureOf(messages[0]), 1
		for same < len(messages) && failureOf(messages[same]) == failure {
			same++
		}
		if err := r.settle(ctx, messages[:same], source.Settlement{Verb: source.Nack, Failure: failure}); err != nil {
			return err
		}
		messages = messages[same:]
	}
	return nil
}

// Release gives messages back as if they had never been leased.
func (r *Run) Release(ctx context.Context, messages []wire.Received) error {
	return r.settle(ctx, messages, source.Settlement{Verb: source.Release})
}

func (r *Run) settle(ctx context.Context, messages []wire.Received, settlement source.Settlement) error {
	if len(messages) == 0 {
		return nil
	}
	receipts := make([]string, len(messages))
	for i := range messages {
		receipts[i] = messages[i].Receipt
	}
	_, err := r.broker.settle(context.WithoutCancel(ctx), runner, r.Address, receipts, settlement, nil)
	return err
}

// Offer is Broker.Offer for the source's own target.
func (r *Run) Offer(ctx context.Context, request wire.LinkRequest) (wire.LinkBatch, error) {
	return r.broker.offer(ctx, r.Address, request, r)
}

// ReadAhead loads the messages that a partition will probably offer next. If that
// fails, the offer loads them itself.
func (r *Run) ReadAhead(ctx context.Context, partition int) {
	if v, err := r.broker.sources.View(ctx, r.definition, partition); err == nil {
		_ = v.ReadAhead(r.Target.Max)
	}
}

// Peek waits until a message is deliverable, without leasing it. If none is, next
// is when one may become so, or zero.
func (r *Run) Peek(ctx context.Context, wait time.Duration) (ready bool, next time.Time, err error) {
	b := r.broker
	deadline := b.world.Now().Add(wait)
	err = b.with(ctx, r.Address, func(definition *catalog.Definition) error {
		if err := r.check(definition); err != nil {
			return err
		}
		return b.await(ctx, flow.Want{Log: definition.Log, Source: definition.ID}, 0, deadline, func() (seen outlook, err error) {
			if ready, seen.next, err = b.deliverable(ctx, definition); seen.next != 0 {
				next = time.UnixMilli(seen.next)
			}
			seen.done = ready
			return seen, err
		})
	})
	return ready, next, err
}
