package history_test

import (
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/integration/history"
	"github.com/millrace/millrace/pkg/wire"
)

// routeScript writes a route by hand. Everything is bound for the office, in one lane.
type routeScript struct {
	*script
	route history.Route
}

func (s *routeScript) ship(messages ...wire.Message) *history.Shipment {
	s.route.Shipments = append(s.route.Shipments, history.Shipment{Call: s.putMessages(queue, "", messages...), Places: []string{"office"}, Lane: "laptop"})
	return &s.route.Shipments[len(s.route.Shipments)-1]
}

func (s *routeScript) hand(body string, taken bool) *history.Handover {
	s.route.Handovers = append(s.route.Handovers, history.Handover{
		Place: "office", Start: s.moment(), End: s.moment(), Messages: []wire.Received{s.received(body)}, Taken: []bool{taken},
	})
	return &s.route.Handovers[len(s.route.Handovers)-1]
}

func TestEachRuleRejectsABadRouteAndAcceptsItsGoodTwin(t *testing.T) {
	for _, c := range []struct {
		name  string
		rule  history.Rule
		write func(s *routeScript, bad bool)
	}{
		{"a message that its handler failed is dropped", history.RuleDelivered, func(s *routeScript, bad bool) {
			s.ship(message("a"))
			s.hand("a", !bad)
			s.route.Drained = true
		}},
		{"a message arrives twice with no restore", history.RuleOnce, func(s *routeScript, bad bool) {
			s.ship(message("a")).MayRepeat = !bad
			s.hand("a", true)
			s.hand("a", true).Messages[0].ID = "another"
		}},
		{"a message overtakes one that failed", history.RuleOrder, func(s *routeScript, bad bool) {
			s.ship(message("a"), message("b"))
			s.hand("a", !bad)
			s.hand("b", true)
		}},
		{"a refused message arrives", history.RuleRefused, func(s *routeScript, bad bool) {
			if shipment := s.ship(message("a")); bad {
				refuse(shipment.Call, wire.CodeQueueFull)
			}
			s.hand("a", true)
		}},
		{"a priority is lost on the way", history.RuleIntact, func(s *routeScript, bad bool) {
			m := message("a")
			m.Priority = new(9)
			s.ship(m)
			s.hand("a", true).Messages[0].Priority = either(bad, 9, wire.DefaultPriority)
		}},
		{"a reply goes to another broker", history.RuleSelection, func(s *routeScript, bad bool) {
			s.ship(message("a"))
			s.hand("a", true).Place = either(bad, "office", "branch")
		}},
		{"a delayed message is forwarded early", history.RuleDue, func(s *routeScript, bad bool) {
			m := message("a")
			m.Delay = 10
			s.ship(m)
			s.wait(either(bad, 10*time.Second, time.Second))
			s.hand("a", true)
		}},
		{"a target that was down spends an attempt", history.RuleAttempts, func(s *routeScript, bad bool) {
			s.ship(message("a"))
			s.hand("a", true).Messages[0].Attempt, s.route.AllLeasesShown = either(bad, 1, 2), true
		}},
		{"too many calls run at once", history.RuleConcurrency, func(s *routeScript, bad bool) {
			s.ship(message("a"), message("b"))
			s.hand("a", true)
			s.hand("b", true)
			s.route.Handovers[0].End, s.route.Concurrency = s.moment(), either(bad, 2, 1)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			good, bad := &routeScript{script: newScript()}, &routeScript{script: newScript()}
			c.write(good, false)
			for _, violation := range history.CheckRoute(&good.route) {
				t.Errorf("the good route was rejected: %s", violation)
			}
			c.write(bad, true)
			violations := history.CheckRoute(&bad.route)
			if !slices.ContainsFunc(violations, func(v history.Violation) bool { return v.Rule == c.rule }) {
				t.Errorf("the bad route did not break %q, only %v", c.rule, violations)
			}
		})
	}
}
