package history

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/pkg/wire"
)

// index sorts a history's calls by the messages and sources that they concern.
func index(h *History) *checker {
	c := &checker{
		History: h, drift: 2*h.Skew + rounding,
		sources: map[wire.Address]*source{}, byBody: map[string]*message{}, byReceipt: map[string]*sighting{},
		corrections: map[string]*Call{}, reported: map[Rule]int{},
	}
	for _, settings := range h.Sources {
		s := &source{Source: settings, byID: map[string]*track{}, groups: map[group][]*track{}}
		if s.Temporary > 0 {
			// Such a queue may delete itself whenever it is empty.
			s.deletes = []*Call{{Client: "the broker", Op: &Delete{Source: s.Address}, Until: end.to}}
		}
		c.sources[s.Address], c.sourceList = s, append(c.sourceList, s)
	}
	for _, s := range c.sourceList {
		if s.DeadLetter != "" {
			s.deadLetter = c.sources[wire.QueueAddress(s.DeadLetter)]
			s.deadLetter.takesDeadLetters = true
		}
	}
	for _, call := range h.Calls {
		c.indexSourceCall(call)
	}
	for _, call := range h.Calls {
		c.indexWrite(call)
	}
	for _, w := range c.writes {
		c.placeWrite(w)
	}
	c.indexSightings()
	for _, call := range h.Calls {
		if call.Outcome != Refused {
			c.indexSettlements(call)
			c.indexOperator(call)
		}
	}
	c.indexTransactions()
	for _, s := range c.sourceList {
		c.indexSweeping(s)
		s.indexGroups()
	}
	for _, w := range c.writes {
		w.absent = !w.possible || c.Drained && !w.landed && slices.ContainsFunc(w.messages, c.wouldBeSeen)
	}
	return c
}

func (c *checker) indexSourceCall(call *Call) {
	if call.Outcome == Refused && !slices.Contains(expectedRefusals, call.Error.Code) {
		c.report(RuleValid, "a well-formed call was refused", call)
	}
	if call.failedWith(wire.CodeDamaged) {
		c.report(RuleIntact, "the broker found its own data damaged", call)
	}
	switch op := call.Op.(type) {
	case *Seek:
		if s := c.sources[op.Source]; call.Outcome != Refused {
			s.jumps = append(s.jumps, jump{call.span(), call, op.To})
		}
	case *Declare:
		s := c.sources[op.Source]
		if call.Outcome != Refused {
			s.declares = append(s.declares, call)
		}
		if op.Source.IsSubscription() && (op.Created || call.Outcome == Unknown) {
			s.jumps = append(s.jumps, jump{call.span(), call, op.From})
		}
	case *Delete:
		s := c.sources[op.Source]
		s.gauges = append(s.gauges, call)
		if call.Outcome != Refused {
			s.deletes, s.rivals = append(s.deletes, call), append(s.rivals, call)
		}
	case *Skip:
		s := c.sources[op.Source]
		s.rivals = append(s.rivals, call)
	case *Get:
		if s := c.sources[op.Source]; op.Request.IdempotencyKey != "" {
			s.rivals = append(s.rivals, call)
		}
	case *Stats:
		s := c.sources[op.Source]
		s.gauges = append(s.gauges, call)
	case *Put:
		if s := c.sources[op.Destination]; s != nil {
			s.gauges = append(s.gauges, call)
		}
	}
}

// expectedRefusals are the 4xx codes that a well-formed call can meet.
var expectedRefusals = []wire.Code{
	wire.CodeNotFound, wire.CodeConflict, wire.CodeNotEmpty, wire.CodeStaleReceipt,
	wire.CodeIdempotencyMismatch, wire.CodeQueueFull, wire.CodeThrottled,
}

// putsOf views a put as a transaction. Its replies are empty unless it is Done.
func putsOf(call *Call) (puts []wire.TransactionPut, replies []wire.PutReply, key string) {
	switch op := call.Op.(type) {
	case *Put:
		puts = []wire.TransactionPut{{Destination: op.Destination, Messages: op.Request.Messages}}
		return puts, []wire.PutReply{op.Reply}, op.Request.IdempotencyKey
	case *Transact:
		return op.Request.Put, op.Reply.Put, op.Request.IdempotencyKey
	default:
		return nil, nil, ""
	}
}

