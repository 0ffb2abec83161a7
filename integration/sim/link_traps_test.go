package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/wire"
)

// linkStage is a laptop that pushes to an office, with no chance faults.
type linkStage struct {
	*network
	// fates are those of the next calls between brokers.
	fates []callFate
}

func linkPlan() *networkPlan {
	return &networkPlan{laptops: 1, offices: 1, partitions: 1, ordering: wire.OrderingStrict, most: 10, timeout: time.Second}
}

// performLink plays a scene, and requires every message to arrive once and in order.
func performLink(t *testing.T, p *networkPlan, scene func(*linkStage)) {
	t.Helper()
	var trace strings.Builder
	each := &plan{instances: 1, latency: time.Millisecond, longestFault: time.Second}
	s := &linkStage{network: newNetwork(newUniverse(newDice(1), Options{Trace: &trace}), p, each)}
	result := s.play(func() {
		s.intercept = func() (next callFate, scripted bool) {
			if scripted = len(s.fates) > 0; scripted {
				next, s.fates = s.fates[0], s.fates[1:]
			}
			return next, scripted
		}
		scene(s)
	})
	if len(s.fates) > 0 {
		t.Errorf("%d calls never came, so the interleaving was not forced", len(s.fates))
	}
	for _, problem := range result.Problems {
		t.Error(problem)
	}
	if t.Failed() {
		t.Log(trace.String())
	}
}

// send puts a message on the laptop, and gives it time for one call to the office.
func (s *linkStage) send(m wire.Message) {
	if m.Body == nil {
		m.Body = s.newBody(false)
	}
	s.laptops[0].ship(s.laptops[0].newClient("seller"), m)
	s.sleep(100 * time.Millisecond)
}

func TestBatchInDoubtIsKnownAfterTheDedupWindow(t *testing.T) {
	performLink(t, linkPlan(), func(s *linkStage) {
		s.fates = []callFate{{lostReply: true}}
		s.send(wire.Message{})
		s.blackout()
	})
}

func TestLateCopyOfAnOldBatchIsNotStored(t *testing.T) {
	performLink(t, linkPlan(), func(s *linkStage) {
		s.fates = []callFate{{repeat: time.Second}}
		s.send(wire.Message{})
		s.send(wire.Message{})
	})
}

func TestRestoredSendersNewMessagesAreNotDiscarded(t *testing.T) {
	p := linkPlan()
	p.upset = restore
	performLink(t, p, func(s *linkStage) {
		s.send(wire.Message{})
		spare := s.backUp(s.laptops[0])
		s.send(wire.Message{})
		s.bringUp(spare)
		// This one has the offset that the one before had.
		s.send(wire.Message{})
	})
}

func TestBatchInDoubtIsNotRerouted(t *testing.T) {
	p := linkPlan()
	p.offices = 2
	performLink(t, p, func(s *linkStage) {
		s.fates = []callFate{{lostReply: true}, {unsent: true}}
		s.send(wire.Message{})
		s.sleep(5 * time.Second)
	})
}

// A receiver that kept a mark by offset would discard each of these, since all
// cross the link after a message that was put later.
func TestLowPriorityDelayedAndRetriedMessagesCrossAfterLaterOnes(t *testing.T) {
	p := linkPlan()
	p.picky = true
	performLink(t, p, func(s *linkStage) {
		s.send(wire.Message{Content: wire.Content{Body: s.newBody(true)}, Priority: new(7)})
		s.send(wire.Message{Delay: 5})
		s.fates = []callFate{{unsent: true}}
		s.send(wire.Message{Priority: new(0)})
		s.send(wire.Message{Priority: new(9)})
	})
}

// A seed found that only a pushed source was strict.
func TestPulledMessageDoesNotOvertakeARefusedOne(t *testing.T) {
	p := linkPlan()
	p.picky, p.pullFirst = true, true
	performLink(t, p, func(s *linkStage) {
		s.send(wire.Message{Content: wire.Content{Body: s.newBody(true)}})
		s.send(wire.Message{})
		s.offices[0].newClient("keeper").mustSweep()
		s.sleep(5 * time.Second)
	})
}
