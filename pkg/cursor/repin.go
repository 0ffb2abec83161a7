package cursor

import (
	"slices"

	"github.com/millrace/millrace/pkg/binfmt"
	"github.com/millrace/millrace/pkg/wire"
)

// maxRepins bounds the pins that a change of ordering gives one key. So many block it for long enough.
const maxRepins = 20_000

// Pinning is the ordering under which the parked messages are pinned. After it has
// changed, they are parked again one by one, and nothing is leased meanwhile.
type Pinning struct {
	Ordering wire.Ordering
	// Unfinished tells that only the rows up to the sort key Through are done.
	Unfinished bool
	Through    string
}

var orderings = []wire.Ordering{"", wire.OrderingKey, wire.OrderingStrict, wire.OrderingNone}

// followOrdering starts the work that a change of ordering makes, if there is any.
func (e *Editor) followOrdering() {
	if parked := e.Parked.Total() > e.Parked.Scheduled; !parked || e.Pinning.Ordering != e.Rules.Ordering {
		e.Pinning = Pinning{Ordering: e.Rules.Ordering, Unfinished: parked}
	}
}

// Mispinned reports whether a parked message has to be parked again.
func (e *Editor) Mispinned(p *Parked) bool {
	key := e.Rules.orderKey(p.Key)
	points, _ := e.table.size()
	point := e.table.point(p.Lane, key)
	full := point == nil && key != 0 && points >= MaxBlockedKeys || point != nil && len(point.pins) >= maxRepins
	return p.Pin != key && !full
}

// Repinned records how far that has got.
func (c *Cursor) Repinned(through string, finished bool) {
	if c.Pinning.Through, c.changed = through, true; finished {
		c.Pinning = Pinning{Ordering: c.Pinning.Ordering}
	}
}

func (p *Pinning) encode(out *binfmt.Writer) {
	out.Count(slices.Index(orderings, p.Ordering))
	out.Flags(p.Unfinished)
	out.Text(p.Through)
}

func decodePinning(in *binfmt.Reader) Pinning {
	p := Pinning{Ordering: orderings[in.Below(len(orderings))]}
	in.Flags(&p.Unfinished)
	p.Through = in.Text()
	return p
}
