package sim

import (
	"github.com/millrace/millrace/integration/history"
	"github.com/millrace/millrace/pkg/wire"
)

func (c *client) operate() {
	uses, source := &c.plan.uses, pick(c.dice, c.plan.attended...).Address
	c.choose(
		action{uses.Read, c.readSomewhere},
		action{uses.Seek, func() { c.do(&history.Seek{Source: source, To: c.anyPosition(source)}) }},
		action{uses.Delete, func() { c.recreate(source, false) }},
		action{uses.ForceDelete, func() { c.recreate(source, true) }},
		action{uses.Pause, func() { c.pauseAWhile(source) }},
		action{uses.Reorder, func() { c.do(&history.Declare{Source: c.plan.attended[0].Address, From: c.anyEnd()}) }},
		action{uses.Stats, func() { c.do(&history.Stats{Source: source}) }},
		action{uses.Browse, func() {
			c.browse(source, pick(c.dice, "", "", wire.StateReady, wire.StateLeased, wire.StateDelayed, wire.StateHeld))
		}},
		action{uses.Skip, c.skipSomething},
		action{uses.Retry, func() { c.retrySomething(source) }},
		action{uses.RetryAll, func() { c.bulk(source, false, pick(c.dice, wire.StateHeld, wire.StateHeld, wire.StateDelayed)) }},
		action{uses.Purge, func() { c.bulk(source, true, pick(c.dice, wire.StateHeld, wire.StateDelayed, wire.StateReady)) }},
		action{uses.Redrive, c.redrive},
	)
}

func (c *client) readSomewhere() {
	if c.plan.topicPartitions == 0 {
		return
	}
	request := wire.ReadRequest{Partition: c.IntN(c.plan.topicPartitions), Max: c.between(1, 20)}
	if c.chance(0.2) {
		request.Time = epoch.Add(c.upTo(c.now))
	} else {
		request.Offset = new(c.anyOffset(request.Partition))
	}
	if c.chance(c.plan.uses.LongPoll) {
		request.Wait = 0.5
	}
	c.do(&history.Read{Topic: topicName, Request: request})
}

// anyOffset is the start of a partition, or the place of a confirmed message.
func (c *client) anyOffset(partition int) int64 {
	offsets := []int64{0}
	for _, call := range c.history.Calls {
		if put, is := call.Op.(*history.Put); is {
			for _, stored := range put.Reply.Messages {
				if stored.InTopic && stored.Partition == partition {
					offsets = append(offsets, stored.Offset, stored.Offset+1)
				}
			}
		}
	}
	return pick(c.dice, offsets...)
}

func (c *client) anyPosition(source wire.Address) wire.Position {
	switch {
	case source.IsQueue():
		return wire.Position{Latest: true}
	case c.chance(0.6):
		return c.anyEnd()
	case c.chance(0.3):
		return wire.Position{Time: epoch.Add(c.upTo(c.now))}
	default:
		partition := c.IntN(c.plan.topicPartitions)
		return wire.Position{Offsets: map[int]int64{partition: c.anyOffset(partition)}}
	}
}

func (c *client) recreate(source wire.Address, force bool) {
	if c.do(&history.Delete{Source: source, Force: force}).Outcome != history.Refused && c.chance(0.8) {
		c.do(&history.Declare{Source: source, From: c.anyEnd()})
	}
}

func (c *client) pauseAWhile(source wire.Address) {
	c.do(&history.Declare{Source: source, Paused: true, From: c.anyEnd()})
	c.pause()
	c.do(&history.Declare{Source: source, From: c.anyEnd()})
}

func (c *client) browse(source wire.Address, state wire.State) []wire.Received {
	browse := &history.Browse{Source: source, Request: wire.BrowseRequest{State: state}}
	browse.Request.Limit = c.between(1, 20)
	c.do(browse)
	messages := browse.Reply.Messages
	if next := browse.Reply.Next; next != "" && c.chance(0.5) {
		more := &history.Browse{Source: source, Request: browse.Request}
		more.Request.After = next
		c.do(more)
	}
	for _, m := range messages {
		c.known = append(c.known, knownMessage{source, m.ID})
	}
	return messages
}

func (c *client) recentMessage() knownMessage {
	return pick(c.dice, c.known[max(0, len(c.known)-4*c.plan.batch):]...)
}

func (c *client) skipSomething() {
	if len(c.known) > 0 {
		m := c.recentMessage()
		c.do(&history.Skip{Source: m.source, ID: m.id})
	}
}

func (c *client) retrySomething(source wire.Address) {
	state := pick(c.dice, wire.StateHeld, wire.StateHeld, wire.StateDelayed)
	if source.Queue == deadLetterName {
		state = wire.StateReady
	}
	retry := &history.Retry{Source: source}
	switch found := c.browse(source, state); {
	case len(found) > 0:
		retry.ID = pick(c.dice, found...).ID
	case len(c.known) > 0:
		m := c.recentMessage()
		retry.Source, retry.ID = m.source, m.id
	default:
		return
	}
	if c.chance(0.3) {
		retry.Request.Body = c.newBody(c.chance(c.plan.uses.Big))
	}
	c.do(retry)
}

func (c *client) bulk(source wire.Address, purge bool, state wire.State) {
	request := wire.BulkRequest{State: state, DryRun: c.chance(0.1)}
	if c.chance(0.3) || purge && c.chance(0.7) {
		request.Key = c.anyKey()
	}
	if purge || c.chance(0.3) {
		request.Limit = c.between(1, c.plan.batch)
	}
	c.do(&history.Bulk{Source: source, Purge: purge, Request: request})
}

func (c *client) redrive() {
	if last := c.plan.attended[len(c.plan.attended)-1].Address; last.Queue == deadLetterName {
		c.bulk(last, false, wire.StateReady)
	}
}
