package sim

import (
	"hash/crc32"
	"math"
	"slices"
	"time"

	"github.com/millrace/millrace/integration/history"
	"github.com/millrace/millrace/pkg/wire"
)

// consumer gets messages and treats them well or badly.
type consumer struct {
	*client
	// owed are the receipts that ride on the next get from each source.
	owed map[wire.Address][]string
	// old are receipts that it has used or given up on, and may yet use.
	old []heldReceipts
}

type heldReceipts struct {
	source   wire.Address
	receipts []string
}

func newConsumer(c *client) *consumer { return &consumer{client: c, owed: map[wire.Address][]string{}} }

func (c *consumer) consume() {
	uses := &c.plan.uses
	if len(c.old) > 0 && c.chance(uses.OldReceipt) {
		old := pick(c.dice, c.old...)
		c.settle(c.plan.source(old.source), old.receipts)
	}
	source := &c.plan.attended[c.IntN(len(c.plan.attended))]
	if source.Address.Queue == deadLetterName && c.chance(0.5) {
		source = &c.plan.attended[0]
	}
	var healthy, poisoned []string
	for _, m := range c.get(source.Address) {
		c.known = append(c.known, knownMessage{source.Address, m.ID})
		if float64(crc32.ChecksumIEEE(m.Body)) < uses.Poison*math.MaxUint32 {
			poisoned = append(poisoned, m.Receipt)
		} else {
			healthy = append(healthy, m.Receipt)
		}
	}
	if len(poisoned) > 0 && c.chance(0.7) {
		c.nack(source, poisoned, false)
	}
	if c.chance(0.3) {
		c.Shuffle(len(healthy), func(i, j int) { healthy[i], healthy[j] = healthy[j], healthy[i] })
	}
	for len(healthy) > 0 {
		count := pick(c.dice, len(healthy), c.between(1, len(healthy)))
		part := slices.Clone(healthy[:count])
		healthy, c.old = healthy[count:], append(c.old, heldReceipts{source.Address, part})
		c.settle(source, part)
	}
}

func (c *consumer) get(source wire.Address) (messages []wire.Received) {
	uses := &c.plan.uses
	request := wire.GetRequest{Max: new(c.between(1, 2*c.plan.batch)), Ack: c.owed[source]}
	delete(c.owed, source)
	if c.chance(uses.LongPoll) {
		request.Wait = wire.SecondsOf(c.span(20*time.Millisecond, 3*time.Second))
	}
	if c.chance(uses.OwnLease) {
		request.Lease = c.anyLease()
	}
	if source.IsQueue() && c.chance(uses.Correlated/2) {
		request.CorrelationID = c.anyCorrelationID()
	}
	if c.chance(uses.IdempotentGet) {
		request.IdempotencyKey = c.token("g")
	}
	c.insist(request.IdempotencyKey, func(c *client) *history.Call {
		get := &history.Get{Source: source, Request: request}
		call := c.do(get)
		if call.Outcome == history.Done {
			messages = get.Reply.Messages
		}
		c.recreateIfMissing(call, source)
		return call
	})
	return messages
}

func (s *site) anyLease() *wire.Seconds {
	return new(pick[wire.Seconds](s.dice, 0.25, 1, 4, longestLease))
}

func (c *consumer) settle(source *history.Source, receipts []string) {
	uses, address := &c.plan.uses, source.Address
	if c.chance(uses.Extend) {
		c.sleep(c.upTo(c.plan.pace))
		c.do(&history.Extend{Source: address, Request: wire.ExtendRequest{Receipts: receipts, Lease: c.anyLease()}})
	}
	if c.chance(uses.Dawdle) {
		c.sleep(c.upTo(2 * source.Lease.Duration()))
	}
	c.choose(
		action{1, func() { c.do(&history.Ack{Source: address, Request: wire.AckRequest{Receipts: receipts}}) }},
		action{uses.AckOnGet, func() { c.owe(address, receipts) }},
		action{uses.Nack, func() { c.nack(source, receipts, false) }},
		action{uses.Hold, func() { c.nack(source, receipts, true) }},
		action{uses.Transact, func() { c.transact(address, receipts) }},
		action{uses.Abandon, func() {}},
	)
}

func (c *consumer) owe(source wire.Address, receipts []string) {
	for _, receipt := range receipts {
		if !slices.Contains(c.owed[source], receipt) {
			c.owed[source] = append(c.owed[source], receipt)
		}
	}
}

func (c *consumer) nack(source *history.Source, receipts []string, hold bool) {
	request := wire.NackRequest{Receipts: receipts, Hold: hold, Error: pick(c.dice, "", "timeout", "bad input")}
	if !hold && c.chance(0.5) {
		request.Delay = new(pick[wire.Seconds](c.dice, 0, 0, 0, 0.5, 0.5, longestBackoff, longestDelay))
	}
	c.do(&history.Nack{Source: source.Address, Request: request})
}

func (c *consumer) transact(source wire.Address, receipts []string) {
	request := wire.TransactionRequest{Ack: []wire.TransactionAck{{Source: source, Receipts: receipts}}}
	if other := pick(c.dice, c.plan.attended...).Address; other != source && len(c.owed[other]) > 0 {
		request.Ack = append(request.Ack, wire.TransactionAck{Source: other, Receipts: c.owed[other]})
		delete(c.owed, other)
	}
	for _, destination := range c.plan.destinations {
		if c.chance(0.7) {
			messages := c.newMessages(destination)
			request.Put = append(request.Put, wire.TransactionPut{Destination: destination, Messages: messages[:min(len(messages), 3)]})
		}
	}
	if c.chance(c.plan.uses.Idempotent) {
		request.IdempotencyKey = c.token("x")
	}
	c.insist(request.IdempotencyKey, func(c *client) *history.Call { return c.do(&history.Transact{Request: request}) })
}
