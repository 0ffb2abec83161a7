package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/wire"
)

// caller delivers to a webhook or a function, at least once.
type caller struct {
	*session
	handler Handler
}

// absent stands in for a kind of target that this process cannot call.
type absent struct{}

func (absent) Deliver(context.Context, wire.Target, wire.Delivery) (wire.DeliveryReply, error) {
	return wire.DeliveryReply{}, fmt.Errorf("%w: this broker cannot call targets of that kind, and functions need one that runs on AWS", ErrDown)
}

func (s *session) newCaller() *caller {
	handler := s.Targets.Webhook
	if s.run.Target.Lambda != "" {
		handler = s.Targets.Lambda
	}
	if handler == nil {
		handler = absent{}
	}
	return &caller{s, handler}
}

// deliver is one of the target's concurrent workers.
func (c *caller) deliver() error {
	for {
		messages, more, err := c.lease()
		if len(messages) > 0 {
			c.send(func() (taken bool) {
				taken, err = c.call(messages)
				return taken
			})
		}
		if err != nil || !more {
			return err
		}
	}
}

// lease is taken by one worker at a time, so that the rate holds and only one waits.
func (c *caller) lease() (messages []wire.Received, more bool, err error) {
	const leasing = 1
	c.turns.Lock(c.waits, leasing)
	defer c.turns.Unlock(leasing)
	wait, more, err := c.nextWait()
	if !more {
		return nil, false, err
	}
	if !c.ready(time.UnixMilli(c.run.Health().NotBefore), min(wait, checkInterval)) {
		return nil, true, c.run.Check(c.waits)
	}
	reply, err := c.run.Lease(c.waits, c.batchLimit(), wait)
	if reply.More {
		c.expect(c.World.Now())
	}
	// Another worker may have found the target down during the wait.
	if len(reply.Messages) > 0 && c.run.Health().NotBefore > c.World.Now().UnixMilli() {
		return nil, true, c.run.Release(c.calls, reply.Messages)
	}
	c.spend(len(reply.Messages))
	return reply.Messages, true, err
}

// call sends messages and settles them. It reports whether the target was up.
func (c *caller) call(messages []wire.Received) (up bool, err error) {
	ctx, run := c.calls, c.run
	reply, err := c.handler.Deliver(ctx, run.Target, wire.Delivery{Source: run.Address, Ordering: run.Settings.Ordering, Messages: messages})
	switch {
	case err != nil && ctx.Err() != nil:
		return false, run.Release(ctx, messages)
	case errors.Is(err, ErrDown):
		// The pause is recorded first, or another worker would take the messages at once.
		return false, errors.Join(run.Report(ctx, c.down(run.Health(), err)), run.Release(ctx, messages))
	}

	var failed, done []wire.Received
	for _, m := range messages {
		if slices.Contains(reply.Failed, m.ID) {
			failed = append(failed, m)
		} else {
			done = append(done, m)
		}
	}
	if err == nil && len(failed) < len(slices.Compact(slices.Sorted(slices.Values(reply.Failed)))) {
		err = errors.New("the target listed an id under failed that was not in the batch")
	}
	if err != nil {
		err = run.FailAll(ctx, messages, err.Error())
	} else if err = run.Ack(ctx, done); err == nil {
		err = run.Fail(ctx, failed, reply.Reasons)
	}
	return true, errors.Join(err, run.Report(ctx, broker.Health{}))
}

// notify tells a webhook that messages wait, again and again for as long as any do.
func (c *caller) notify() error {
	for {
		wait, more, err := c.nextWait()
		if !more {
			return err
		}
		if !c.ready(time.UnixMilli(c.run.Health().NotBefore), min(wait, checkInterval)) {
			err = c.run.Check(c.waits)
		} else if waiting, _, peekErr := c.run.Peek(c.waits, wait); waiting {
			err = c.kick()
		} else {
			err = peekErr
		}
		if err != nil {
			return err
		}
	}
}

func (c *caller) kick() error {
	var health broker.Health
	c.spend(1)
	c.send(func() bool {
		if _, err := c.handler.Deliver(c.calls, c.run.Target, wire.Delivery{Source: c.run.Address}); err != nil {
			health = c.down(c.run.Health(), err)
		}
		return health.Error == ""
	})
	if health.Error == "" {
		// A receiver that has fetched everything by now is told of the next message at once.
		if waiting, _, err := c.run.Peek(c.waits, 0); waiting || err != nil {
			health.NotBefore = c.World.Now().Add(min(max(c.run.Settings.Backoff.Duration(), minPause), maxPause)).UnixMilli()
		}
	}
	return c.run.Report(c.calls, health)
}
