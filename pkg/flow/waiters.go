package flow

import (
	"slices"
	"sync"
)

// Waiters tracks the long polls of a process. Those that want the same thing
// stand in one line, and only as many are woken as there is work for, so a put
// costs no more when thousands wait.
type Waiters struct {
	mu      sync.Mutex
	logs    map[uint64]*lines
	stopped bool
}

// Want is what a line waits for.
type Want struct {
	Log uint64
	// Source is zero for readers of a partition, who take nothing from each other.
	Source uint64
	// Selector, if not zero, narrows the wait to messages that carry it.
	Selector uint64
}

// lines holds one log's lines, by selector and then by source. Waking only closes
// channels, so the order in which the maps are walked decides nothing.
type lines struct {
	bySelector map[uint64]map[uint64][]*Waiter
}

// Waiter is one long poll's place in line.
type Waiter struct {
	all      *Waiters
	want     Want
	appetite int
	signal   chan struct{}
	woken    bool
}

// NewWaiters makes an empty set.
func NewWaiters() *Waiters { return &Waiters{logs: map[uint64]*lines{}} }

// Join puts a caller that would take appetite messages at the end of its line.
// It must Leave.
func (ws *Waiters) Join(want Want, appetite int) *Waiter {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	log := ws.logs[want.Log]
	if log == nil {
		log = &lines{bySelector: map[uint64]map[uint64][]*Waiter{}}
		ws.logs[want.Log] = log
	}
	if log.bySelector[want.Selector] == nil {
		log.bySelector[want.Selector] = map[uint64][]*Waiter{}
	}
	w := &Waiter{all: ws, want: want, appetite: appetite, woken: true}
	line := log.bySelector[want.Selector]
	line[want.Source] = append(line[want.Source], w)
	return w
}

// Listen returns the signal of the next wake-up. It is called before looking for
// messages, so that none can slip in between. The first in line also has to watch
// the clock, and poll if it must; the others are woken when their turn comes.
func (w *Waiter) Listen() (signal <-chan struct{}, first, stopped bool) {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	if w.woken {
		w.signal, w.woken = make(chan struct{}), false
	}
	return w.signal, w.all.logs[w.want.Log].bySelector[w.want.Selector][w.want.Source][0] == w, w.all.stopped
}

// Leave gives up the place, and passes on any duty or wake-up that came with it.
func (w *Waiter) Leave() {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	log := w.all.logs[w.want.Log]
	bySource := log.bySelector[w.want.Selector]
	line := bySource[w.want.Source]
	place := slices.Index(line, w)
	if line = slices.Delete(line, place, place+1); len(line) > 0 {
		bySource[w.want.Source] = line
		if place == 0 || w.woken {
			line[0].wake()
		}
		return
	}
	delete(bySource, w.want.Source)
	if len(bySource) == 0 {
		delete(log.bySelector, w.want.Selector)
	}
	if len(log.bySelector) == 0 {
		delete(w.all.logs, w.want.Log)
	}
}

func (w *Waiter) wake() {
	if !w.woken {
		w.woken = true
		close(w.signal)
	}
}

// Arrived wakes enough of each of a log's lines for so many new messages, and
// the lines of the selectors that those messages carry.
func (ws *Waiters) Arrived(logID uint64, messages int, selectors []uint64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	log := ws.logs[logID]
	if log == nil {
		return
	}
	log.wake(0, messages)
	for _, selector := range selectors {
		if selector != 0 {
			log.wake(selector, messages)
		}
	}
}

func (l *lines) wake(selector uint64, messages int) {
	for _, line := range l.bySelector[selector] {
		left := messages
		for _, w := range line {
			if left <= 0 {
				break
			}
			if !w.woken {
				left -= w.appetite
				w.wake()
			}
		}
	}
}

// Changed makes the first in a source's plain line look again.
func (ws *Waiters) Changed(logID, source uint64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if log := ws.logs[logID]; log != nil {
		if line := log.bySelector[0][source]; len(line) > 0 {
			line[0].wake()
		}
	}
}

// WakeAll makes every waiter on a log look again.
func (ws *Waiters) WakeAll(logID uint64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if log := ws.logs[logID]; log != nil {
		log.wakeAll()
	}
}

// Stop wakes everyone, and makes Listen report that waiting is over.
func (ws *Waiters) Stop() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.stopped = true
	for _, log := range ws.logs {
		log.wakeAll()
	}
}

func (l *lines) wakeAll() {
	for _, bySource := range l.bySelector {
		for _, line := range bySource {
			for _, w := range line {
				w.wake()
			}
		}
	}
}
