package embedded

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"time"

	"github.com/millrace/millrace/pkg/store"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// appendKey keeps the order of compareKeys, as no partition holds a zero byte.
func appendKey(dst []byte, key store.Key) []byte {
	return append(append(append(dst, key.Partition...), 0), key.Sort...)
}

func parseKey(encoded string) store.Key {
	partition, sort, _ := strings.Cut(encoded, "\x00")
	return store.Key{Partition: partition, Sort: sort}
}

func compareKeys(a, b store.Key) int {
	if order := strings.Compare(a.Partition, b.Partition); order != 0 {
		return order
	}
	return strings.Compare(a.Sort, b.Sort)
}

// appendBody encodes all of a row but its key. A missing row stands for a deletion.
func appendBody(dst []byte, row store.Row) []byte {
	dst = binary.AppendUvarint(dst, uint64(row.Version))
	if !row.Exists() {
		return dst
	}
	if row.Expires.IsZero() {
		dst = append(dst, 0)
	} else {
		dst = binary.AppendVarint(append(dst, 1), row.Expires.Unix())
	}
	dst = binary.AppendUvarint(dst, uint64(len(row.Counters)))
	for _, counter := range row.Counters {
		dst = append(binary.AppendUvarint(dst, uint64(len(counter.Name))), counter.Name...)
		dst = binary.AppendVarint(dst, counter.Value)
	}
	return append(binary.AppendUvarint(dst, uint64(len(row.Value))), row.Value...)
}

func parseBody(key store.Key, encoded []byte) (store.Row, error) {
	d := decoder{rest: encoded}
	row := d.body(key)
	if !d.finished() {
		return store.Row{}, damagedf("row %q cannot be decoded", key)
	}
	return row, nil
}

func appendRow(dst []byte, row store.Row) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(row.Key.Partition)+1+len(row.Key.Sort)))
	return appendBody(appendKey(dst, row.Key), row)
}

// parseRows decodes a series of appendRow. The rows do not share its memory.
func parseRows(encoded []byte) (rows []store.Row, ok bool) {
	d := decoder{rest: encoded}
	for len(d.rest) > 0 {
		rows = append(rows, d.body(parseKey(string(d.counted()))))
	}
	return rows, d.finished()
}

// decoder reads fields until one is malformed, and yields zeros from then on.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) finished() bool { return !d.failed && len(d.rest) == 0 }

func (d *decoder) fail() { d.rest, d.failed = nil, true }

func (d *decoder) unsigned() uint64 {
	value, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[n:]
	return value
}

func (d *decoder) signed() int64 {
	zigzag := d.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// count reads a number of things that each take at least a byte of the rest.
func (d *decoder) count() int {
	n := d.unsigned()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) counted() []byte {
	n := d.count()
	field := d.rest[:n]
	d.rest = d.rest[n:]
	return field
}

func (d *decoder) body(key store.Key) store.Row {
	row := store.Row{Key: key, Version: store.Version(d.unsigned())}
	if !row.Exists() {
		return row
	}
	if d.unsigned() != 0 {
		row.Expires = time.Unix(d.signed(), 0)
	}
	if n := d.count(); n > 0 {
		row.Counters = make(store.Counters, n)
		for i := range row.Counters {
			row.Counters[i] = store.Counter{Name: string(d.counted()), Value: d.signed()}
		}
	}
	if value := d.counted(); len(value) > 0 {
		row.Value = bytes.Clone(value)
	}
	return row
}
