package store

import (
	"fmt"
	"slices"
)

// The seam's limits are DynamoDB's. Every driver enforces them, so that what
// works on one store works on all.
const (
	// MaxRowSize bounds RowSize.
	MaxRowSize = 400 << 10
	// MaxPartitionLength and MaxSortLength bound the parts of a key, in bytes.
	MaxPartitionLength = 2048
	MaxSortLength      = 1024
	// MaxCommitWrites and MaxCommitSize bound one commit.
	MaxCommitWrites = 100
	MaxCommitSize   = 4 << 20
	// MaxAddCounters keeps the update expression of an Add under 4 KB, and
	// MaxBounds does the same for a condition.
	MaxAddCounters = 280
	MaxBounds      = 50
	// MaxPageSize is the total RowSize at which a page of a range ends.
	MaxPageSize = 1 << 20
	// MaxBlobNameLength is S3's limit on a key, in bytes.
	MaxBlobNameLength = 1024

	maxCounterName = 8
	// fieldNameSize allows for the attribute name of each fixed field of a row.
	fieldNameSize = 2
)

// RowSize is the size that DynamoDB limits and bills: names and values together.
func RowSize(row Row) int {
	size := 3*fieldNameSize + len(row.Key.Partition) + len(row.Key.Sort) + numberSize(uint64(row.Version))
	if len(row.Value) > 0 {
		size += fieldNameSize + len(row.Value)
	}
	if !row.Expires.IsZero() {
		size += fieldNameSize + signedSize(row.Expires.Unix())
	}
	for _, counter := range row.Counters {
		size += len(counter.Name) + signedSize(counter.Value)
	}
	return size
}

// numberSize is one byte, and another for every two digits.
func numberSize(n uint64) int {
	size := 2
	for ; n >= 100; n /= 100 {
		size++
	}
	return size
}

func signedSize(n int64) int {
	if n < 0 {
		return 1 + numberSize(-uint64(n))
	}
	return numberSize(uint64(n))
}

// CheckCommit returns an error that wraps ErrLimit unless every store takes the commit.
func CheckCommit(commit Commit) error {
	if len(commit) == 0 || len(commit) > MaxCommitWrites {
		return limitf("a commit has %d writes, and must have 1 to %d", len(commit), MaxCommitWrites)
	}
	size, changes := 0, false
	for i := range commit {
		write := &commit[i]
		if err := checkWrite(write); err != nil {
			return err
		}
		if write.Action == Put {
			size += RowSize(write.Row)
		}
		changes = changes || write.Action != Check
	}
	if !changes {
		return limitf("a commit has only checks")
	}
	if size > MaxCommitSize {
		return limitf("a commit has %d bytes, and may have %d", size, MaxCommitSize)
	}
	if key, found := repeated(len(commit), func(i int) Key { return commit[i].Row.Key }); found {
		return limitf("a commit names row %q twice", key)
	}
	return nil
}

func checkWrite(write *Write) error {
	row := &write.Row
	if err := checkKey(row.Key); err != nil {
		return err
	}
	if err := checkBounds(write.If.Bounds); err != nil {
		return err
	}
	switch write.Action {
	case Put:
		if row.Version == 0 {
			return limitf("row %q is put without a version", row.Key)
		}
		if err := checkCounters(row.Counters); err != nil {
			return err
		}
		return checkSize(*row)
	case Delete:
		return nil
	case Check:
		if write.If.Always() {
			return limitf("the check of row %q has no condition", row.Key)
		}
		return nil
	default:
		return limitf("row %q has the unknown action %d", row.Key, write.Action)
	}
}

// CheckAdd returns an error that wraps ErrLimit unless every store takes the add.
func CheckAdd(add Add) error {
	if err := checkKey(add.Key); err != nil {
		return err
	}
	changed := add.Deltas
	if len(add.Sets) > 0 {
		changed = slices.Concat(add.Deltas, add.Sets)
	}
	if len(changed) > MaxAddCounters {
		return limitf("an add changes %d counters, and may change %d", len(changed), MaxAddCounters)
	}
	if err := checkCounters(changed); err != nil {
		return err
	}
	return checkBounds(add.Bounds)
}

