package delivery

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/wire"
)

// local is this broker as a peer. Setting up the link was what needed the rights.
type local struct{ broker *broker.Broker }

var linkCaller = auth.Operator("a link")

func (l local) Offer(ctx context.Context, address wire.Address, request wire.LinkRequest) (wire.LinkBatch, error) {
	return l.broker.Offer(ctx, linkCaller, address, request)
}

func (l local) Accept(ctx context.Context, address wire.Address, batch wire.LinkBatch) (wire.LinkOutcome, error) {
	outcome, err := l.broker.Accept(ctx, linkCaller, address, batch)
	// With no network between, no copy of a refused call can still arrive.
	if code := wire.CodeOf(err); code == wire.CodeNotFound || code == wire.CodeStorageFull {
		err = unsentError{err}
	}
	return outcome, err
}

type unsentError struct{ error }

func (unsentError) Is(target error) bool { return target == ErrUnsent }

// pushed is the run's own source as a peer.
type pushed struct {
	local
	run *broker.Run
}

func (p pushed) Offer(ctx context.Context, _ wire.Address, request wire.LinkRequest) (wire.LinkBatch, error) {
	return p.run.Offer(ctx, request)
}

func (absent) Offer(context.Context, wire.Address, wire.LinkRequest) (wire.LinkBatch, error) {
	return wire.LinkBatch{}, fmt.Errorf("%w: this broker cannot call others", ErrUnsent)
}

func (a absent) Accept(ctx context.Context, address wire.Address, _ wire.LinkBatch) (wire.LinkOutcome, error) {
	_, err := a.Offer(ctx, address, wire.LinkRequest{})
	return wire.LinkOutcome{}, err
}
