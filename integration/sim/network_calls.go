package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/integration/history"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/delivery"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/wire"
)

// callFate is what becomes of a call to another broker. The zero value is that all goes well.
type callFate struct {
	unsent, lostRequest, lostReply bool
	// late delays the request, and repeat sends it again after so long.
	late, repeat time.Duration
}

func (n *network) fateOfCall(callee *node) callFate {
	if n.intercept != nil {
		if scripted, ok := n.intercept(); ok {
			return scripted
		}
	}
	rates, longest := &n.calls, n.each.longestFault
	if n.chance(rates.Outage) {
		callee.offlineUntil = n.now + n.span(n.each.latency, longest)
	}
	f := callFate{
		unsent: callee.offlineUntil > n.now || n.chance(rates.Unsent), lostRequest: n.chance(rates.LostRequest),
		lostReply: n.deaf || n.chance(rates.LostReply),
	}
	if n.chance(rates.Late) {
		f.late = n.span(n.each.latency, longest)
	}
	if n.chance(rates.Repeated) {
		f.repeat = n.span(n.each.latency, longest)
	}
	if f != (callFate{}) {
		n.result.Faults++
	}
	return f
}

// peer is the network as one instance sees it on the way to a URL.
type peer struct {
	network *network
	caller  *instance
	url     string
	timeout time.Duration
}

// carry runs a call on the other broker in a task of its own, since either side
// can die without the other.
func carry[Reply any](ctx context.Context, p peer, wait time.Duration, what string, call func(*broker.Broker) (Reply, error)) (reply Reply, err error) {
	n, callee := p.network, p.network.byURL[p.url]
	f := n.fateOfCall(callee)
	n.tracef("%s %s calls %s: %s %+v", n.clock(), p.caller.name, p.url, what, f)
	if p.caller.sleep(n.upTo(n.each.latency)); f.unsent {
		return reply, fmt.Errorf("%w: simulated", delivery.ErrUnsent)
	}
	var answer Reply
	answerErr, answered := errNetwork, make(chan struct{})
	send := func(delay time.Duration, original bool) {
		n.landings++
		n.spawn(func() {
			n.sleep(delay + n.upTo(n.each.latency))
			n.landings--
			if n.dark || n.running.Err() != nil {
				return
			}
			inst := n.byURL[p.url].newClient("peer").connect()
			var got Reply
			var err error
			if inst.enter(func() { got, err = call(inst.broker) }) && original && !f.lostReply {
				answer, answerErr = got, err
			}
			if n.sleep(n.upTo(n.each.latency)); original {
				close(answered)
			}
		})
	}
	if !f.lostRequest {
		send(f.late, true)
	}
	if f.repeat > 0 {
		send(f.repeat, false)
	}
	if p.caller.Wait(ctx, answered, p.timeout+wait); !closed(answered) {
		return reply, errNetwork
	}
	return answer, answerErr
}

// Offer implements delivery.Peer.
func (p peer) Offer(ctx context.Context, address wire.Address, request wire.LinkRequest) (wire.LinkBatch, error) {
	if request.Settle != nil {
		request.Settle = new(*request.Settle)
	}
	what := fmt.Sprintf("offer replies=%t max=%d settle=%+v", request.Replies, request.Max, request.Settle)
	return carry(ctx, p, request.Wait.Duration(), what, func(b *broker.Broker) (wire.LinkBatch, error) {
		return b.Offer(p.network.running, operator, address, request)
	})
}

// Accept implements delivery.Peer.
func (p peer) Accept(ctx context.Context, address wire.Address, batch wire.LinkBatch) (wire.LinkOutcome, error) {
	what := fmt.Sprintf("accept %+v after %d, %d messages", batch.LinkID, batch.Previous, len(batch.Messages))
	batch.Messages = slices.Clone(batch.Messages)
	return carry(ctx, p, 0, what, func(b *broker.Broker) (wire.LinkOutcome, error) {
		return b.Accept(p.network.running, operator, address, batch)
	})
}

