package cursor

import (
	"github.com/millrace/millrace/pkg/binfmt"
)

// Written lists the rows that were committed with the root. A reader can see a
// root before the rest of its commit, and by this list tells when that has arrived.
type Written struct {
	// Version is that of the rows that were put.
	Version uint64
	Rows    []WrittenRow
}

// WrittenRow is one of those rows, by its sort key.
type WrittenRow struct {
	Sort    string
	Deleted bool
}

// maxWritten is how many rows a commit can have.
const maxWritten = 100

// encode leaves out what each key shares with the one before, which is most of it.
func (w *Written) encode(out *binfmt.Writer) {
	if out.Count(len(w.Rows)); len(w.Rows) > 0 {
		out.Fixed(w.Version)
	}
	previous := ""
	for _, row := range w.Rows {
		shared := 0
		for shared < min(len(previous), len(row.Sort)) && previous[shared] == row.Sort[shared] {
			shared++
		}
		out.Count(shared)
		out.Text(row.Sort[shared:])
		out.Flags(row.Deleted)
		previous = row.Sort
	}
}

func decodeWritten(in *binfmt.Reader) Written {
	count := in.Below(maxWritten + 1)
	if count == 0 {
		return Written{}
	}
	w, previous := Written{Version: in.Fixed(), Rows: make([]WrittenRow, count)}, ""
	for i := range w.Rows {
		previous = previous[:in.Below(len(previous)+1)] + in.Text()
		w.Rows[i].Sort = previous
		in.Flags(&w.Rows[i].Deleted)
	}
	return w
}