func (c *checker) indexWrite(call *Call) {
	puts, _, key := putsOf(call)
	_, isTransaction := call.Op.(*Transact)
	if len(puts) == 0 && !isTransaction {
		return
	}
	w := c.firstAttempt(puts, key)
	if w == nil {
		w = c.newWrite(puts, key)
	}
	w.calls = append(w.calls, call)
	if call.Outcome == Refused {
		return
	}
	if !w.possible {
		w.possible, w.span = true, call.span()
	}
	w.to = later(w.to, call.span().to)
	if call.Outcome == Done && (w.confirmed == nil || call.End.Step < w.confirmed.End.Step) {
		w.confirmed, w.landed = call, true
	}
}

// firstAttempt finds the write that a call repeats.
func (c *checker) firstAttempt(puts []wire.TransactionPut, key string) *write {
	if len(puts) > 0 {
		if m := c.byBody[string(puts[0].Messages[0].Body)]; m != nil {
			return m.write
		}
		return nil
	}
	for _, w := range c.writes {
		if key != "" && w.key == key && len(w.messages) == 0 {
			return w
		}
	}
	return nil
}

func (c *checker) newWrite(puts []wire.TransactionPut, key string) *write {
	w := &write{key: key}
	c.writes = append(c.writes, w)
	for _, put := range puts {
		for i := range put.Messages {
			m := &message{
				Message: &put.Messages[i], write: w, position: len(w.messages),
				destination: put.Destination, priority: wire.DefaultPriority,
			}
			if m.Priority != nil {
				m.priority = *m.Priority
			}
			w.messages, c.messages, c.byBody[string(m.Body)] = append(w.messages, m), append(c.messages, m), m
			for _, s := range c.sourceList {
				if s.Address.Destination() == m.destination && s.passes(m) {
					t := &track{message: m, home: s}
					m.tracks, s.tracks = append(m.tracks, t), append(s.tracks, t)
				}
			}
		}
	}
	return w
}

// placeWrite takes the ids and offsets from a write's confirmations.
func (c *checker) placeWrite(w *write) {
	if _, isPut := w.calls[0].Op.(*Put); isPut && len(w.calls) > 1 {
		if s := c.sources[w.messages[0].destination]; s != nil {
			w.repeatable = anyCallBetween(s.deletes, w.span, w.span)
		}
	}
	if w.confirmed != nil && !w.repeatable {
		w.to = w.confirmed.End
	}
	for _, call := range w.calls {
		if call.Outcome != Done {
			continue
		}
		var stored []wire.Stored
		_, replies, _ := putsOf(call)
		for _, reply := range replies {
			stored = append(stored, reply.Messages...)
		}
		if len(stored) != len(w.messages) {
			c.report(RuleWhole, fmt.Sprintf("%d of %d messages were confirmed", len(stored), len(w.messages)), call)
			continue
		}
		for i, m := range w.messages {
			if m.place != nil && *m.place != stored[i] && !w.repeatable {
				c.report(RuleIdempotent, fmt.Sprintf("%s was confirmed under two ids", m), w.calls...)
			}
			m.place = &stored[i]
			for _, t := range m.tracks {
				c.name(t.home, stored[i].ID, t, call)
			}
		}
	}
}

// name records that id stands for t in s.
func (c *checker) name(s *source, id string, t *track, call *Call) {
	if other := s.byID[id]; other != nil && other != t {
		c.report(RuleOffsets, fmt.Sprintf("%s and %s have one id", other, t), call)
	}
	s.byID[id] = t
}

func (s *source) indexGroups() {
	for _, t := range s.tracks {
		if g, grouped := s.groupOf(t.message); grouped && t.write.possible {
			s.groups[g] = append(s.groups[g], t)
		}
	}
	for _, members := range s.groups {
		for _, t := range members {
			t.group = members
		}
	}
}
