package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/integration/history"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/wire"
)

// The names that every broker of a network uses.
var (
	ordersQueue        = wire.QueueAddress("orders")
	inboxQueue         = wire.QueueAddress("inbox")
	repliesQueue       = wire.QueueAddress("replies")
	ordersSubscription = wire.SubscriptionAddress(topicName, "orders")
)

// network is a run of several brokers, each with a store of its own.
type network struct {
	*universe
	plan *networkPlan
	// each is the plan that every site follows.
	each *plan
	// nodes includes those that a restore has retired.
	nodes, laptops, offices []*node
	byURL                   map[string]*node

	calls callFaults
	// deaf loses the reply to every call, and dark stops all kicks.
	deaf, dark bool
	// running ends with the run, and stops its runners.
	running context.Context
	route   history.Route
	// origins has the laptop that sent each body, until it has been answered.
	origins map[string]*node
	// intercept, if set, overrules chance about a call to another broker.
	intercept func() (callFate, bool)
}

// node is one broker of a network.
type node struct {
	*site
	network *network
	// source is where its orders wait, and target where it pushes them.
	source wire.Address
	target wire.Target
	// runners counts those of each job, and offlineUntil ends an outage.
	runners      map[broker.Job]int
	offlineUntil time.Duration
	// retired is set while it does not run, and copiedAt if it began as a copy.
	retired  bool
	copiedAt history.Moment
}

func newNetwork(u *universe, p *networkPlan, each *plan) *network {
	u.tracef("%s\n%s", p, each)
	return &network{
		universe: u, plan: p, each: each, byURL: map[string]*node{}, origins: map[string]*node{},
		route: history.Route{Epoch: epoch, Skew: each.skew},
	}
}

func (n *network) addNode(title string) *node {
	added := &node{site: n.newSite(title+".", n.each), network: n, source: ordersQueue, runners: map[broker.Job]int{}}
	added.configure = func(config *broker.Config) {
		config.Kick, config.KickOnChange = added.kick, !n.plan.streamed
	}
	if n.plan.streamed {
		added.stream = added.streamRows
	}
	n.nodes, n.byURL[added.url()] = append(n.nodes, added), added
	return added
}

func (n *node) url() string { return "https://" + n.title + "invalid" }

// play builds the network, lets work loose on it, drains and judges.
func (n *network) play(work func()) Result {
	var stop context.CancelFunc
	n.running, stop = context.WithCancel(context.Background())
	defer stop()
	n.spawn(func() {
		n.build()
		n.faults, n.calls = n.each.faults, n.plan.faults
		work()
		n.calls, n.intercept = callFaults{}, nil
		n.calm()
		n.route.Drained = n.drain()
		stop()
		for _, each := range n.live() {
			each.halt()
			each.verify()
		}
	})
	if err := n.runTasks(); err != nil {
		n.failf("%v", err)
		return n.result
	}
	for _, each := range n.nodes {
		n.result.Calls += len(each.history.Calls)
		for _, inst := range each.everInstances {
			inst.boundUnknownCalls()
		}
	}
	// A runner that a fault or a clock has cost its lock may still have calls in flight, and leases.
	if n.plan.webhook && n.each.skew == 0 && n.each.faults == (faultRates{}) && n.plan.upset != blackout {
		n.route.Concurrency, n.route.AllLeasesShown = n.plan.concurrency, true
	}
	for _, violation := range history.CheckRoute(&n.route) {
		n.failf("%s", violation)
	}
	return n.result
}

func (n *network) live() []*node {
	return slices.DeleteFunc(slices.Clone(n.nodes), func(each *node) bool { return each.retired })
}

// halt kills every instance of the site.
func (s *site) halt() {
	for _, inst := range s.instances {
		if inst != nil && !inst.dead {
			inst.terminate()
		}
	}
}

// build declares the route from its end backwards.
func (n *network) build() {
	p := n.plan
	for number := range p.offices {
		n.offices = append(n.offices, n.addNode(fmt.Sprint("office", number)))
	}
	next := n.offices
	var relay *node
	if p.relay {
		relay = n.addNode("relay")
		next = []*node{relay}
	}
	for number := range p.laptops {
		laptop := n.addNode(fmt.Sprint("laptop", number))
		if n.laptops = append(n.laptops, laptop); p.fromTopic {
			laptop.source = ordersSubscription
		}
	}

	for _, office := range n.offices {
		office.buildOffice()
	}
	if p.relay {
		relay.declare(ordersQueue, 1, wire.QueueChanges{})
		n.link(relay, n.offices, p.pullLast)
	}
	for number, laptop := range n.laptops {
		laptop.declare(repliesQueue, 1, wire.QueueChanges{})
		laptop.declare(laptop.source, p.partitions, wire.QueueChanges{})
		n.link(laptop, next, p.pullFirst && number == 0)
	}
}

