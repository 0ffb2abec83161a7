package history

import (
	"fmt"
	"maps"
	"slices"

	"github.com/millrace/millrace/pkg/wire"
)

// indexSightings goes through the replies that show messages. It takes them as
// they ended, so that an id is known before a correction that names it is seen.
func (c *checker) indexSightings() {
	firstUnderKey := map[string]Moment{}
	var replies []*Call
	for _, call := range c.Calls {
		switch op := call.Op.(type) {
		case *Get:
			c.indexGet(call, op)
			if key := op.Request.IdempotencyKey; key != "" && firstUnderKey[key].Step == 0 {
				firstUnderKey[key] = call.Start
			}
		case *Retry:
			if op.Request.Body != nil && call.Outcome != Refused {
				c.corrections[string(op.Request.Body)] = call
			}
		}
		if call.Outcome == Done {
			replies = append(replies, call)
		}
	}
	slices.SortFunc(replies, func(a, b *Call) int { return int(a.End.Step - b.End.Step) })
	for _, call := range replies {
		switch op := call.Op.(type) {
		case *Get:
			// A repeat may show what an earlier call under its key leased.
			during := call.span()
			if key := op.Request.IdempotencyKey; key != "" {
				during.from = firstUnderKey[key]
			}
			c.sightAll(call, during, c.sources[op.Source], op.Reply.Messages)
		case *Browse:
			c.sightAll(call, call.span(), c.sources[op.Source], op.Reply.Messages)
		case *Read:
			for i := range op.Reply.Messages {
				if m := c.identify(call, &op.Reply.Messages[i]); m != nil {
					m.read = true
				}
			}
		}
	}
}

func (c *checker) indexGet(call *Call, get *Get) {
	s := c.sources[get.Source]
	lease := s.leaseOf(get.Request.Lease)
	if call.Outcome == Done {
		s.gets = append(s.gets, call)
	}
	// A call that outlasts its lease, or races a rival, can have won messages and lost them again.
	during := call.span()
	raced := slices.ContainsFunc(s.rivals, func(rival *Call) bool {
		twin, isGet := rival.Op.(*Get)
		return rival != call && rival.span().mayFallBetween(during, during) &&
			(!isGet || twin.Request.IdempotencyKey == get.Request.IdempotencyKey)
	})
	if call.Outcome == Unknown || call.Outcome == Done && (raced || s.mayJumpBetween(during, during) || c.mayHavePassed(lease, during, during)) {
		s.blind = append(s.blind, blindGet{during, call, lease, 1 + int((during.to.At-during.from.At+c.drift)/lease)})
	}
}

func (c *checker) sightAll(call *Call, during span, at *source, messages []wire.Received) {
	var batch []*sighting
	for i := range messages {
		got := &messages[i]
		m := c.identify(call, got)
		if m == nil {
			continue
		}
		t := m.trackSeenAt(at, got.DeadLetterSource)
		if t == nil {
			c.report(RuleSelection, fmt.Sprintf("%s does not belong in %s", m, at.Address), call)
			continue
		}
		c.name(at, got.ID, t, call)
		seen := &sighting{span: during, Received: got, call: call, track: t, at: at}
		// A repeat under one key shows the same lease again or, after a lapse, may
		// win a new one with the same receipt.
		first := c.byReceipt[got.Receipt]
		if first != nil && (first.track != t || first.from != during.from || first.call == call) {
			c.report(RuleOneHolder, fmt.Sprintf("the receipt of %s was handed out twice", t), first.call, call)
		}
		if first != nil && first.LeaseExpiresAt.Equal(got.LeaseExpiresAt) {
			continue
		}
		if t.sightings = append(t.sightings, seen); seen.leased() {
			batch = append(batch, seen)
			if first == nil || first.call.span().before(call.span()) || got.Attempt >= first.Attempt {
				c.byReceipt[got.Receipt] = seen
			}
		}
	}
	for _, seen := range batch {
		seen.batch = batch
	}
}

func (m *message) trackSeenAt(at *source, deadLetterSource string) *track {
	for _, t := range m.tracks {
		if t.home == at || t.home.deadLetter == at && t.home.Address.String() == deadLetterSource {
			return t
		}
	}
	return nil
}

// identify finds the message that a reply shows, and holds it against what was sent.
func (c *checker) identify(call *Call, got *wire.Received) *message {
	m := c.byBody[string(got.Body)]
	if correction := c.corrections[string(got.Body)]; m == nil && correction != nil {
		m = c.corrected(correction, call, got)
	}
	if m == nil {
		c.report(RuleIntact, fmt.Sprintf("nobody sent the body %q here", label(got.Body)), call)
		return nil
	}
	w := m.write
	if !w.possible || call.span().before(w.span) {
		c.report(RuleRefused, fmt.Sprintf("%s appeared though its put was refused", m), append(slices.Clone(w.calls), call)...)
		return nil
	}
	w.landed = true
	if !w.repeatable {
		w.to = earlier(w.to, call.End)
	}
	if got.Key != m.Key || got.ContentType != m.ContentType || got.CorrelationID != m.CorrelationID ||
		got.ReplyTo != m.ReplyTo || !maps.Equal(got.Attributes, m.Attributes) ||
		m.destination.IsQueue() && got.Priority != m.priority {
		c.report(RuleIntact, fmt.Sprintf("the fields of %s changed", m), w.calls[0], call)
	}
	if got.InTopic {
		place := wire.Stored{ID: got.ID, InTopic: true, Partition: got.Partition, Offset: got.Offset}
		if m.place == nil {
			m.place = &place
		} else if *m.place != place {
			c.report(RuleOffsets, fmt.Sprintf("%s is at two offsets", m), append(slices.Clone(w.calls), call)...)
		}
	}
	return m
}

// corrected returns the message whose body a retry replaced, if call may see the new one.
func (c *checker) corrected(correction, call *Call, got *wire.Received) *message {
	retry, _ := correction.Op.(*Retry)
	t := c.sources[retry.Source].byID[retry.ID]
	if t == nil || call.span().before(correction.span()) {
		return nil
	}
	var at wire.Address
	switch op := call.Op.(type) {
	case *Get:
		at = op.Source
	case *Browse:
		at = op.Source
	default:
		return nil
	}
	if t.trackSeenAt(c.sources[at], got.DeadLetterSource) != t {
		return nil
	}
	return t.message
}
