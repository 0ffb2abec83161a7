package history

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/pkg/wire"
)

// The rules of a Route, beside those that it shares with a History.
const (
	RuleOnce        Rule = "a forwarded message arrives once"
	RuleConcurrency Rule = "a target's concurrency holds"
)

// Route is what the two ends saw of messages that brokers pushed or forwarded,
// over any number of links. A message is known by its body, as in a History.
type Route struct {
	Epoch     time.Time
	Skew      time.Duration
	Shipments []Shipment
	Handovers []Handover
	// Concurrency, if not zero, bounds the handovers in progress at one place.
	Concurrency int
	// AllLeasesShown says that no runner lost a lease before it could call its handler.
	AllLeasesShown bool
	// Drained says that in the end no message was left on the way.
	Drained bool
}

// Shipment is a put at the start of a route.
type Shipment struct {
	// Call has a *Put. Its body is in no other call.
	Call *Call
	// Places are where the messages may end.
	Places []string
	// Lane, if set, is shared by the shipments that keep their order among each
	// other, within one priority. With ByKey they keep it only within one key.
	Lane  string
	ByKey bool
	// MayVanish and MayRepeat say what restoring its broker from a copy can do to it.
	MayVanish, MayRepeat bool
}

// Handover is a call to a handler, or a get, at the end of a route.
type Handover struct {
	Place      string
	Start, End Moment
	Messages   []wire.Received
	// Taken is what the receiver told the broker to ack, by position.
	Taken []bool
}

// parcel is one message of a route.
type parcel struct {
	*wire.Message
	shipment *Shipment
	position int
	// first is where and how it first arrived, and taken when it was first accepted.
	first *wire.Received
	place string
	taken *Handover
	// handovers counts those that it was in.
	handovers int
}

type routeChecker struct {
	checker
	parcels []*parcel
	byBody  map[string]*parcel
}

// CheckRoute returns the first few violations of each rule. Handovers must be in
// the order in which they started.
func CheckRoute(route *Route) []Violation {
	c := &routeChecker{byBody: map[string]*parcel{}, checker: checker{
		History: &History{Epoch: route.Epoch, Skew: route.Skew}, drift: 2*route.Skew + rounding, reported: map[Rule]int{},
	}}
	for n := range route.Shipments {
		put, _ := route.Shipments[n].Call.Op.(*Put)
		for position := range put.Request.Messages {
			p := &parcel{Message: &put.Request.Messages[position], shipment: &route.Shipments[n], position: position}
			c.parcels, c.byBody[string(p.Body)] = append(c.parcels, p), p
		}
	}
	for n := range route.Handovers {
		for position := range route.Handovers[n].Messages {
			c.arrive(route, &route.Handovers[n], position)
		}
	}
	for n := range route.Handovers {
		c.checkSequence(&route.Handovers[n])
		c.checkCompany(route, n)
	}
	for _, p := range c.parcels {
		if route.Drained && p.taken == nil && c.mustArrive(p) {
			c.report(RuleDelivered, label(p.Body)+" was never taken at the end of its route", p.shipment.Call)
		}
	}
	return c.violations
}

func (p *parcel) priority() int {
	if p.Priority == nil {
		return wire.DefaultPriority
	}
	return *p.Priority
}

func (c *routeChecker) arrive(route *Route, h *Handover, position int) {
	got, now := &h.Messages[position], span{h.Start, h.End}
	p, name := c.byBody[string(got.Body)], fmt.Sprintf("%s, at %s #%d,", label(got.Body), h.Place, h.Start.Step)
	if p == nil {
		c.report(RuleIntact, name+" has a body that nobody sent")
		return
	}
	put := p.shipment.Call
	switch p.handovers++; {
	case route.AllLeasesShown && got.Attempt > p.handovers:
		c.report(RuleAttempts, fmt.Sprintf("%s is at attempt %d in its call number %d", name, got.Attempt, p.handovers), put)
	case put.Outcome == Refused:
		c.report(RuleRefused, name+" was refused", put)
	case !slices.Contains(p.shipment.Places, h.Place):
		c.report(RuleSelection, name+" belongs elsewhere", put)
	case got.Key != p.Key || got.CorrelationID != p.CorrelationID || got.ContentType != p.ContentType || !maps.Equal(got.Attributes, p.Attributes) ||
		got.Priority != p.priority() || got.ExpiresAt.IsZero() != (p.Expire == 0) || (got.ReplyTo == "") != (p.ReplyTo == ""):
		c.report(RuleIntact, name+" has other fields than it was sent with", put)
	case p.Delay > 0 && !c.mayHavePassed(p.Delay.Duration(), put.span(), now), !p.DeliverAt.IsZero() && !c.mayHaveReached(p.DeliverAt, now):
		c.report(RuleDue, name+" came early", put)
	case p.first != nil && (p.first.ID != got.ID || p.place != h.Place) && !p.shipment.MayRepeat:
		c.report(RuleOnce, name+" had arrived before, under another id or at another place", put)
	}
	if p.first == nil {
		p.first, p.place = got, h.Place
	}
	if p.taken == nil && h.Taken[position] {
		p.taken = h
	}
}

// mustArrive reports whether p was stored, and had no way to go but on.
func (c *routeChecker) mustArrive(p *parcel) bool {
	if p.Expire > 0 || p.shipment.MayVanish {
		return false
	}
	return p.shipment.Call.Outcome == Done ||
		slices.ContainsFunc(c.parcels, func(other *parcel) bool { return other.shipment == p.shipment && other.first != nil })
}

// checkSequence requires that all which precedes a message was taken before it, or comes with it.
func (c *routeChecker) checkSequence(h *Handover) {
	for position, got := range h.Messages {
		p := c.byBody[string(got.Body)]
		if p == nil || p.shipment.Lane == "" {
			continue
		}
		for _, ahead := range c.parcels {
			if !ahead.precedes(p) || ahead.taken != nil && ahead.taken.Start.Step < h.Start.Step || !c.mustArrive(ahead) {
				continue
			}
			if !slices.ContainsFunc(h.Messages[:position], func(m wire.Received) bool { return c.byBody[string(m.Body)] == ahead }) {
				c.report(RuleOrder, fmt.Sprintf("%s overtook %s, at %s #%d", label(p.Body), label(ahead.Body), h.Place, h.Start.Step),
					ahead.shipment.Call, p.shipment.Call)
			}
		}
	}
}

func (p *parcel) precedes(other *parcel) bool {
	if p.shipment.Lane != other.shipment.Lane || p.priority() != other.priority() || p.Delay > 0 || !p.DeliverAt.IsZero() ||
		p.shipment.ByKey && (p.Key == "" || p.Key != other.Key) {
		return false
	}
	return p.shipment == other.shipment && p.position < other.position || p.shipment.Call.span().before(other.shipment.Call.span())
}

func (c *routeChecker) checkCompany(route *Route, n int) {
	h, inProgress := &route.Handovers[n], 1
	for _, other := range route.Handovers[:n] {
		if other.Place == h.Place && other.End.Step > h.Start.Step {
			inProgress++
		}
	}
	if route.Concurrency > 0 && inProgress > route.Concurrency {
		c.report(RuleConcurrency, fmt.Sprintf("%s had %d calls in progress at #%d", h.Place, inProgress, h.Start.Step))
	}
}
