package sim

import (
	"errors"
	"time"

	"github.com/millrace/millrace/pkg/store"
)

// faultRates are probabilities for each store access, unless they say otherwise.
type faultRates struct {
	// Kill and Freeze strike the whole instance, and Stall one call in it.
	Kill, Freeze, Stall float64
	// Throttle and Full refuse an access.
	Throttle, Full float64
	// LostRequest, LostReply and LateWrite fail a write that lands never, now and later.
	LostRequest, LostReply, LateWrite float64
	// Timeout is the share of failures that the caller hears of only much later,
	// and Disconnect the share that begin a storm.
	Timeout, Disconnect  float64
	ReadError, BlobError float64
	// TornRead serves the rows of a read at different moments.
	TornRead float64
	// SlowCommit applies a transaction row by row, and other writes conflict with it meanwhile.
	SlowCommit float64
	// ShortPage cuts a page of a range, perhaps to nothing.
	ShortPage float64
	// ClockJump sets an instance's clock anew, within the run's skew.
	ClockJump float64
	// Storm makes every access fail for a while.
	Storm float64
	// GiveUp is the share of calls whose client cancels them.
	GiveUp float64
}

func newFaultRates(d *dice) faultRates {
	if d.chance(0.05) {
		return faultRates{}
	}
	return faultRates{
		Kill: d.sometimes(0.4, 0.001, 0.02), Freeze: d.sometimes(0.4, 0.001, 0.02), Stall: d.sometimes(0.6, 0.005, 0.15),
		Throttle: d.sometimes(0.4, 0.005, 0.2), Full: d.sometimes(0.1, 0.005, 0.05),
		LostRequest: d.sometimes(0.4, 0.01, 0.2), LostReply: d.sometimes(0.5, 0.01, 0.3), LateWrite: d.sometimes(0.5, 0.01, 0.2),
		Timeout: d.sometimes(0.4, 0.1, 0.8), Disconnect: d.sometimes(0.2, 0.1, 0.6),
		ReadError: d.sometimes(0.3, 0.005, 0.1), BlobError: d.sometimes(0.3, 0.02, 0.3),
		TornRead: d.sometimes(0.6, 0.1, 1), SlowCommit: d.sometimes(0.5, 0.1, 1), ShortPage: d.sometimes(0.4, 0.05, 0.6),
		ClockJump: d.sometimes(0.2, 0.002, 0.02), Storm: d.sometimes(0.15, 0.001, 0.005), GiveUp: d.sometimes(0.3, 0.02, 0.2),
	}
}

// errNetwork is a failure that says nothing of whether the access took effect.
var errNetwork = errors.New("simulated network failure")

// accessKind is a method of the store.
type accessKind string

const (
	reads       accessKind = "read"
	adds        accessKind = "add"
	commits     accessKind = "commit"
	putsBlob    accessKind = "put blob"
	getsBlob    accessKind = "get blob"
	deletesBlob accessKind = "delete blobs"
	listsBlobs  accessKind = "list blobs"
)

// access is a store call, or one commit of it.
type access struct {
	by     *instance
	kind   accessKind
	query  store.Query
	add    store.Add
	commit store.Commit
	blobs  []string
}

func (a *access) changes() bool { return a.kind != reads && a.kind != getsBlob && a.kind != listsBlobs }

// fate is what becomes of an access. The zero value is that all goes well.
type fate struct {
	// err is what the caller is told in place of the true outcome.
	err error
	// dropped keeps the access from the store, and late delays it beyond its call.
	dropped bool
	late    time.Duration
	// before and after run in the caller's task, around the moment of effect.
	before, after func()
}

// fateOf rolls the dice for one access.
func (s *site) fateOf(a *access) fate {
	if s.script != nil {
		if scripted, ok := s.script(a); ok {
			return scripted
		}
	}
	f := s.failureOf(a)
	if mishap := s.mishap(a.by); mishap != nil {
		s.result.Faults++
		if s.chance(0.5) {
			f.before = mishap
		} else {
			f.after = mishap
		}
	}
	if f.err != nil {
		s.result.Faults++
	}
	// Trouble with the network seldom ends with the call that met it.
	if f.after == nil && f.err != nil && !store.Refused(f.err) && s.now >= s.stormUntil {
		if s.chance(s.faults.Timeout) {
			f.after = func() { a.by.sleep(s.upTo(s.plan.longestFault)) }
		} else if s.chance(s.faults.Disconnect) {
			s.stormUntil, s.stormError = s.now+s.span(30*s.plan.latency, 2*time.Second), errNetwork
		}
	}
	return f
}

func (s *site) failureOf(a *access) fate {
	rates := &s.faults
	if s.chance(rates.Storm) {
		s.stormUntil, s.stormError = s.now+s.span(50*time.Millisecond, 20*time.Second), pick(s.dice, store.ErrBusy, errNetwork)
	}
	switch {
	case s.now < s.stormUntil && rates.Storm+rates.Disconnect > 0:
		return fate{err: s.stormError, dropped: true}
	case s.chance(rates.Throttle):
		return fate{err: store.ErrBusy, dropped: true}
	case a.blobs != nil && s.chance(rates.BlobError):
		return fate{err: errNetwork, dropped: s.chance(0.5)}
	case !a.changes():
		if s.chance(rates.ReadError) {
			return fate{err: errNetwork, dropped: true}
		}
	case a.kind != deletesBlob && s.chance(rates.Full):
		return fate{err: store.ErrFull, dropped: true}
	case s.chance(rates.LostRequest):
		return fate{err: errNetwork, dropped: true}
	case s.chance(rates.LostReply):
		return fate{err: errNetwork}
	case s.chance(rates.LateWrite):
		return fate{err: errNetwork, late: s.span(s.plan.latency, s.plan.longestFault)}
	}
	return fate{}
}

// mishap returns something that befalls the instance, or nil.
func (s *site) mishap(inst *instance) func() {
	switch rates := &s.faults; {
	case s.chance(rates.Kill):
		return inst.kill
	case s.chance(rates.Freeze):
		return func() { inst.freeze(s.span(10*s.plan.latency, s.plan.longestFault)) }
	case s.chance(rates.Stall):
		return func() { inst.sleep(s.span(2*s.plan.latency, s.plan.longestFault)) }
	case s.chance(rates.ClockJump):
		return inst.setClock
	default:
		return nil
	}
}
