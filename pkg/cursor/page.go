package cursor

import (
	"github.com/millrace/millrace/pkg/binfmt"
	"github.com/millrace/millrace/pkg/record"
)

const (
	pageFormat = 1
	// The table stays in the root up to inlineItems, and then spills into pages of
	// about pageItems, a few kilobytes. It returns at half that, so as not to flap.
	inlineItems = 128
	pageItems   = 200
	// MaxPages bounds the pages, all of which one commit may have to write.
	MaxPages = buckets
)

// Page is a decoded part of the table: with n pages, every nth bucket.
// It never changes, so it can be cached by its version.
type Page struct {
	buckets [buckets]*bucket
}

// StoredPage is a page to write, or to delete if Value is nil.
type StoredPage struct {
	Number int
	Value  []byte
	Page   *Page
}

// Attach adds a page to a cursor that was just decoded.
func (c *Cursor) Attach(page *Page) {
	for number, b := range page.buckets {
		if b != nil {
			c.table.buckets[number] = b
		}
	}
}

// DecodePage reads a StoredPage's Value.
func DecodePage(value []byte) (*Page, error) {
	in := binfmt.Open(value, pageFormat)
	page := decodePage(&in)
	return page, in.Close()
}

// paginate decides how many pages the table has now, and encodes those that changed.
func (c *Cursor) paginate(version uint64) []StoredPage {
	if c.table.dirty == 0 {
		return nil
	}
	items, stretches := c.table.size()
	pins := 0
	for p := range c.table.points() {
		pins += len(p.pins)
	}
	items += (stretches + pins) / 4

	count := len(c.Pages)
	if items <= inlineItems/2 {
		count = 0
	} else if items > inlineItems {
		for count = max(count, 1); count < MaxPages && items > count*pageItems; {
			count *= 2
		}
	}

	var stored []StoredPage
	for number := count; number < len(c.Pages); number++ {
		stored = append(stored, StoredPage{Number: number})
	}
	if count != len(c.Pages) {
		c.Pages, c.table.dirty = make([]uint64, count), 1<<buckets-1
	}
	for number := range count {
		page, dirty := &Page{}, false
		for b := number; b < buckets; b += count {
			page.buckets[b], dirty = c.table.buckets[b], dirty || c.table.dirty&(1<<b) != 0
		}
		if dirty {
			out := binfmt.NewWriter(pageFormat, 4096)
			c.table.encodePage(&out, number, count)
			stored, c.Pages[number] = append(stored, StoredPage{number, out.Seal(), page}), version
		}
	}
	return stored
}

// encodePage writes each bucket that is not empty after its number plus one, then a zero.
func (t *table) encodePage(out *binfmt.Writer, number, pages int) {
	for ; number < buckets; number += pages {
		b := t.buckets[number]
		if b == nil || len(b.points)+len(b.taken) == 0 {
			continue
		}
		out.Count(number + 1)
		out.Count(len(b.points))
		for i := range b.points {
			b.points[i].encode(out)
		}
		out.Count(len(b.taken))
		var previous int64
		for _, s := range b.taken {
			out.Count(int(s.lane))
			out.Signed(s.first - previous)
			out.Int(s.end - s.first)
			previous = s.end
		}
	}
	out.Count(0)
}

func decodePage(in *binfmt.Reader) *Page {
	page := &Page{}
	for number := in.Below(buckets + 1); number > 0; number = in.Below(buckets + 1) {
		b := &bucket{points: make([]point, in.Count())}
		for i := range b.points {
			b.points[i].decode(in)
		}
		b.taken = make([]stretch, in.Count())
		var previous int64
		for i := range b.taken {
			s := stretch{lane: record.Lane(in.Below(record.Lanes)), first: previous + in.Signed()}
			s.end = s.first + in.Int()
			in.Require(0 <= s.first && s.first < s.end && s.end < 1<<48)
			b.taken[i], previous = s, s.end
		}
		page.buckets[number-1] = b
	}
	return page
}

func (p *point) encode(out *binfmt.Writer) {
	out.Count(int(p.lane))
	out.Fixed(p.key)
	if out.Flags(p.backlog.open); p.backlog.open {
		out.Int(p.backlog.from.Offset)
		out.Int(p.backlog.from.Slot)
		out.Int(p.backlog.last - p.backlog.from.Offset)
		out.Int(p.backlog.count)
	}
	out.Count(len(p.pins))
	var previous int64
	for _, pin := range p.pins {
		out.Int(pin.offset - previous)
		if out.Flags(pin.due, pin.correlation != 0); pin.correlation != 0 {
			out.Fixed(pin.correlation)
		}
		previous = pin.offset
	}
}

func (p *point) decode(in *binfmt.Reader) {
	p.lane, p.key = record.Lane(in.Below(record.Lanes)), in.Fixed()
	if in.Flags(&p.backlog.open); p.backlog.open {
		p.backlog.from = Mark{in.Int(), in.Int()}
		p.backlog.last, p.backlog.count = p.backlog.from.Offset+in.Int(), in.Int()
	}
	if count := in.Count(); count > 0 {
		p.pins = make([]pin, count)
	}
	var previous int64
	for i := range p.pins {
		p.pins[i].offset = previous + in.Int()
		var correlated bool
		if in.Flags(&p.pins[i].due, &correlated); correlated {
			p.pins[i].correlation = in.Fixed()
		}
		previous = p.pins[i].offset
	}
}
