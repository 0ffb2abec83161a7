package client

import (
	"cmp"

	"github.com/millrace/millrace/pkg/wire"
)

// sendAll sends parcels until none waits. One put at a time is what keeps the order.
func (p *Producer) sendAll() {
	for parcel := p.next(); parcel != nil; parcel = p.next() {
		// The fates hold every error. Only this goroutine sets stopped.
		_ = p.send(parcel.Messages, parcel.fates, p.stopped)
		p.finish(parcel)
	}
}

func (p *Producer) next() *parcel {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.waiting) == 0 {
		p.newest = nil
		return nil
	}
	next := p.waiting[0]
	p.waiting[0], p.waiting = nil, p.waiting[1:]
	return next
}

// send puts messages and fills in their fates, or fails them all with doom if
// that is set. A refusal that one message can cause is narrowed down by halves.
// It returns the doom of the messages that follow in the parcel.
func (p *Producer) send(messages []wire.Message, fates []fate, doom error) error {
	err := doom
	var stored []wire.Stored
	if doom == nil {
		stored, err = p.client.Put(p.sending, p.destination, messages...)
	}
	if err == nil {
		for i := range fates {
			fates[i].stored = stored[i]
		}
		return nil
	}
	code := wire.CodeOf(err)
	ownFault := code == wire.CodeInvalidRequest || code == wire.CodeInvalidName || code == wire.CodeTooLarge
	// A queue with no room for the whole batch may have room for its start.
	if half := len(messages) / 2; doom == nil && half > 0 && (ownFault || code == wire.CodeQueueFull) {
		return p.send(messages[half:], fates[half:], p.send(messages[:half], fates[:half], nil))
	}
	for i := range fates {
		fates[i].err = err
	}
	switch {
	case doom != nil:
		return doom
	case p.options.StopOnError:
		return p.stop(err)
	case ownFault:
		return nil
	case NothingChanged(err):
		return err
	default:
		return notTried(err)
	}
}

func (p *Producer) stop(cause error) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.stopped = notTried(cause)
	return p.stopped
}

func notTried(cause error) error {
	return failure(CodeNotSent, cause, "not sent, because an earlier message failed: %v", cause)
}

// finish tells everyone who is waiting on the parcel.
func (p *Producer) finish(parcel *parcel) {
	var confirmed int64
	var lost int
	var firstLost error
	for i, fate := range parcel.fates {
		if fate.err == nil {
			confirmed++
		} else if !fate.awaited {
			lost, firstLost = lost+1, cmp.Or(firstLost, fate.err)
			if p.options.OnError != nil {
				p.options.OnError(parcel.Messages[i], fate.err)
			}
		}
	}
	p.mutex.Lock()
	p.confirmed += confirmed
	p.lost, p.firstLost = p.lost+lost, cmp.Or(p.firstLost, firstLost)
	p.mutex.Unlock()
	p.room.Release(parcel.reserved)
	close(parcel.done)
}
