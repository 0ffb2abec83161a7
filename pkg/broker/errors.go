package broker

import (
	"context"
	"errors"

	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/source"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/wire"
)

// explain turns any error into one for the caller. What the store said goes to
// the log only, since it may name tables, buckets and accounts.
func (b *Broker) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if problem, ok := errors.AsType[*wire.Error](err); ok {
		return problem
	}
	if ctx.Err() == nil {
		b.logger.WarnContext(ctx, "a call failed in the store", "error", err)
	}
	switch {
	case errors.Is(err, store.ErrDamaged):
		return wire.Errorf(wire.CodeDamaged, "%v: run millrace verify, then restore a backup, or purge the messages whose error says damaged", err)
	case errors.Is(err, store.ErrNewerFormat):
		return wire.Errorf(wire.CodeUnavailable, "%v: upgrade this broker", err)
	case errors.Is(err, store.ErrFull):
		return wire.Errorf(wire.CodeStorageFull, "the broker's disk is full: free some space, or let consumers drain their queues, and try again")
	case errors.Is(err, cursor.ErrFragmented):
		return wire.Errorf(wire.CodeUnavailable, "%v in this partition: settle its oldest messages first", cursor.ErrFragmented)
	case errors.Is(err, store.ErrBusy) || source.Overtaken(err):
		return wire.Errorf(wire.CodeUnavailable, "the store is too busy to finish the call: try again shortly")
	default:
		return wire.Errorf(wire.CodeUnavailable,
			"the store failed, and the call may or may not have taken effect: repeat it, with the same Idempotency-Key if it had one")
	}
}

// explainAtomic is explain for a call that is a single commit, which a refusal
// from the store therefore leaves wholly undone.
func (b *Broker) explainAtomic(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, store.ErrBusy):
		return wire.Errorf(wire.CodeThrottled, "the store is busy, and nothing was changed: try again shortly, with larger and fewer batches")
	case errors.Is(err, store.ErrLimit):
		return wire.Errorf(wire.CodeTooLarge, "the call is too large for one commit, and nothing was changed: split it")
	default:
		return b.explain(ctx, err)
	}
}

func invalid(format string, args ...any) error {
	return wire.Errorf(wire.CodeInvalidRequest, format, args...)
}

func checkCount(what string, count int) error {
	if count > wire.MaxBatch {
		return wire.Errorf(wire.CodeTooLarge, "the call has %d %s, and the limit is %d: split it", count, what, wire.MaxBatch)
	}
	return nil
}
