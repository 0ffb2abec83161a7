package history

import (
	"fmt"
	"strings"
	"time"

	"github.com/millrace/millrace/pkg/wire"
)

// Rule names one thing that a history must satisfy.
type Rule string

// The rules.
const (
	RuleDelivered   Rule = "confirmed is delivered"
	RuleRefused     Rule = "refused never appears"
	RuleIntact      Rule = "content is intact"
	RuleWhole       Rule = "puts are whole"
	RuleOrder       Rule = "order holds"
	RuleOneHolder   Rule = "one lease holder at a time"
	RuleReceipts    Rule = "a receipt is good until the next handover"
	RuleAcked       Rule = "acked stays gone"
	RuleIdempotent  Rule = "idempotent calls take effect once"
	RuleOffsets     Rule = "an offset has one value"
	RulePriority    Rule = "higher priority and older go first"
	RuleDue         Rule = "nothing comes before it is due"
	RuleExpiry      Rule = "nothing comes after it expired"
	RuleDepth       Rule = "depth is exact"
	RuleAtomic      Rule = "transactions are atomic"
	RuleDeadLetters Rule = "dead letters move once"
	RuleAttempts    Rule = "only deliveries spend attempts"
	RuleHeld        Rule = "held and paused stay put"
	RuleSelection   Rule = "a get returns only what it selects"
	RuleEmpty       Rule = "empty means nothing deliverable"
	RuleValid       Rule = "valid calls are accepted"
)

// Violation is one breach of a rule, with the calls that show it.
type Violation struct {
	Rule   Rule
	Detail string
	Calls  []*Call
}

func (v Violation) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s", v.Rule, v.Detail)
	for _, call := range v.Calls {
		fmt.Fprintf(&text, "\n    %.600s", call)
	}
	return text.String()
}

// maxPerRule keeps one fault from burying the others.
const maxPerRule = 3

// Check returns the first few violations of each rule.
func Check(h *History) []Violation {
	c := index(h)
	c.checkWrites()
	c.checkTopics()
	for _, s := range c.sourceList {
		for _, t := range s.tracks {
			c.checkLeases(t)
			c.checkRemovals(t)
			c.checkMoves(t)
			c.checkTimes(t)
		}
		c.checkAccounted(s)
		c.checkGroups(s)
		c.checkGets(s)
		c.checkDepth(s)
	}
	return c.violations
}

type checker struct {
	*History
	// drift is how far two brokers' clocks can disagree, rounding included.
	drift      time.Duration
	sourceList []*source
	sources    map[wire.Address]*source
	writes     []*write
	messages   []*message
	byBody     map[string]*message
	byReceipt  map[string]*sighting
	// corrections are the bodies that retries put in place of others.
	corrections map[string]*Call
	violations  []Violation
	reported    map[Rule]int
}

func (c *checker) report(rule Rule, detail string, calls ...*Call) {
	if c.reported[rule]++; c.reported[rule] <= maxPerRule {
		c.violations = append(c.violations, Violation{Rule: rule, Detail: detail, Calls: calls})
	}
}

// rounding allows for a broker that keeps times to the millisecond.
const rounding = 2 * time.Millisecond

// mayHavePassed reports whether some clock can show, by the end of now, that
// length has passed since start.
func (c *checker) mayHavePassed(length time.Duration, start, now span) bool {
	return now.to.At >= start.from.At+length-c.drift
}

// hasPassed reports whether every clock shows, throughout now, that length has
// passed since start.
func (c *checker) hasPassed(length time.Duration, start, now span) bool {
	return now.from.At > start.to.At+length+c.drift
}

// mayHaveReached reports whether some clock can show the time by the end of now.
func (c *checker) mayHaveReached(at time.Time, now span) bool {
	return now.to.At >= at.Sub(c.Epoch)-c.Skew-rounding
}

// hasReached reports whether every clock is past the time throughout now.
func (c *checker) hasReached(at time.Time, now span) bool {
	return now.from.At > at.Sub(c.Epoch)+c.Skew+rounding
}
