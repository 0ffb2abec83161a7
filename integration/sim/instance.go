package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/integration/history"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/world"
)

// instance is one process: a broker with its own caches, and that broker's
// world.World and store.Store.
type instance struct {
	run    *run
	name   string
	broker *broker.Broker
	// offset is how far its clock is from true time.
	offset time.Duration
	thawAt time.Duration
	dead   bool
	// inside are the tasks that are running its code.
	inside []*task
	calls  []*history.Call
	late   []lateWrite
}

// lateWrite is one that landed after the store call that sent it had ended.
type lateWrite struct{ sent, landed history.Moment }

// killed unwinds the calls of a dead instance.
type killed struct{}

// instanceAt returns the live instance of a seat, and starts one if need be.
func (r *run) instanceAt(seat int) *instance {
	for {
		inst := r.instances[seat]
		switch {
		case inst == nil || inst.dead:
			r.start(seat)
		case inst.broker == nil:
			r.sleep(max(inst.thawAt-r.now, 10*r.plan.latency))
		default:
			return inst
		}
	}
}

func (r *run) start(seat int) {
	inst := &instance{run: r, name: fmt.Sprint("i", len(r.everInstances))}
	r.instances[seat], r.everInstances = inst, append(r.everInstances, inst)
	inst.setClock()
	inst.enter(func() {
		opened, err := broker.Open(context.Background(),
			broker.Config{Store: inst, World: inst, Shared: r.plan.shared, Compress: r.plan.compress})
		if err != nil {
			inst.kill()
		}
		inst.broker = opened
	})
}

// enter runs the broker's code, and reports whether the instance lived through it.
func (i *instance) enter(code func()) (returned bool) {
	t := i.run.current
	i.inside = append(i.inside, t)
	defer func() {
		i.inside = slices.DeleteFunc(i.inside, func(other *task) bool { return other == t })
		if !returned && i.dead {
			if cause := recover(); cause != (killed{}) {
				panic(cause)
			}
		}
	}()
	i.proceed()
	code()
	return true
}

// proceed returns once the instance can run, and never if it is dead.
func (i *instance) proceed() {
	for !i.dead && i.thawAt > i.run.now {
		i.run.sleep(i.thawAt - i.run.now)
	}
	if i.dead {
		panic(killed{})
	}
}

func (i *instance) sleep(length time.Duration) {
	i.run.sleep(length)
	i.proceed()
}

// kill ends every call in the instance, the current one included.
func (i *instance) kill() {
	i.run.tracef("%s %s is killed", i.run.clock(), i.name)
	i.dead = true
	for _, t := range i.inside {
		if t != i.run.current {
			i.run.wake(t, 0)
		}
	}
	panic(killed{})
}

func (i *instance) freeze(length time.Duration) {
	i.run.tracef("%s %s is frozen for %v", i.run.clock(), i.name, length)
	i.thawAt = i.run.now + length
	i.proceed()
}

func (i *instance) setClock() {
	if skew := i.run.plan.skew; skew > 0 {
		i.offset = pick(i.run.dice, -skew, skew, i.run.upTo(2*skew)-skew)
		i.run.tracef("%s %s has its clock off by %v", i.run.clock(), i.name, i.offset)
	}
}

// Now implements world.World.
func (i *instance) Now() time.Time { return epoch.Add(i.run.now + i.offset) }

// Random implements world.World.
func (i *instance) Random() uint64 { return i.run.Uint64() }

// Wait implements world.World.
func (i *instance) Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration) {
	i.proceed()
	if limit != world.Forever {
		limit = max(limit, 0) + i.run.upTo(50*time.Microsecond)
	}
	i.run.wait(signal, ctx.Done(), limit)
	i.proceed()
	// Those woken by one signal race for the processor.
	i.sleep(i.run.upTo(20 * time.Microsecond))
}

// Each implements world.World.
func (i *instance) Each(n int, do func(int)) {
	i.proceed()
	bodies := make([]func(), n)
	for k := range bodies {
		bodies[k] = func() {
			i.enter(func() {
				i.sleep(i.run.upTo(20 * time.Microsecond))
				do(k)
			})
		}
	}
	if n > 0 {
		i.run.together(bodies...)
	}
	i.proceed()
}

// boundUnknownCalls says until when each failed call can have taken effect: calls
// in one process do each other's work, and any write of theirs may land late.
func (i *instance) boundUnknownCalls() {
	for _, call := range i.calls {
		if call.Outcome != history.Unknown {
			continue
		}
		lastEnd := call.End
		for _, other := range i.calls {
			if other.Start.Step < call.End.Step && other.End.Step > lastEnd.Step {
				lastEnd = other.End
			}
		}
		call.Until = lastEnd
		for _, write := range i.late {
			if call.Start.Step < write.sent.Step && write.sent.Step < lastEnd.Step && write.landed.Step > call.Until.Step {
				call.Until = write.landed
			}
		}
	}
}