// handler is an office's webhook, as one instance calls it.
type handler struct {
	office *node
	caller *instance
}

// Deliver implements delivery.Handler.
func (h handler) Deliver(_ context.Context, target wire.Target, call wire.Delivery) (reply wire.DeliveryReply, err error) {
	n := h.office.network
	if h.caller.sleep(n.upTo(n.each.latency)); n.chance(n.calls.Unsent) {
		return reply, fmt.Errorf("%w: simulated", delivery.ErrDown)
	}
	failed, taken := n.chance(n.calls.Failure), make([]bool, len(call.Messages))
	for position, m := range call.Messages {
		if taken[position] = !failed && !n.chance(n.calls.Rejection); !taken[position] {
			reply.Failed = append(reply.Failed, m.ID)
		}
	}
	defer h.office.hand(n.end(), call.Messages, taken)()
	h.caller.sleep(n.span(n.each.latency, target.Timeout.Duration()/2))
	if failed || n.deaf || n.chance(n.calls.LostReply) {
		return wire.DeliveryReply{}, errNetwork
	}
	return reply, nil
}

// hand records that messages have left the network, and answers those that ask
// for it. The handover lasts until end is called.
func (n *node) hand(queue wire.Address, messages []wire.Received, taken []bool) (end func()) {
	route, start := &n.network.route, n.moment()
	number := len(route.Handovers)
	route.Handovers = append(route.Handovers, history.Handover{Place: n.place(queue), Start: start, End: start, Messages: slices.Clone(messages), Taken: taken})
	for position, m := range messages {
		n.tracef("#%d %s %s hands over %.6q id=%s attempt=%d taken=%t", start.Step, n.clock(), n.place(queue), m.Body, m.ID, m.Attempt, taken[position])
		if taken[position] {
			n.answer(m)
		}
	}
	return func() { route.Handovers[number].End = n.moment() }
}

func (n *node) place(queue wire.Address) string { return n.title + queue.Queue }

// kick starts a runner on any instance, as an invocation of the deliver function does.
func (n *node) kick(_ context.Context, job broker.Job) {
	const mostRunners, lifetime = 3, 10 * time.Minute
	network := n.network
	if n.retired || network.dark || network.running.Err() != nil || n.runners[job] == mostRunners || n.chance(network.calls.LostKick) {
		return
	}
	n.runners[job]++
	n.spawn(func() {
		inst := n.newClient("runner").connect()
		deliverer := delivery.New(delivery.Config{
			Broker: inst.broker, World: inst, Linger: pick(n.dice, 0, 100*time.Millisecond, time.Second),
			Targets: delivery.Targets{
				Webhook: handler{n, inst},
				Remote:  func(url, _ string, timeout time.Duration) delivery.Peer { return peer{network, inst, url, timeout} },
			},
		})
		var again bool
		inst.enter(func() {
			var err error
			n.tracef("%s %s runs %+v", n.clock(), inst.name, job)
			again, err = deliverer.Run(network.running, job, inst.Now().Add(n.span(time.Minute, lifetime)))
			n.tracef("%s %s has run %+v: again=%t %v", n.clock(), inst.name, job, again, err)
		})
		if n.runners[job]--; again && !network.plan.streamed {
			n.kick(network.running, job)
		}
	})
}

// streamRows plays the table's stream, whose records come late, twice or never.
func (n *node) streamRows(commit store.Commit) {
	for _, write := range commit {
		if !slices.ContainsFunc(write.Row.Counters, func(c store.Counter) bool { return c.Name == broker.KickCounter }) {
			continue
		}
		for range pick(n.dice, 1, 1, 1, 2) {
			n.spawn(func() {
				if n.sleep(n.span(10*time.Millisecond, time.Second)); n.retired || n.network.dark || n.network.running.Err() != nil {
					return
				}
				inst := n.newClient("stream").connect()
				inst.enter(func() { _ = inst.broker.KickRow(n.network.running, write.Row.Key) })
			})
		}
	}
}
