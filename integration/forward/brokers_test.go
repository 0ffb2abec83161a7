package forward

import (
	"slices"
	"testing"

	"github.com/millrace/millrace/pkg/wire"
)

// cluster is a laptop with lines to two offices.
type cluster struct {
	laptop, main, spare *site
	toMain, toSpare     *line
}

func newCluster(t *testing.T) cluster {
	t.Parallel()
	c := cluster{laptop: newSite(t), main: newSite(t), spare: newSite(t)}
	c.main.create(inbox)
	c.spare.create(inbox)
	c.toMain, c.toSpare = lineTo(c.main), lineTo(c.spare)
	return c
}

func (c cluster) aim(balanced bool) {
	target := over(inbox, c.toMain, c.toSpare)
	target.Balanced = balanced
	c.laptop.aim(outbox, target)
}

func (c cluster) forward(bodies ...string) {
	c.laptop.t.Helper()
	for _, body := range bodies {
		c.laptop.send(outbox, body)
		c.laptop.await(outbox, drained)
	}
}

// doubt leaves a message that the main office has, without the laptop knowing.
func (c cluster) doubt() {
	c.toMain.treat(replyLost)
	c.laptop.send(outbox, "in doubt")
	c.toMain.await(replyLost, 1)
	c.toMain.unplug()
	c.toMain.await(refused, 2)
}

func TestFailoverPrefersTheFirstBrokerThatIsUp(t *testing.T) {
	c := newCluster(t)
	c.aim(false)
	c.forward("a", "b")
	c.toMain.unplug()
	c.forward("c", "d")
	expect(t, c.main.drain(inbox), []string{"a", "b"})
	expect(t, c.spare.drain(inbox), []string{"c", "d"})

	c.toMain.treat(carried)
	c.toSpare.unplug()
	c.forward("e")
	expect(t, c.main.drain(inbox), []string{"e"})
}

func TestFailoverPassesAFullQueue(t *testing.T) {
	c := newCluster(t)
	c.main.declare(inbox, wire.QueueChanges{MaxDepth: wire.Set[int64](2)})
	c.aim(false)
	c.forward("a", "b", "c")
	expect(t, c.main.drain(inbox), []string{"a", "b"})
	expect(t, c.spare.drain(inbox), []string{"c"})
}

func TestBalancedUsesEveryBroker(t *testing.T) {
	c := newCluster(t)
	c.toMain.treat(carried, replyLost)
	c.toSpare.treat(replyLost, repeated, requestLost)
	c.aim(true)
	sent := numbered("order ", 40)
	c.forward(sent...)
	atMain, atSpare := c.main.drain(inbox), c.spare.drain(inbox)
	if len(atMain) == 0 || len(atSpare) == 0 {
		t.Errorf("the offices got %d and %d", len(atMain), len(atSpare))
	}
	expect(t, atMain, slices.DeleteFunc(slices.Clone(sent), func(body string) bool { return slices.Contains(atSpare, body) }))
	expect(t, len(atMain)+len(atSpare), len(sent))
}

func TestABatchInDoubtIsNeverRerouted(t *testing.T) {
	for name, balanced := range map[string]bool{"failover": false, "balanced": true} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.toSpare.unplug()
			c.aim(balanced)
			c.doubt()
			c.toSpare.treat(carried)
			c.laptop.send(outbox, "behind")
			c.toMain.await(refused, c.toMain.seen(refused)+3)
			expect(t, c.spare.drain(inbox), nil)

			c.toMain.treat(carried)
			c.laptop.await(outbox, drained)
			expect(t, append(c.main.drain(inbox), c.spare.drain(inbox)...), []string{"in doubt", "behind"})
		})
	}
}

func TestABatchInDoubtSurvivesTheTargetsRemoval(t *testing.T) {
	c := newCluster(t)
	c.laptop.aim(outbox, over(inbox, c.toMain))
	c.doubt()
	c.laptop.change(outbox, wire.SourceChanges{Target: wire.Reset[wire.Target]()})
	expect(t, c.laptop.drain(outbox), nil)
	expect(t, bodiesOf(c.laptop.browse(outbox, wire.StateLeased)), []string{"in doubt"})

	c.toMain.treat(carried)
	c.laptop.aim(outbox, over(inbox, c.toMain))
	c.forward("after")
	expect(t, c.main.drain(inbox), []string{"in doubt", "after"})
}

