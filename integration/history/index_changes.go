package history

import (
	"slices"

	"github.com/millrace/millrace/pkg/wire"
)

// indexSettlements files each use of a receipt under its lease.
func (c *checker) indexSettlements(call *Call) {
	each := func(receipts, stale []string, file func(*sighting, settlement)) {
		for _, receipt := range receipts {
			if lease := c.byReceipt[receipt]; lease != nil {
				isStale := slices.Contains(stale, receipt)
				file(lease, settlement{
					span: call.span(), call: call, stale: isStale, accepted: call.Outcome == Done && !isStale,
					void: lease.successor(call.span()) != nil,
				})
			}
		}
	}
	switch op := call.Op.(type) {
	case *Get:
		each(op.Request.Ack, op.Reply.Stale, (*sighting).addAck)
	case *Ack:
		each(op.Request.Receipts, op.Reply.Stale, (*sighting).addAck)
	case *Nack:
		each(op.Request.Receipts, op.Reply.Stale, func(lease *sighting, nack settlement) {
			nack.hold, nack.least, nack.most = op.Request.Hold, lease.at.Backoff.Duration(), lease.at.MaxBackoff.Duration()
			if delay := op.Request.Delay; delay != nil {
				nack.least, nack.most = delay.Duration(), delay.Duration()
			}
			lease.nacks = append(lease.nacks, nack)
		})
	case *Extend:
		each(op.Request.Receipts, op.Reply.Stale, func(lease *sighting, extend settlement) {
			extend.least = lease.at.leaseOf(op.Request.Lease)
			extend.most = extend.least
			lease.extends = append(lease.extends, extend)
		})
	}
}

func (s *sighting) addAck(ack settlement) {
	s.acks = append(s.acks, ack)
	// An ack that took effect reads as stale if the source is replaced before the reply.
	replaced := s.at.mayJumpBetween(ack.span, ack.span) || anyCallBetween(s.at.deletes, ack.span, ack.span)
	if !ack.void && (!ack.stale || replaced) {
		s.track.removals = append(s.track.removals,
			&removal{span: ack.span, call: ack.call, at: s.at, id: s.ID, via: s, certain: ack.accepted})
	}
}

// successor returns a lease that had certainly replaced s before now.
func (s *sighting) successor(now span) *sighting {
	for _, next := range s.track.sightings {
		if next.leased() && next.samePlace(s) && s.before(next.span) && next.before(now) && !s.mayBeReissued(next.span, now) {
			return next
		}
	}
	return nil
}

// mayBeReissued reports whether a repeat of the get can have won the message
// again, and so made its receipt good again, between two times.
func (s *sighting) mayBeReissued(first, last span) bool {
	get, _ := s.call.Op.(*Get)
	return slices.ContainsFunc(s.at.rivals, func(rival *Call) bool {
		twin, isGet := rival.Op.(*Get)
		return isGet && twin.Request.IdempotencyKey == get.Request.IdempotencyKey && rival.span().mayFallBetween(first, last)
	})
}

func (c *checker) indexTransactions() {
	for _, w := range c.writes {
		transaction, is := w.calls[0].Op.(*Transact)
		if !is || !w.possible {
			continue
		}
		for _, ack := range transaction.Request.Ack {
			for _, receipt := range ack.Receipts {
				if lease := c.byReceipt[receipt]; lease != nil {
					w.acks = append(w.acks, lease)
					lease.track.removals = append(lease.track.removals, &removal{
						span: w.span, call: w.calls[len(w.calls)-1], at: lease.at, id: lease.ID, via: lease,
						certain: w.landed, transaction: w,
					})
				}
			}
		}
	}
}

// indexOperator files each skip, retry and purge under the messages that it may have reached.
func (c *checker) indexOperator(call *Call) {
	switch op := call.Op.(type) {
	case *Skip:
		at := c.sources[op.Source]
		if t := at.byID[op.ID]; t != nil {
			t.removals = append(t.removals, &removal{span: call.span(), call: call, at: at, id: op.ID, certain: call.Outcome == Done})
		}
	case *Retry:
		at := c.sources[op.Source]
		if t := at.byID[op.ID]; t != nil {
			t.addRetry(at, call.span())
		}
	case *Bulk:
		if op.Request.DryRun || call.Outcome == Done && op.Reply.Count == 0 {
			return
		}
		at := c.sources[op.Source]
		if op.Purge {
			at.purges = append(at.purges, call)
		}
		c.eachPossibleResident(at, call.span(), func(t *track) {
			switch {
			case op.Request.Key != "" && op.Request.Key != t.Key:
			case op.Purge:
				t.removals = append(t.removals, &removal{span: call.span(), call: call, at: at})
			case t.home == at || op.Request.State == wire.StateReady:
				t.addRetry(at, call.span())
			default:
				// Retrying a held dead letter may or may not send it back.
				t.retries, t.redrives = append(t.retries, call.span()), append(t.redrives, call.span())
			}
		})
	}
}

func (t *track) addRetry(at *source, during span) {
	t.retries = append(t.retries, during)
	if at != t.home {
		t.redrives = append(t.redrives, during)
	}
}

// eachPossibleResident visits the tracks that can have entered at before now ends.
func (c *checker) eachPossibleResident(at *source, now span, visit func(*track)) {
	for _, s := range c.sourceList {
		if s != at && s.deadLetter != at {
			continue
		}
		for _, t := range s.tracks {
			if t.write.possible && t.write.mayPrecede(now) && (s == at || t.mayBeExhausted(now)) {
				visit(t)
			}
		}
	}
}

// indexSweeping files the calls that clear many messages at once: jumps and forced deletes.
func (c *checker) indexSweeping(s *source) {
	for _, j := range s.jumps {
		c.eachPossibleResident(s, j.span, func(t *track) {
			if !j.keeps(t.message) {
				t.removals = append(t.removals, &removal{span: j.span, call: j.call, at: s})
			}
		})
	}
	for _, call := range s.deletes {
		// A subscription need not take what is put while it is being deleted, or after.
		if op, _ := call.Op.(*Delete); op.Force || s.Address.IsSubscription() {
			c.eachPossibleResident(s, call.span(), func(t *track) {
				if op.Force || !t.write.before(call.span()) {
					t.removals = append(t.removals, &removal{span: call.span(), call: call, at: s})
				}
			})
		}
	}
}