// CheckQuery returns an error that wraps ErrLimit unless every store takes the query.
func CheckQuery(query Query) error {
	for _, key := range query.Keys {
		if err := checkKey(key); err != nil {
			return err
		}
	}
	if key, found := repeated(len(query.Keys), func(i int) Key { return query.Keys[i] }); found {
		return limitf("a query names row %q twice", key)
	}
	for _, wanted := range query.Ranges {
		if !validText(wanted.Partition, MaxPartitionLength) ||
			wanted.After != "" && !validText(wanted.After, MaxSortLength) ||
			wanted.Through != "" && !validText(wanted.Through, MaxSortLength) {
			return limitf("the range of %.80q from %.80q to %.80q is not made of valid keys", wanted.Partition, wanted.After, wanted.Through)
		}
		if wanted.Limit < 1 {
			return limitf("a range of %q asks for %d rows", wanted.Partition, wanted.Limit)
		}
	}
	return nil
}

// CheckBlobName returns an error that wraps ErrLimit unless every store takes the name.
func CheckBlobName(name string) error {
	if !validText(name, MaxBlobNameLength) {
		return limitf("blob name %.80q is not 1 to %d bytes of printable ASCII", name, MaxBlobNameLength)
	}
	return nil
}

// CheckBlobRange returns an error unless the range lies within a blob of the size.
func CheckBlobRange(name string, size, offset, length int64) error {
	if offset < 0 || length < 0 || offset > size || length > size-offset {
		return fmt.Errorf("blob %q has %d bytes, so it has no %d bytes at offset %d", name, size, length, offset)
	}
	return nil
}

func checkKey(key Key) error {
	if !validText(key.Partition, MaxPartitionLength) || !validText(key.Sort, MaxSortLength) {
		return limitf("key %.80q is not printable ASCII with a partition of 1 to %d bytes and a sort of 1 to %d",
			key, MaxPartitionLength, MaxSortLength)
	}
	return nil
}

func checkSize(row Row) error {
	if size := RowSize(row); size > MaxRowSize {
		return limitf("row %q has %d bytes, and may have %d", row.Key, size, MaxRowSize)
	}
	return nil
}

func checkCounters(counters Counters) error {
	for _, counter := range counters {
		if err := checkCounterName(counter.Name); err != nil {
			return err
		}
	}
	if name, found := repeated(len(counters), func(i int) string { return counters[i].Name }); found {
		return limitf("counter %q is named twice", name)
	}
	return nil
}

func checkBounds(bounds []Bound) error {
	if len(bounds) > MaxBounds {
		return limitf("a condition has %d bounds, and may have %d", len(bounds), MaxBounds)
	}
	for _, bound := range bounds {
		if err := checkCounterName(bound.Name); err != nil {
			return err
		}
	}
	return nil
}

func checkCounterName(name string) error {
	valid := name != "" && len(name) <= maxCounterName
	for i := 0; valid && i < len(name); i++ {
		c := name[i]
		valid = 'a' <= c && c <= 'z' || i > 0 && '0' <= c && c <= '9'
	}
	if !valid {
		return limitf("counter name %.80q is not a lower-case letter and up to %d more letters or digits", name, maxCounterName-1)
	}
	return nil
}

func validText(text string, maxLength int) bool {
	if text == "" || len(text) > maxLength {
		return false
	}
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// repeated finds a value that occurs twice among n. Short lists, the usual
// case, need no allocation.
func repeated[T comparable](n int, at func(int) T) (value T, found bool) {
	const short = 16
	if n <= short {
		for i := 1; i < n; i++ {
			for j := range i {
				if at(i) == at(j) {
					return at(i), true
				}
			}
		}
		return value, false
	}
	seen := make(map[T]struct{}, n)
	for i := range n {
		if seen[at(i)] = struct{}{}; len(seen) <= i {
			return at(i), true
		}
	}
	return value, false
}

func limitf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrLimit, fmt.Sprintf(format, args...))
}