func TestABatchInDoubtDoesNotFollowAChangedTarget(t *testing.T) {
	c := newCluster(t)
	c.laptop.aim(outbox, over(inbox, c.toMain))
	c.doubt()
	c.laptop.aim(outbox, over(inbox, c.toSpare))
	c.laptop.send(outbox, "after")
	c.laptop.await(outbox, saying("doubt"))
	expect(t, c.spare.drain(inbox), nil)

	// The operator has seen it in the old office.
	c.laptop.must(c.laptop.Skip(t.Context(), outbox, c.laptop.browse(outbox, wire.StateLeased)[0].ID))
	c.laptop.await(outbox, drained)
	expect(t, c.spare.drain(inbox), []string{"after"})
}

func TestAMistypedBrokerCanBeCorrected(t *testing.T) {
	c := newCluster(t)
	c.toMain.unplug()
	c.laptop.aim(outbox, over(inbox, c.toMain))
	c.laptop.send(outbox, "order")
	c.toMain.await(refused, 3)
	c.laptop.aim(outbox, over(inbox, c.toSpare))
	expect(t, bodiesOf(c.spare.take(inbox, 1)), []string{"order"})
}

func TestAMistypedDestinationCanBeCorrected(t *testing.T) {
	c := newCluster(t)
	c.laptop.aim(outbox, over(wire.QueueAddress("inbx"), c.toMain))
	c.laptop.send(outbox, "order")
	c.laptop.await(outbox, saying("inbx"))
	c.laptop.aim(outbox, over(inbox, c.toMain))
	expect(t, bodiesOf(c.main.take(inbox, 1)), []string{"order"})
}

func TestTwoPullersShareASource(t *testing.T) {
	c := newCluster(t)
	for _, office := range []*site{c.main, c.spare} {
		joiner(pull).now(c.laptop, outbox, office, inbox).treat(carried, replyLost)
	}
	sent := numbered("order ", 20)
	c.forward(sent...)
	got := append(c.main.drain(inbox), c.spare.drain(inbox)...)
	expect(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(sent)))
}

func TestTheErrorClearsOnceTheFirstBrokerIsBack(t *testing.T) {
	c := newCluster(t)
	c.toMain.unplug()
	c.toSpare.unplug()
	c.aim(false)
	c.laptop.send(outbox, "order")
	c.toSpare.await(refused, 1)
	c.laptop.await(outbox, saying("refused"))
	c.toMain.treat(carried)
	expect(t, bodiesOf(c.main.take(inbox, 1)), []string{"order"})
	c.toSpare.treat(carried)
	c.laptop.await(outbox, healthy)
}

func TestARemovedPullTakesNoMore(t *testing.T) {
	c := newCluster(t)
	joiner(pull).now(c.laptop, outbox, c.main, inbox)
	c.forward("before")
	c.main.declare(inbox, wire.QueueChanges{Pull: wire.Reset[wire.Pull]()})
	c.laptop.send(outbox, "after")
	joiner(pull).now(c.laptop, outbox, c.spare, inbox)
	c.laptop.await(outbox, drained)
	expect(t, c.main.drain(inbox), []string{"before"})
	expect(t, c.spare.drain(inbox), []string{"after"})
}

func TestATargetMayChangeWhileABatchIsOnItsWay(t *testing.T) {
	c := newCluster(t)
	resume := c.toMain.stall()
	c.laptop.aim(outbox, over(inbox, c.toMain))
	c.laptop.send(outbox, "on its way")
	c.toMain.await(stalled, 1)
	c.laptop.aim(outbox, over(inbox, c.toSpare))
	resume()
	c.forward("after")
	expect(t, c.main.drain(inbox), []string{"on its way"})
	expect(t, c.spare.drain(inbox), []string{"after"})
}

func TestARetrySendsABatchInDoubtToTheNewTarget(t *testing.T) {
	c := newCluster(t)
	c.toMain.treat(requestLost)
	c.laptop.aim(outbox, over(inbox, c.toMain))
	sent := numbered("order ", 300)
	c.laptop.send(outbox, sent...)
	c.toMain.await(requestLost, 2)
	c.laptop.aim(outbox, over(inbox, c.toSpare))
	c.laptop.send(outbox, "after")
	_, err := c.laptop.RetryAll(t.Context(), outbox, wire.BulkRequest{State: wire.StateLeased})
	c.laptop.must(err)
	c.laptop.await(outbox, drained)
	expect(t, c.spare.drain(inbox), append(sent, "after"))
}
