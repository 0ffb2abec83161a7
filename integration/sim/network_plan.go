package sim

import (
	"fmt"
	"time"

	"github.com/millrace/millrace/pkg/wire"
)

// networkPlan is one seed's brokers and the links between them. Orders go from
// the laptops, perhaps through a relay, to an office, where a handler or a
// consumer takes them. With no laptops they are put at the office itself.
type networkPlan struct {
	laptops, offices int
	relay            bool
	// pullFirst and pullLast make the receiver carry the first laptop's link, and the relay's.
	pullFirst, pullLast bool
	balanced            bool
	// fromTopic starts the route at a subscription, and partitions is that of its start.
	fromTopic  bool
	partitions int
	// routed adds a local link within the office.
	routed bool

	// webhook ends the route in a handler, with these settings, and not a consumer.
	webhook           bool
	ordering          wire.Ordering
	concurrency, most int
	maxAttempts       int

	// picky makes the office refuse big messages until the drain, and depth bounds its queue.
	picky bool
	depth int64
	// retargets has an operator change and remove the links' targets.
	retargets bool
	// replies has the receiver answer, and the answer travel back.
	replies bool
	upset   upset
	// streamed wakes runners from the store's stream, as on AWS, and not in-process.
	streamed bool
	timeout  time.Duration
	faults   callFaults
}

// upset is what happens half way through a run.
type upset string

const (
	noUpset upset = "none"
	// blackout loses every reply for a while, and then stops all brokers for two days.
	blackout upset = "blackout"
	// restore replaces the first laptop by an earlier copy of itself, and clone runs both.
	restore upset = "restore"
	clone   upset = "clone"
)

// callFaults are probabilities for each call to another broker or a handler.
type callFaults struct {
	Unsent, LostRequest, LostReply, Late, Repeated float64
	// Outage takes the callee off the network for a while.
	Outage float64
	// Failure fails a handler's whole call, and Rejection one message of it.
	Failure, Rejection float64
	// LostKick drops a wake-up.
	LostKick float64
}

func newNetworkPlan(d *dice) *networkPlan {
	fault := func() float64 { return d.sometimes(0.5, 0.02, 0.3) }
	p := &networkPlan{
		laptops: pick(d, 0, 1, 1, 1, 2), offices: 1, fromTopic: d.chance(0.2), partitions: pick(d, 1, 1, 2), routed: d.chance(0.25),
		webhook: d.chance(0.5), ordering: pick(d, wire.OrderingStrict, wire.OrderingStrict, wire.OrderingKey),
		concurrency: pick(d, 1, 1, 3), most: pick(d, 1, 3, 10), maxAttempts: pick(d, 0, 1, 3),
		upset: pick(d, noUpset, noUpset, blackout), streamed: d.chance(0.3), timeout: pick(d, time.Second, 5*time.Second),
		faults: callFaults{
			Unsent: fault(), LostRequest: fault(), LostReply: fault(), Late: fault(), Repeated: fault(), Outage: fault() / 5,
			Failure: fault(), Rejection: fault(), LostKick: fault(),
		},
	}
	if p.laptops == 0 {
		p.webhook, p.fromTopic = p.webhook || !p.routed, false
		return p
	}
	p.relay, p.pullFirst, p.pullLast = d.chance(0.25), d.chance(0.35), d.chance(0.35)
	p.picky, p.depth, p.retargets = d.chance(0.2), pick[int64](d, 0, 0, 0, 3), d.chance(0.3)
	if d.chance(0.2) {
		p.offices, p.balanced, p.pullLast, p.pullFirst = 2, d.chance(0.5), false, p.pullFirst && p.relay
	}
	if d.chance(0.3) {
		p.upset = pick(d, restore, restore, clone)
	} else {
		p.replies = d.chance(0.4)
	}
	if p.upset == clone {
		p.pullFirst = false
	}
	return p
}

func (p *networkPlan) String() string { return fmt.Sprintf("network %+v", *p) }

// sitePlan trims an ordinary plan to what each broker of a network needs.
func sitePlan(d *dice) *plan {
	p := newPlan(d)
	p.sources, p.attended, p.topicPartitions = nil, nil, 0
	p.instances, p.rounds, p.batch, p.keys = min(p.instances, 2), d.between(2, 6), pick(d, 1, 2, 4), min(p.keys, 4)
	if d.chance(0.2) {
		p.faults, p.skew = faultRates{}, 0
	}
	p.pace, p.longestFault = min(p.pace, 2*time.Second), min(p.longestFault, 2*time.Minute)
	p.uses = features{Keyed: p.uses.Keyed, Big: p.uses.Big, Priority: p.uses.Priority, Delay: p.uses.Delay, Expire: p.uses.Expire / 2, Correlated: p.uses.Correlated}
	return p
}