// pickyBytes is more than a small message and less than a big one.
const pickyBytes = 1024

func (n *node) buildOffice() {
	p := n.network.plan
	entrance := wire.QueueChanges{MaxDepth: setIfAny(p.depth)}
	if p.picky {
		entrance.MaxMessageBytes = wire.Set(pickyBytes)
	}
	n.declare(ordersQueue, 1, entrance)
	end := wire.SourceChanges{Ordering: wire.Set(p.ordering), MaxAttempts: wire.Set(p.maxAttempts)}
	if p.webhook {
		end.Target = wire.Set(wire.Target{
			URL: n.url() + "/handler", Secret: "whsec_c2ltdWxhdGVkIHNlY3JldCBvZiAzMiBieXRlcyEhISE=",
			Max: p.most, Concurrency: p.concurrency, Timeout: wire.SecondsOf(p.timeout),
		})
	}
	n.declare(n.network.end(), 1, wire.QueueChanges{SourceChanges: end})
	if p.routed {
		target := wire.Target{Destination: inboxQueue.String(), Max: p.most}
		n.declare(ordersQueue, 1, wire.QueueChanges{SourceChanges: wire.SourceChanges{Ordering: wire.Set(wire.OrderingStrict), Target: wire.Set(target)}})
	}
}

// end is the office's queue from which messages leave the network.
func (n *network) end() wire.Address {
	if n.plan.routed {
		return inboxQueue
	}
	return ordersQueue
}

func (n *network) link(from *node, to []*node, pulled bool) {
	if pulled {
		to[0].declare(ordersQueue, 0, wire.QueueChanges{Pull: wire.Set(wire.Pull{Broker: from.url(), Source: from.source.String()})})
		return
	}
	target := wire.Target{Destination: ordersQueue.String(), Max: n.plan.most, Timeout: wire.SecondsOf(n.plan.timeout), Balanced: n.plan.balanced && len(to) > 1}
	for _, receiver := range to {
		target.Broker = append(target.Broker, receiver.url())
	}
	from.target = target
	from.declare(from.source, 0, wire.QueueChanges{SourceChanges: wire.SourceChanges{Target: wire.Set(target)}})
}

// declare creates or changes a source, without faults. With no partitions it exists already.
func (n *node) declare(source wire.Address, partitions int, changes wire.QueueChanges) {
	// The briefest of windows shows that links do not rest on idempotency keys.
	changes.Partitions, changes.Dedup = setIfAny(partitions), wire.Set[wire.Seconds](1)
	changes.Lease, changes.MaxBackoff = wire.Set(wire.SecondsOf(2*n.network.plan.timeout)), wire.Set[wire.Seconds](longestBackoff)
	n.mustCall(func(b *broker.Broker) error { return change(b, source, changes) })
}

func change(b *broker.Broker, source wire.Address, changes wire.QueueChanges) (err error) {
	if source.IsQueue() {
		_, _, err = b.DeclareQueue(direct, operator, source.Queue, changes)
		return err
	}
	if _, _, err = b.DeclareTopic(direct, operator, source.Topic, wire.TopicChanges{DestinationChanges: changes.DestinationChanges}); err == nil {
		_, _, err = b.Subscribe(direct, operator, source.Topic, source.Subscription, wire.SubscriptionChanges{SourceChanges: changes.SourceChanges})
	}
	return err
}

func (n *node) mustCall(call func(*broker.Broker) error) {
	inst := n.instanceAt(0)
	inst.enter(func() {
		if err := call(inst.broker); err != nil {
			n.failf("%s: a call failed with no fault to explain it: %v", inst.name, err)
		}
	})
}

// copyStore is a backup: the site's store at a moment when no commit is half applied.
func (n *node) copyStore(to *node) {
	for len(n.locked) > 0 {
		n.sleep(n.plan.latency)
	}
	for _, row := range n.memory.Rows() {
		to.memory.Write(direct, store.Commit{{Row: row}})
	}
	blobs, _ := n.memory.ListBlobs(direct, "", "", len(n.blobs))
	for _, blob := range blobs {
		data, _ := n.memory.GetBlob(direct, blob.Name, 0, blob.Size)
		_ = to.memory.PutBlob(direct, blob.Name, data)
	}
}
