package journal

import (
	"context"

	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/timer"
)

// A log is armed while it is listed as active, so that the sweep visits it.
// Whoever is about to give the sweep work, and finds the log unarmed, lists it and
// then sets the flag. The sweep clears the flag and then removes the listing.
// Each step is conditional on the arming number, so none can act on an old view.

// Armed reports whether the sweep will visit the log.
func (h Head) Armed() bool { return h.arming%2 == 1 }

// Arm makes sure that the sweep will visit the log.
func (j *Journal) Arm(ctx context.Context, head Head) error {
	if head.Armed() {
		return nil
	}
	_, err := j.Rearm(ctx, head)
	return err
}

// Rearm is Arm that also defeats a visit now in progress, which might disarm the
// log on what it saw earlier. It returns the head as it then stands.
func (j *Journal) Rearm(ctx context.Context, head Head) (Head, error) {
	for !head.Gone {
		if err := store.Apply(ctx, j.store, timer.Activate(j.world, head.Log)); err != nil {
			return Head{}, err
		}
		row, err := j.store.Add(ctx, store.Add{
			Key:    HeadKey(head.Log),
			Sets:   store.Counters{{Name: armingCounter, Value: head.arming + 1 + head.arming%2}},
			Bounds: []store.Bound{exactly(armingCounter, head.arming)},
		})
		if err == nil {
			return ParseHead(head.Log, row)
		}
		if !store.IsCondition(err) {
			return Head{}, err
		}
		if head, err = j.Head(ctx, head.Log); err != nil || head.Armed() {
			return head, err
		}
	}
	return head, nil
}

// Disarm clears the flag, unless the log has changed since head was read. Every
// slot of head must be settled. If it did, the caller may remove the listing.
func (j *Journal) Disarm(ctx context.Context, head Head) (bool, error) {
	_, err := j.store.Add(ctx, store.Add{
		Key:    HeadKey(head.Log),
		Sets:   store.Counters{{Name: armingCounter, Value: head.arming + 2 - head.arming%2}},
		Bounds: []store.Bound{exactly(armingCounter, head.arming), exactly(slotCounter, head.Slot), exactly(deadCounter, 0)},
	})
	if store.IsCondition(err) {
		return false, nil
	}
	return err == nil, err
}

// Kill marks a log as deleted, for the sweep to clear away. If untouched is set,
// it does so only if nothing was reserved and nobody used it since head was read.
// Otherwise, or if the sweep came between, it returns ErrMoved.
func (j *Journal) Kill(ctx context.Context, head Head, untouched bool) error {
	armed, err := j.Rearm(ctx, head)
	if err != nil {
		return err
	}
	bounds := []store.Bound{exactly(armingCounter, armed.arming), exactly(deadCounter, 0)}
	if untouched {
		bounds = append(bounds, exactly(slotCounter, head.Slot), exactly(usedCounter, head.UsedUntil))
	}
	_, err = j.store.Add(ctx, store.Add{Key: HeadKey(head.Log), Sets: store.Counters{{Name: deadCounter, Value: 1}}, Bounds: bounds})
	if store.IsCondition(err) {
		return ErrMoved
	}
	return err
}
