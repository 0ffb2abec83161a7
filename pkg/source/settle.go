package source

import (
	"slices"

	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/store"
)

// Verb is what a call does with its receipts.
type Verb uint8

// The verbs. AckOnce is a transaction's ack, to which a finished message is stale:
// taking it for a repeat would let a former holder's puts happen twice.
const (
	Ack Verb = iota
	AckOnce
	Nack
	Extend
	// Release is a nack that spends no attempt.
	Release
)

// Settlement is the settling part of a call.
type Settlement struct {
	Verb     Verb
	Receipts []Receipt
	Failure  cursor.Failure
	// Lease is the new length of the leases to Extend, in milliseconds.
	Lease int64
}

// Settle applies a settlement, and marks its stale receipts. The view must have
// read the partitions that PartitionsOf gives.
func (v *View) Settle(s *Settlement) error {
	byPartition := make([][]*Receipt, v.source.Destination.Partitions)
	for i := range s.Receipts {
		switch r := &s.Receipts[i]; {
		case r.settled:
		case r.source != v.source.ID:
			r.Stale = true
		default:
			byPartition[r.Partition] = append(byPartition[r.Partition], r)
		}
	}
	for number, receipts := range byPartition {
		if len(receipts) > 0 {
			if err := v.part(number).settle(s, receipts); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *partition) settle(s *Settlement, receipts []*Receipt) error {
	claims := make([]cursor.Receipt, len(receipts))
	for i, r := range receipts {
		claims[i] = r.Receipt
	}
	if s.Verb == Extend {
		extended, err := p.Extend(claims, p.Now+s.Lease)
		for i := range extended {
			receipts[i].Stale = !extended[i]
		}
		return err
	}

	parked, err := p.restoreClaimed(claims)
	if err != nil {
		return err
	}
	for _, r := range receipts {
		switch p.Standing(r.Receipt) {
		case cursor.Current:
			r.Stale = false
		case cursor.Stale:
			r.Stale = true
		case cursor.Absent:
			r.Stale = s.Verb != Ack || len(parked) > 0 && parked[p.messageKey(r.Lane, r.Offset)]
		}
	}
	switch s.Verb {
	case Nack:
		return p.Nack(claims, s.Failure)
	case Release:
		p.Release(claims)
	default:
		p.Ack(claims)
	}
	return nil
}

// restoreClaimed brings back the parked messages whose last lease a receipt is
// from, since it is good until they are leased again. It returns the keys of all
// the claimed messages that were parked.
func (p *partition) restoreClaimed(claims []cursor.Receipt) (map[store.Key]bool, error) {
	if p.Parked.Total() == 0 {
		return nil, nil
	}
	var keys []store.Key
	stamps := map[store.Key][]uint64{}
	for _, claim := range claims {
		if claim.Generation == p.Generation && p.SpanAt(claim.Lane, claim.Offset) == nil {
			key := p.messageKey(claim.Lane, claim.Offset)
			if stamps[key] = append(stamps[key], claim.Stamp); len(stamps[key]) == 1 {
				keys = append(keys, key)
			}
		}
	}
	rows, err := p.view.readAsides(keys)
	parked := map[store.Key]bool{}
	for i, row := range rows {
		if row == nil {
			continue
		}
		// The row may be newer than the cursor. Then the commit fails, and without a
		// commit the receipt is stale either way.
		if parked[keys[i]] = true; slices.Contains(stamps[keys[i]], row.Stamp) {
			p.Restore(&row.Parked)
		}
	}
	return parked, err
}
