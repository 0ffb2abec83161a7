package history

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/pkg/wire"
)

// checkGroups requires each key, or strict partition, to go in order and to one
// consumer at a time.
func (c *checker) checkGroups(s *source) {
	for _, t := range s.tracks {
		for _, lease := range t.sightings {
			if !lease.inOrder() || t.write.repeatable {
				continue
			}
			for _, rival := range t.group {
				if rival != t && !rival.write.repeatable {
					c.checkTurn(lease, rival)
				}
			}
		}
	}
}

func (c *checker) checkTurn(lease *sighting, rival *track) {
	t := lease.track
	ledBatch := false
	for _, other := range rival.sightings {
		switch {
		case other.from == lease.from:
			ledBatch = ledBatch || other.call != lease.call || slices.Index(lease.batch, other) < slices.Index(lease.batch, lease)
		case other.inOrder() && other.to.Step < lease.to.Step && c.overlap(other, lease):
			c.report(RuleOneHolder, fmt.Sprintf("%s and %s take turns, and two consumers had them at once", rival, t), other.call, lease.call)
		}
	}
	// The place of a message that was sent back to a subscription is not defined.
	returned := t.home.Address.IsSubscription() && anyBetween(t.redrives, always, lease.span)
	if !ledBatch && !returned && precedes(rival, t) && !c.mayHaveLeft(rival, lease.span) {
		c.report(RuleOrder, fmt.Sprintf("%s overtook %s", t, rival), rival.write.calls[0], t.write.calls[0], lease.call)
	}
}

// checkGets holds each reply against what its source could have given.
func (c *checker) checkGets(s *source) {
	firstUnderKey := map[string]*Call{}
	for _, call := range s.gets {
		get, _ := call.Op.(*Get)
		leases := c.checkSelection(call, get)
		if key := get.Request.IdempotencyKey; key != "" {
			if first := firstUnderKey[key]; first != nil {
				c.checkRepeatedGet(first, call)
			}
			firstUnderKey[key] = call
		}
		switch {
		case len(leases) > 0:
			if !s.mayHaveBeen(false, leases[0].span) {
				c.report(RuleHeld, "a paused source delivered", call)
			}
			if leases[0].from == call.Start && get.Request.CorrelationID == "" {
				c.checkPassedOver(s, call, leases)
			}
		case len(get.Reply.Messages) == 0 && !get.Reply.More && !s.mayHaveBeen(true, call.span()):
			for _, t := range s.tracks {
				if c.deliverable(t, call, get.Request.CorrelationID) {
					c.report(RuleEmpty, fmt.Sprintf("%s was deliverable", t), t.write.calls[0], call)
					break
				}
			}
		}
	}
}

func (c *checker) checkSelection(call *Call, get *Get) (leases []*sighting) {
	most := 1
	if get.Request.Max != nil {
		most = *get.Request.Max
	}
	if len(get.Reply.Messages) > most {
		c.report(RuleSelection, "the reply has more than max messages", call)
	}
	for _, got := range get.Reply.Messages {
		if wanted := get.Request.CorrelationID; wanted != "" && got.CorrelationID != wanted {
			c.report(RuleSelection, "a message has another correlation id", call)
		}
		if lease := c.byReceipt[got.Receipt]; lease != nil {
			leases = append(leases, lease)
		}
	}
	return leases
}

func (c *checker) checkRepeatedGet(first, repeat *Call) {
	before, _ := first.Op.(*Get)
	after, _ := repeat.Op.(*Get)
	for _, got := range before.Reply.Messages {
		lease := c.byReceipt[got.Receipt]
		if lease == nil || !lease.LeaseExpiresAt.Equal(got.LeaseExpiresAt) || !first.span().before(repeat.span()) || c.mayHaveEnded(lease, repeat.span(), nil) {
			continue
		}
		if !slices.ContainsFunc(after.Reply.Messages, func(again wire.Received) bool { return again.Receipt == got.Receipt }) {
			c.report(RuleIdempotent, fmt.Sprintf("a repeated get left out %s", lease.track), first, repeat)
		}
	}
}

// checkPassedOver looks for a fresh message that should have gone before one of the leases.
func (c *checker) checkPassedOver(s *source, call *Call, leases []*sighting) {
	now := call.span()
	for _, t := range s.tracks {
		// A delayed message needs a write to fall due, and a full store must not stop the others.
		if t.delayed() || !t.write.before(now) || len(t.sightings) > 0 && t.sightings[0].leased() && t.sightings[0].mayPrecede(now) {
			continue
		}
		beaten := slices.IndexFunc(leases, func(lease *sighting) bool {
			served := lease.track
			return lease.atHome() && len(served.redrives) == 0 && s.samePartition(t.message, served.message) &&
				(t.priority > served.priority || t.priority == served.priority && t.group == nil && served.group == nil && !lease.mayBeRedelivery() && precedes(t, served))
		})
		if beaten >= 0 && t.mostAttempts(s, now) == 0 && c.deliverable(t, call, "") {
			c.report(RulePriority, fmt.Sprintf("%s went before %s", leases[beaten].track, t), t.write.calls[0], call)
		}
	}
}

// checkDepth covers maxDepth, unforced deletes and the depth in stats.
func (c *checker) checkDepth(s *source) {
	for _, call := range s.gauges {
		now := call.span()
		switch op := call.Op.(type) {
		case *Put:
			c.checkCeiling(s, call, op)
		case *Stats:
			if least := c.leastDepth(s, now); call.Outcome == Done && op.Reply.Depth < least {
				c.report(RuleDepth, fmt.Sprintf("the depth was at least %d", least), call)
			}
		case *Delete:
			if call.Outcome == Done && !op.Force && c.leastDepth(s, now) > 0 {
				c.report(RuleDepth, "a source that held messages was deleted", call)
			}
			if call.failedWith(wire.CodeNotEmpty) && s.Address.IsQueue() && !s.takesDeadLetters && s.mostDepth(call) == 0 {
				c.report(RuleDepth, "an empty queue could not be deleted", call)
			}
		}
	}
}

func (c *checker) checkCeiling(s *source, call *Call, put *Put) {
	if call.failedWith(wire.CodeQueueFull) && !s.takesDeadLetters {
		if most := s.mostDepth(call); s.MaxDepth == 0 || most+int64(len(put.Request.Messages)) <= s.MaxDepth {
			c.report(RuleDepth, fmt.Sprintf("a queue of at most %d messages was called full", most), call)
		}
	}
	if call.Outcome == Done && s.MaxDepth > 0 {
		justAfter := Moment{Step: call.End.Step + 1, At: call.End.At}
		if least := c.leastDepth(s, span{justAfter, justAfter}); least > s.MaxDepth {
			c.report(RuleDepth, fmt.Sprintf("the queue held %d messages, over its limit of %d", least, s.MaxDepth), call)
		}
	}
}

// leastDepth counts the messages that were in s throughout now.
func (c *checker) leastDepth(s *source, now span) (depth int64) {
	for _, t := range s.tracks {
		if c.present(t, now) {
			depth++
		}
	}
	return depth
}

// mostDepth counts the messages that can have been in s, or on their way in,
// during the call, other than its own.
func (s *source) mostDepth(call *Call) (depth int64) {
	now := call.span()
	for _, t := range s.tracks {
		for _, attempt := range t.write.calls {
			if attempt != call && attempt.span().mayFallBetween(now, now) {
				depth++
			}
		}
		if !t.gone(now) {
			depth++
		}
	}
	return depth
}
