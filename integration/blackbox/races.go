package blackbox

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var raceCases = []func(*user){
	keyOrderSurvivesARace, strictOrderSurvivesARace, maxDepthIsExactInARace, racingCreatesHaveOneWinner,
}

func keyOrderSurvivesARace(u *user) {
	queue := u.queue(`{"partitions":2}`)
	u.race(queue, queue, func(m message) string { return m.Key })
}

func strictOrderSurvivesARace(u *user) {
	topic := u.topic(`{"partitions":3}`)
	source := u.subscribe(topic, `{"ordering":"strict"}`)
	u.race(topic, source, func(m message) string { return fmt.Sprint("partition ", *m.Partition) })
}

const (
	racers       = 3
	racePuts     = 8
	racePutSize  = 12
	raceKeys     = 5
	raceMessages = racers * racePuts * racePutSize
)

// race has producers share keys while consumers compete. A group is what only one
// consumer may hold at a time.
func (u *user) race(destination, source string, group func(message) string) {
	referee := referee{group: group, holders: map[string]int{}, last: map[string]int{}}
	deadline := time.Now().Add(patience)
	u.together(2*racers, func(u *user, index int) {
		if index < racers {
			u.produce(destination, index)
			return
		}
		for referee.count() < raceMessages {
			if time.Now().After(deadline) {
				u.Fatalf("only %d of %d messages came", referee.count(), raceMessages)
			}
			if got := u.get(source, getRequest{Max: 10, Wait: 0.5}).Messages; len(got) > 0 {
				u.check(referee.receive(index, got))
				// A call's worth of work, in which another consumer could break in.
				u.settle(source, "extend", settlement{Lease: hour}, got...)
				referee.finish(got)
				u.ack(source, got...)
			}
		}
	})
	u.expectNothing(source)
	u.expectCounts(source, counts{})
}

// produce numbers its messages from 1 within each key.
func (u *user) produce(destination string, producer int) {
	var all []outgoing
	for i := range racePuts * racePutSize {
		next := text(fmt.Sprint(producer, 1+i/raceKeys))
		next.Key = fmt.Sprint("key", i%raceKeys)
		all = append(all, next)
	}
	for part := range slices.Chunk(all, racePutSize) {
		u.put(destination, part...)
	}
}

type referee struct {
	group func(message) string

	mutex    sync.Mutex
	holders  map[string]int
	last     map[string]int
	received int
}

func (r *referee) receive(consumer int, messages []message) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, m := range messages {
		if holder, held := r.holders[r.group(m)]; held && holder != consumer {
			return fmt.Errorf("consumers %d and %d both hold %s", holder, consumer, r.group(m))
		}
		r.holders[r.group(m)] = consumer
		var producer, number int
		if _, err := fmt.Sscan(m.text(), &producer, &number); err != nil {
			return err
		}
		stream := fmt.Sprint(m.Key, " of producer ", producer)
		if number != r.last[stream]+1 {
			return fmt.Errorf("in %s, %d came after %d", stream, number, r.last[stream])
		}
		r.last[stream] = number
		r.received++
	}
	return nil
}

func (r *referee) finish(messages []message) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, m := range messages {
		delete(r.holders, r.group(m))
	}
}

func (r *referee) count() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.received
}

func maxDepthIsExactInARace(u *user) {
	const producers, puts = 6, 5
	queue := u.queue(`{"maxDepth":20,"partitions":2}`)
	accepted := make([][]string, producers)
	u.together(producers, func(u *user, index int) {
		for _, body := range numbered(fmt.Sprint(index, "-"), puts) {
			if outcome := u.post(queue+"/put", batch{keyed(body)}); outcome.status == http.StatusOK {
				accepted[index] = append(accepted[index], body)
			} else {
				equal(u, "the code", outcome.refused(http.StatusTooManyRequests).Code, "queue_full")
			}
		}
	})
	all := slices.Concat(accepted...)
	equal(u, "accepted puts", len(all), 20)
	u.expectAnyOrder(u.drain(queue), all...)
}

func racingCreatesHaveOneWinner(u *user) {
	queue := "queues/" + unique()
	var created atomic.Int32
	u.together(4, func(u *user, index int) {
		if outcome := u.declare(queue, ""); outcome.status == http.StatusCreated {
			created.Add(1)
		} else {
			outcome.is(http.StatusOK)
		}
		u.put(queue, text(fmt.Sprint(index)))
	})
	equal(u, "creations", created.Load(), 1)
	u.expectAnyOrder(u.drain(queue), numbered("", 4)...)
}
