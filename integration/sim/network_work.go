package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/integration/history"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/wire"
)

// work takes orders in two shifts, with the plan's upset between them.
func (n *network) work() {
	switch n.plan.upset {
	case blackout:
		n.shift(nil)
		n.shift(func() {
			n.sleep(n.upTo(n.each.pace))
			n.deaf = true
		})
		n.blackout()
	case restore, clone:
		var spare *node
		n.shift(func() {
			n.sleep(n.upTo(time.Duration(n.each.rounds) * n.each.pace))
			spare = n.backUp(n.laptops[0])
		})
		n.bringUp(spare)
	default:
	}
	n.shift(nil)
}

// shift runs the producers for their rounds, with upkeep, consumers and an operator beside them.
func (n *network) shift(meanwhile func()) {
	var bodies []func()
	if meanwhile != nil {
		bodies = append(bodies, meanwhile)
	}
	origins := n.laptops
	if len(origins) == 0 {
		origins = n.offices
	}
	working := len(origins)
	for _, origin := range origins {
		bodies = append(bodies, func() {
			c := origin.newClient("seller")
			for range n.each.rounds {
				c.pause()
				origin.order(c)
			}
			c.pause()
			working--
		})
	}
	for _, each := range n.live() {
		bodies = append(bodies, func() {
			c, start := each.newClient("keeper"), n.now
			for working > 0 {
				n.sleep(n.upTo(max(n.each.pace, 200*time.Millisecond) + (n.now-start)/4))
				n.choose(
					action{2, func() { _ = c.sweep() }}, action{2, func() { each.consume(c) }},
					action{1, func() { each.retryHeld(c) }}, action{1, func() { each.retarget(c) }},
				)
			}
		})
	}
	n.together(bodies...)
}

// order makes messages up, and puts them at the start of the route.
func (n *node) order(c *client) {
	messages := c.newMessages(n.source.Destination())
	for position := range messages {
		m := &messages[position]
		m.ReplyTo, m.DeliverAt, m.Delay = "", time.Time{}, min(m.Delay, longestBackoff)
		if n.network.plan.replies && n.chance(0.5) {
			m.ReplyTo, n.network.origins[string(m.Body)] = repliesQueue.String(), n
		}
	}
	n.ship(c, messages...)
}

func (n *node) ship(c *client, messages ...wire.Message) {
	network, p := n.network, n.network.plan
	shipment := history.Shipment{ByKey: p.ordering == wire.OrderingKey || p.laptops > 0 && p.partitions > 1}
	for _, office := range network.offices {
		shipment.Places = append(shipment.Places, office.place(network.end()))
	}
	if p.offices == 1 {
		shipment.Lane = n.title
	}
	shipment.Call = c.do(&history.Put{Destination: n.source.Destination(), Request: wire.PutRequest{Messages: messages}})
	network.route.Shipments = append(network.route.Shipments, shipment)
}

// answer puts a reply wherever the message says, once.
func (n *node) answer(request wire.Received) {
	network := n.network
	origin := network.origins[string(request.Body)]
	if origin == nil {
		return
	}
	delete(network.origins, string(request.Body))
	replyTo, err := wire.ParseAddress(request.ReplyTo)
	if err != nil {
		n.failf("a forwarded message cannot be answered: %v", err)
		return
	}
	n.landings++
	n.spawn(func() {
		reply := wire.Message{Content: wire.Content{Body: n.newBody(false), CorrelationID: request.CorrelationID}}
		call := n.newClient("responder").do(&history.Put{Destination: replyTo, Request: wire.PutRequest{Messages: []wire.Message{reply}}})
		if call.Error != nil && call.Error.Code == wire.CodeNotFound {
			n.failf("a reply has nowhere to go: %s", call)
		}
		network.route.Shipments = append(network.route.Shipments, history.Shipment{Call: call, Places: []string{origin.place(repliesQueue)}})
		n.landings--
	})
}

// consume takes what has reached its end at this broker, unless a handler does.
func (n *node) consume(c *client) (took bool) {
	network, queue := n.network, repliesQueue
	switch {
	case slices.Contains(network.offices, n) && !network.plan.webhook:
		queue = network.end()
	case !slices.Contains(network.laptops, n) || !network.plan.replies:
		return false
	}
	get := &history.Get{Source: queue, Request: wire.GetRequest{Max: new(wire.MaxBatch)}}
	if c.do(get); len(get.Reply.Messages) == 0 {
		return get.Reply.More
	}
	ack := &history.Ack{Source: queue}
	for _, m := range get.Reply.Messages {
		ack.Request.Receipts = append(ack.Request.Receipts, m.Receipt)
	}
	n.hand(queue, get.Reply.Messages, slices.Repeat([]bool{true}, len(get.Reply.Messages)))()
	c.do(ack)
	return true
}

func (n *node) retryHeld(c *client) {
	sources := []wire.Address{n.source}
	if slices.Contains(n.network.offices, n) {
		sources = append(sources, n.network.end())
	} else if slices.Contains(n.network.laptops, n) {
		sources = append(sources, repliesQueue)
	}
	for _, source := range slices.Compact(sources) {
		c.do(&history.Bulk{Source: source, Request: wire.BulkRequest{State: wire.StateHeld}})
	}
}

