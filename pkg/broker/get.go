package broker

import (
	"cmp"
	"context"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/flow"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/source"
	"github.com/millrace/millrace/pkg/wire"
	"github.com/millrace/millrace/pkg/world"
)

// Get acks the request's receipts, and then leases messages from a queue or a
// subscription. The bodies in the reply are shared with a cache, and must not be changed.
func (b *Broker) Get(ctx context.Context, caller auth.Caller, address wire.Address, request wire.GetRequest) (wire.GetReply, error) {
	if err := allowSource(caller, address, auth.Consume); err != nil {
		return wire.GetReply{}, err
	}
	return b.get(ctx, address, request, nil)
}

// get serves a consumer, or else the given run.
func (b *Broker) get(ctx context.Context, address wire.Address, request wire.GetRequest, run *Run) (wire.GetReply, error) {
	want := &source.Want{Max: 1, CorrelationID: request.CorrelationID, Repeat: request.IdempotencyKey != ""}
	want.OnePartition = run != nil && run.Settings.Ordering == wire.OrderingStrict
	if request.Max != nil {
		want.Max = *request.Max
	}
	err := cmp.Or(checkMax(want.Max), checkWait(request.Wait), checkLease(request.Lease), checkIdempotencyKey(request.IdempotencyKey))
	if err == nil && request.CorrelationID != "" && !address.IsQueue() {
		err = invalid("correlationId selects from queues only: give the subscription a filter instead")
	}
	if err != nil {
		return wire.GetReply{}, err
	}
	if want.Stamp = world.Tag(b.world); want.Repeat {
		want.Stamp = b.sources.StampOf(request.IdempotencyKey)
	}
	call := &source.Call{Want: want}
	if call.Receipts, err = b.parseReceipts(address, request.Ack); err != nil {
		return wire.GetReply{}, err
	}

	deadline := b.world.Now().Add(request.Wait.Duration())
	err = b.with(ctx, address, func(definition *catalog.Definition) error {
		if err := run.check(definition); err != nil {
			return err
		}
		call.Source, want.Lease = definition, leaseOf(definition, request.Lease)
		line := flow.Want{Log: definition.Log, Source: definition.ID, Selector: record.Hash([]byte(request.CorrelationID))}
		return b.await(ctx, line, want.Max, deadline, func() (outlook, error) {
			err := b.consume(ctx, call, deadline.UnixMilli())
			return outlook{done: call.Served(), more: call.More, next: call.NextChange}, err
		})
	})
	if failed(call, err) {
		return wire.GetReply{}, b.explain(ctx, err)
	}
	return wire.GetReply{Messages: call.Messages, Stale: staleOf(call.Receipts, request.Ack), More: call.More && len(call.Messages) == 0}, nil
}

// failed passes over a deletion that came after a call's receipts had been settled,
// or its leases committed, since a 404 would claim that nothing had changed.
func failed(call *source.Call, err error) bool {
	return err != nil && (!call.Acted || wire.CodeOf(err) != wire.CodeNotFound)
}

// consume makes a call, and sees to the messages that it found exhausted.
func (b *Broker) consume(ctx context.Context, call *source.Call, until int64) error {
	const maxLooks = 3
	for look := 1; ; look++ {
		if err := b.sources.Do(ctx, call); err != nil {
			return err
		}
		if err := b.keepInUse(ctx, call.Source, call.Head, max(until-b.now(), 0)); err != nil {
			b.logger.WarnContext(ctx, "marking a temporary queue as used failed", "source", call.Source.Address.String(), "error", err)
		}
		if !call.Doomed {
			return nil
		}
		// The call has taken effect. If this fails, the next call or the sweep does it.
		if err := b.deadLetter(ctx, call.Source); err != nil {
			b.logger.WarnContext(ctx, "moving dead letters failed", "source", call.Source.Address.String(), "error", err)
			look = maxLooks
		}
		if call.Want == nil || call.Served() {
			return nil
		}
		if look == maxLooks {
			call.More = true
			return nil
		}
	}
}

// Ack finishes messages.
func (b *Broker) Ack(ctx context.Context, caller auth.Caller, address wire.Address, request wire.AckRequest) (wire.SettleReply, error) {
	return b.settle(ctx, caller, address, request.Receipts, source.Settlement{Verb: source.Ack}, nil)
}

// Nack gives messages back, to be delivered again, held or dead-lettered.
func (b *Broker) Nack(ctx context.Context, caller auth.Caller, address wire.Address, request wire.NackRequest) (wire.SettleReply, error) {
	failure := cursor.Failure{Delay: -1, Hold: request.Hold, Error: cutError(request.Error)}
	if request.Delay != nil {
		if err := catalog.Within("delaySeconds", *request.Delay, 0, catalog.MaxSeconds); err != nil {
			return wire.SettleReply{}, err
		}
		if failure.Delay = request.Delay.Millis(); request.Hold && failure.Delay > 0 {
			return wire.SettleReply{}, invalid("the nack has both hold and delaySeconds: a held message waits for a retry, so give one")
		}
	}
	return b.settle(ctx, caller, address, request.Receipts, source.Settlement{Verb: source.Nack, Failure: failure}, nil)
}

// Extend makes leases end later, or sooner.
func (b *Broker) Extend(ctx context.Context, caller auth.Caller, address wire.Address, request wire.ExtendRequest) (wire.SettleReply, error) {
	return b.settle(ctx, caller, address, request.Receipts, source.Settlement{Verb: source.Extend}, request.Lease)
}

func (b *Broker) settle(ctx context.Context, caller auth.Caller, address wire.Address, receipts []string, settlement source.Settlement, lease *wire.Seconds) (wire.SettleReply, error) {
	call := &source.Call{Settlement: settlement}
	err := cmp.Or(allowSource(caller, address, auth.Consume), checkLease(lease))
	if err == nil {
		call.Receipts, err = b.parseReceipts(address, receipts)
	}
	if err == nil {
		err = b.with(ctx, address, func(definition *catalog.Definition) error {
			call.Source, call.Lease = definition, leaseOf(definition, lease)
			return b.consume(ctx, call, 0)
		})
	}
	if failed(call, err) {
		return wire.SettleReply{}, b.explain(ctx, err)
	}
	return wire.SettleReply{Stale: staleOf(call.Receipts, receipts)}, nil
}

func (b *Broker) parseReceipts(address wire.Address, texts []string) ([]source.Receipt, error) {
	if err := checkCount("receipts", len(texts)); err != nil {
		return nil, err
	}
	return b.sources.ParseReceipts(address, texts)
}

func staleOf(receipts []source.Receipt, texts []string) (stale []string) {
	for i := range receipts {
		if receipts[i].Stale {
			stale = append(stale, texts[i])
		}
	}
	return stale
}

func checkMax(messages int) error { return catalog.Within("max", messages, 1, wire.MaxBatch) }

func checkWait(wait wire.Seconds) error { return catalog.Within("waitSeconds", wait, 0, wire.MaxWait) }

func checkLease(lease *wire.Seconds) error {
	if lease == nil {
		return nil
	}
	return catalog.CheckLease(*lease)
}

func leaseOf(definition *catalog.Definition, lease *wire.Seconds) int64 {
	if lease == nil {
		return definition.Source.Lease.Millis()
	}
	return lease.Millis()
}
