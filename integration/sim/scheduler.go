package sim

import (
	"container/heap"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"

	"github.com/millrace/millrace/pkg/world"
)

// maxPauses ends a run that makes no progress. A busy one needs a few thousand.
const maxPauses = 1_000_000

// scheduler runs tasks one at a time, each until it sleeps or waits, in order of
// virtual time.
type scheduler struct {
	now     time.Duration
	events  eventQueue
	serial  uint64
	tasks   []*task
	current *task
	waiting []*task
	pauses  int
	failure error
}

// task is a coroutine.
type task struct {
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	// turn grows at each wake-up, which cancels the other events meant to cause it.
	turn    uint64
	signals [2]<-chan struct{}
	done    bool
}

// event wakes a task, or else runs a function that does not block.
type event struct {
	at     time.Duration
	serial uint64
	task   *task
	turn   uint64
	run    func()
}

type eventQueue []*event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q eventQueue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].serial < q[j].serial
}

func (q *eventQueue) Push(e any) { *q = append(*q, e.(*event)) }

func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// abandoned unwinds the tasks of a run that has ended early.
type abandoned struct{}

func (s *scheduler) spawn(body func()) *task {
	t := &task{}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			t.done = true
			if cause := recover(); cause != nil && cause != (abandoned{}) && s.failure == nil {
				s.failure = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		t.yield = yield
		body()
	})
	s.tasks = append(s.tasks, t)
	s.wake(t, 0)
	return t
}

// together runs each body as a task and waits for them all.
func (s *scheduler) together(bodies ...func()) {
	left, finished := len(bodies), make(chan struct{})
	for _, body := range bodies {
		s.spawn(func() {
			body()
			if left--; left == 0 {
				close(finished)
			}
		})
	}
	s.wait(finished, nil, world.Forever)
}

func (s *scheduler) schedule(delay time.Duration, e *event) {
	s.serial++
	e.at, e.serial = s.now+delay, s.serial
	heap.Push(&s.events, e)
}

func (s *scheduler) after(delay time.Duration, run func()) { s.schedule(delay, &event{run: run}) }

func (s *scheduler) wake(t *task, delay time.Duration) {
	s.schedule(delay, &event{task: t, turn: t.turn})
}

// runTasks returns when every task has, or one has panicked, or none can go on.
func (s *scheduler) runTasks() error {
	for s.failure == nil {
		if s.poll(); len(s.events) == 0 {
			break
		}
		e, _ := heap.Pop(&s.events).(*event)
		switch {
		case e.run != nil:
			s.now = e.at
			e.run()
		case e.turn == e.task.turn:
			s.now, s.current = e.at, e.task
			e.task.turn++
			e.task.signals = [2]<-chan struct{}{}
			e.task.resume()
		}
	}
	for _, t := range s.tasks {
		if !t.done && s.failure == nil {
			s.failure = fmt.Errorf("deadlock: at %v a call waits for what will never come", s.now)
		}
		s.current = t
		t.stop()
	}
	return s.failure
}

// poll wakes the tasks whose signals have been closed.
func (s *scheduler) poll() {
	s.waiting = slices.DeleteFunc(s.waiting, func(t *task) bool {
		if closed(t.signals[0]) || closed(t.signals[1]) {
			s.wake(t, 0)
			return true
		}
		return t.signals == [2]<-chan struct{}{}
	})
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (s *scheduler) sleep(length time.Duration) { s.wait(nil, nil, length) }

// wait pauses the current task until either signal is closed or limit has passed.
func (s *scheduler) wait(first, second <-chan struct{}, limit time.Duration) {
	t := s.current
	if s.pauses++; s.pauses > maxPauses && s.failure == nil {
		s.failure = fmt.Errorf("livelock: no end in sight at %v\n%s", s.now, debug.Stack())
	}
	if limit != world.Forever {
		s.wake(t, max(limit, 1))
	}
	if t.signals = [2]<-chan struct{}{first, second}; (first != nil || second != nil) && !slices.Contains(s.waiting, t) {
		s.waiting = append(s.waiting, t)
	}
	if !t.yield(struct{}{}) {
		panic(abandoned{})
	}
}
