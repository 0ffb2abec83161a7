package store

import "time"

// Key names a row. Both parts are non-empty, printable ASCII.
type Key struct {
	Partition string
	Sort      string
}

func (k Key) String() string { return k.Partition + " " + k.Sort }

// Version tags one write of a row. Writers draw it at random, so a row that is
// deleted and written again never repeats one. Zero means that there is no row.
type Version uint64

// Row is one stored item.
type Row struct {
	Key      Key
	Version  Version
	Value    []byte
	Counters Counters
	// Expires, if set, lets the store remove the row at any time after it,
	// to the second. Until then the row reads as usual.
	Expires time.Time
}

// Exists reports whether the row was found.
func (r Row) Exists() bool { return r.Version != 0 }

// Counter is a named number. A name is a lower-case letter, then up to seven
// lower-case letters and digits.
type Counter struct {
	Name  string
	Value int64
}

// Counters lists distinct counters, in no particular order.
type Counters []Counter

// Get returns the named counter; a missing one is zero.
func (c Counters) Get(name string) int64 {
	for _, counter := range c {
		if counter.Name == name {
			return counter.Value
		}
	}
	return 0
}

// Query asks for any number of distinct rows by key, and for ranges.
type Query struct {
	Keys   []Key
	Ranges []Range
}

// Range selects the rows of one partition with After < Sort <= Through, in
// rising order. An empty bound is open.
type Range struct {
	Partition string
	After     string
	Through   string
	// Limit is the most rows wanted, at least one.
	Limit int
}

// Result answers a Query, position by position.
type Result struct {
	// Rows has a row for each key. One that is missing has only its Key set.
	Rows  []Row
	Pages []Page
}

// Page is the start of a range. It may be short, or even empty, before the end.
type Page struct {
	Rows []Row
	// Next is the After that continues the range, or empty at its end.
	Next string
}

// Add changes counters in place. The row's version and value stay.
type Add struct {
	Key    Key
	Deltas Counters
	// Sets overwrites counters that Deltas does not name.
	Sets Counters
	// Bounds must all hold before the change.
	Bounds []Bound
}

// Bound requires Min <= counter <= Max. A missing counter is zero.
type Bound struct {
	Name     string
	Min, Max int64
}

// Commit is a set of writes to distinct rows that happen together or not at all.
// One with several writes is a transaction, which costs double on DynamoDB.
type Commit []Write

// Action is what a Write does once its condition holds.
type Action uint8

// The actions of a Write. A Check is only valid beside another write.
const (
	Put Action = iota
	Delete
	Check
)

// Write is one step of a commit. Delete and Check use only the row's key.
type Write struct {
	Action Action
	Row    Row
	If     Condition
}

// Condition guards a write. The zero value always holds.
type Condition struct {
	// Versioned requires the row to be at Version; zero requires that it is missing.
	Versioned bool
	Version   Version
	// Bounds, if any, require the row to exist with its counters within them.
	Bounds []Bound
}

// IfVersion holds while the row is unchanged since it was read at version.
func IfVersion(version Version) Condition { return Condition{Versioned: true, Version: version} }

// IfMissing holds while there is no such row.
func IfMissing() Condition { return IfVersion(0) }

// Remove is the write that deletes a row unconditionally.
func Remove(key Key) Write { return Write{Action: Delete, Row: Row{Key: key}} }