// retarget removes a link's target, or gives it some of its brokers in another order.
func (n *node) retarget(c *client) {
	if !n.network.plan.retargets || n.target.IsZero() {
		return
	}
	target := n.target
	target.Max, target.Broker = n.between(1, 10), slices.Clone(target.Broker)
	if n.chance(0.5) {
		slices.Reverse(target.Broker)
	}
	target.Broker = target.Broker[:n.between(1, len(target.Broker))]
	target.Balanced = target.Balanced && len(target.Broker) > 1
	changes := wire.SourceChanges{Target: pick(n.dice, wire.Set(target), wire.Set(target), wire.Reset[wire.Target]())}
	inst := c.connect()
	n.tracef("%s %s changes its target to %v, or removes it", n.clock(), inst.name, target.Broker)
	inst.enter(func() { _ = change(inst.broker, n.source, wire.QueueChanges{SourceChanges: changes}) })
}

// blackout outlasts every row that may expire.
func (n *network) blackout() {
	n.deaf, n.dark = false, true
	for _, each := range n.nodes {
		each.halt()
	}
	n.sleep(48 * time.Hour)
	for _, each := range n.nodes {
		each.memory.Expire(epoch.Add(n.now))
	}
	n.dark = false
}

// backUp copies a laptop to a broker that does not run yet.
func (n *network) backUp(laptop *node) *node {
	spare := n.addNode("spare")
	spare.retired, spare.source, spare.target = true, laptop.source, laptop.target
	laptop.copyStore(spare)
	spare.copiedAt = n.moment()
	n.tracef("#%d %s is copied", spare.copiedAt.Step, laptop.title)
	return spare
}

// bringUp starts the copy of the first laptop, beside it or in its place.
func (n *network) bringUp(spare *node) {
	original := n.laptops[0]
	for number := range n.route.Shipments {
		shipment := &n.route.Shipments[number]
		if call := shipment.Call; slices.Contains(original.history.Calls, call) {
			// Both copies may send what was there before, and only the original what came after.
			shipment.MayRepeat = call.Start.Step < spare.copiedAt.Step
			shipment.MayVanish = n.plan.upset == restore && (call.End.Step > spare.copiedAt.Step || call.Outcome == history.Unknown)
		}
	}
	if spare.retired = false; n.plan.upset == clone {
		n.laptops = append(n.laptops, spare)
		return
	}
	original.retired, n.laptops[0], n.byURL[original.url()] = true, spare, spare
	original.halt()
}

// drain waits until no broker holds a message, and reports whether that came in time.
func (n *network) drain() bool {
	const slack = 15 * time.Minute
	// A message can slip past a round of counting once on each link of its way, there and back.
	const calmRounds = 6
	for _, each := range n.live() {
		if n.plan.retargets && !each.target.IsZero() {
			each.declare(each.source, 0, wire.QueueChanges{SourceChanges: wire.SourceChanges{Target: wire.Set(each.target)}})
		}
	}
	if n.plan.picky {
		for _, office := range n.offices {
			office.declare(ordersQueue, 0, wire.QueueChanges{DestinationChanges: wire.DestinationChanges{MaxMessageBytes: wire.Reset[int]()}})
		}
	}
	deadline := n.now + slack + n.each.longestFault + 8*n.each.skew
	for pause, quiet := 100*time.Millisecond, 0; quiet < calmRounds; {
		handovers, left := len(n.route.Handovers), ""
		for _, each := range n.live() {
			if stuck := each.tend(); stuck != "" {
				left = stuck
			}
		}
		if quiet++; left != "" || n.landings > 0 || len(n.route.Handovers) > handovers {
			quiet = 0
		}
		if n.now > deadline {
			n.failf("no drain %v after the faults stopped: %s", (n.now - n.calmFrom).Round(time.Second), left)
			return false
		}
		if pause = min(2*pause, 30*time.Second); len(n.route.Handovers) > handovers || quiet > 0 {
			pause = 100 * time.Millisecond
		}
		n.sleep(pause)
	}
	return true
}

// tend does one round of the drain, and describes a source that still has messages.
func (n *node) tend() (left string) {
	c := n.newClient("director")
	c.mustSweep()
	for n.consume(c) {
	}
	held := false
	note := func(name string, stats wire.SourceStats) {
		if held = held || stats.Held > 0; stats.Depth > 0 {
			left = fmt.Sprintf("%s%s has %+v", n.title, name, stats)
		}
	}
	n.mustCall(func(b *broker.Broker) error {
		list, err := b.ListQueues(direct, operator, wire.PageRequest{})
		for _, queue := range list.Queues {
			note(queue.Name, queue.Stats)
		}
		if err == nil && n.source.IsSubscription() {
			var stats wire.SourceStats
			stats, err = readStats(direct, b, n.source)
			note(n.source.String(), stats)
		}
		return err
	})
	if held {
		n.retryHeld(c)
	}
	return left
}
