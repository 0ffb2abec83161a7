// Package sim runs the real broker on the memory store in virtual time, with
// several instances, many clients and every fault that the store's contract
// allows. One seed decides everything, so it replays its run exactly.
//
// A run has three parts: clients work while faults strike; the faults stop and
// the system must drain and give its space back; then package history judges
// what the clients saw.
package sim

import (
	"fmt"
	"io"
	"time"

	"github.com/millrace/millrace/integration/history"
	"github.com/millrace/millrace/pkg/store/memory"
)

// Options say what a run prints.
type Options struct {
	// Trace, if set, gets the plan, the faults and each client's call as it ends.
	Trace io.Writer
	// StoreCalls adds every store call to the trace.
	StoreCalls bool
}

// Result is the outcome of one run.
type Result struct {
	// Problems is empty if the run passed.
	Problems []string
	// Calls, StoreCalls and Faults count what happened.
	Calls, StoreCalls, Faults int
}

// Run simulates the run that seed decides.
func Run(seed uint64, options Options) Result {
	dice := newDice(seed)
	r := newRun(dice, newPlan(dice), options)
	return r.play(r.work)
}

// epoch is when every run starts.
var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// run is the whole simulated world.
type run struct {
	*scheduler
	*dice
	plan    *plan
	options Options
	result  Result

	memory *memory.Store
	// locked are the rows of transactions that are partly applied.
	locked rowSet
	// blobs has each blob that was put, and whether a log entry has named it.
	blobs map[string]bool
	// faults are those that strike now: none while the run sets up or drains.
	faults faultRates
	// calmFrom is when the last fault had passed.
	calmFrom time.Duration
	// stormError fails every access until stormUntil.
	stormError error
	stormUntil time.Duration
	// script, if set, overrules chance about the fate of a store access.
	script func(*access) (fate, bool)
	// landings is how many writes are still on their way after their callers gave up.
	landings int
	// instances has the live instance of each seat, and everInstances the dead too.
	instances, everInstances []*instance

	history history.History
	step    int64
	stock
}

func newRun(d *dice, p *plan, options Options) *run {
	r := &run{
		scheduler: &scheduler{}, dice: d, plan: p, options: options,
		memory: memory.New(), locked: rowSet{}, blobs: map[string]bool{}, instances: make([]*instance, p.instances),
		history: history.History{Epoch: epoch, Skew: p.skew, Sources: p.sources},
	}
	r.tracef("%s", p)
	return r
}

// play sets the plan's sources up, lets work loose on them, drains and judges.
func (r *run) play(work func()) Result {
	r.spawn(func() {
		director := r.newClient("director")
		director.declareAll(true)
		r.faults = r.plan.faults
		work()
		r.calm()
		if len(r.plan.attended) < len(r.plan.sources) {
			director.checkSpace(unattendedName)
		}
		if r.history.Drained = director.drain(); r.history.Drained {
			director.checkSpace("")
		}
		r.verify()
	})
	if err := r.runTasks(); err != nil {
		r.failf("%v", err)
		return r.result
	}
	for _, inst := range r.everInstances {
		inst.boundUnknownCalls()
	}
	for _, violation := range history.Check(&r.history) {
		r.failf("%s", violation)
	}
	r.result.Calls = len(r.history.Calls)
	return r.result
}

// calm stops the faults and waits for their after-effects.
func (r *run) calm() {
	r.faults, r.script = faultRates{}, nil
	for r.landings > 0 {
		r.sleep(time.Second)
	}
	r.calmFrom = r.now
	r.tracef("%s the faults have stopped", r.clock())
}

func (r *run) moment() history.Moment {
	r.step++
	return history.Moment{Step: r.step, At: r.now}
}

func (r *run) clock() string { return fmt.Sprintf("    %.4fs", r.now.Seconds()) }

func (r *run) failf(format string, args ...any) {
	r.result.Problems = append(r.result.Problems, fmt.Sprintf(format, args...))
}

func (r *run) tracef(format string, args ...any) {
	if r.options.Trace != nil {
		_, _ = fmt.Fprintf(r.options.Trace, format+"\n", args...)
	}
}
