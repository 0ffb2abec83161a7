package main

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/millrace/millrace/pkg/wire"
)

// orderBook is the office's application.
type orderBook struct {
	mutex sync.Mutex
	// seen has the ids of the messages entered. Forwarding is exactly once, but a
	// handler's call is repeated if the broker dies before it hears the answer.
	seen map[string]bool
	// entered has each laptop's order numbers, as they came.
	entered map[string][]string
	pause   *pause
}

// pause stops the handler at one order, so that the story can strike there.
type pause struct {
	laptop, number   string
	reached, resumed chan struct{}
}

func newOrderBook() *orderBook {
	return &orderBook{seen: map[string]bool{}, entered: map[string][]string{}}
}

// enter is the handler. An order that reached the office queue twice would have
// two ids, and so be entered twice.
func (b *orderBook) enter(_ context.Context, order wire.Received) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	number := string(order.Body)
	if !b.seen[order.ID] {
		b.seen[order.ID] = true
		b.entered[order.Key] = append(b.entered[order.Key], number)
	}
	if p := b.pause; p != nil && p.laptop == order.Key && p.number == number {
		b.pause = nil
		close(p.reached)
		<-p.resumed
	}
	return nil
}

func (b *orderBook) pauseAt(laptop string, number int) (reached <-chan struct{}, resume func()) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	p := &pause{laptop: laptop, number: strconv.Itoa(number), reached: make(chan struct{}), resumed: make(chan struct{})}
	b.pause = p
	return p.reached, func() { close(p.resumed) }
}

func (b *orderBook) count(laptop string) int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return len(b.entered[laptop])
}

// audit fails unless the laptop's entries are exactly 1 to taken.
func (b *orderBook) audit(laptop string, taken int) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	entered := b.entered[laptop]
	sound := len(entered) == taken
	for i, number := range entered {
		sound = sound && number == strconv.Itoa(i+1)
	}
	if !sound {
		return fmt.Errorf("%s took orders 1 to %d, but the office entered %v", laptop, taken, entered)
	}
	return nil
}
