package embedded

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/millrace/millrace/pkg/store"
)

// The store keeps its own records as rows, in partitions that no caller can
// name because they are not printable.
const (
	// blobPartition maps a blob's name to its location.
	blobPartition = "\x01blob"
	// packPartition, followed by a pack's number, lists the blobs in that pack.
	packPartition = "\x02pack"
	// livePartition maps a pack's number to the space that its blobs take.
	livePartition = "\x03live"
	// statePartition holds the one row that describes the last checkpoint.
	statePartition = "\x03state"
	// expiryPartition lists rows by the time at which they expire. It sorts last.
	expiryPartition = "\x7fexpiry"

	liveCounter = "bytes"
	numberWidth = 16
	// chunkSize is how many bytes of a blob one checksum covers.
	chunkSize    = 16 << 10
	checksumSize = 4
	maxBlobSize  = 256 << 20
)

func internal(key store.Key) bool { return key.Partition < " " || key.Partition >= "\x7f" }

func formatNumber(n uint64) string { return fmt.Sprintf("%0*x", numberWidth, n) }

func parseNumber(text string) (uint64, bool) {
	n, err := strconv.ParseUint(text, 16, 64)
	return n, err == nil && len(text) == numberWidth
}

func blobKey(name string) store.Key { return store.Key{Partition: blobPartition, Sort: name} }

func memberKey(pack uint64, name string) store.Key {
	return store.Key{Partition: packPartition + formatNumber(pack), Sort: name}
}

func liveRow(pack uint64, live int64) store.Row {
	row := store.Row{Key: store.Key{Partition: livePartition, Sort: formatNumber(pack)}}
	if live > 0 {
		row.Version, row.Counters = 1, store.Counters{{Name: liveCounter, Value: live}}
	}
	return row
}

// location says where a blob's bytes are and what they should be. Checksums kept
// apart from the bytes also expose a write that went to the wrong place.
type location struct {
	position
	size      int64
	checksums []byte
}

// footprint is never zero, so that even an empty blob keeps its pack alive.
func (l location) footprint() int64 { return l.size + recordHeaderSize }

func (l location) row(name string) store.Row {
	value := make([]byte, 0, 3*binary.MaxVarintLen32+len(l.checksums))
	value = binary.AppendUvarint(value, l.pack)
	value = binary.AppendUvarint(value, uint64(l.offset))
	value = binary.AppendUvarint(value, uint64(l.size))
	return store.Row{Key: blobKey(name), Version: 1, Value: append(value, l.checksums...)}
}

func parseLocation(row store.Row) (location, error) {
	d := decoder{rest: row.Value}
	l := location{position: position{pack: d.unsigned(), offset: int64(d.unsigned())}, size: int64(d.unsigned())}
	l.checksums = d.rest
	if d.failed || l.offset < 0 || l.size < 0 || l.size > maxBlobSize || int64(len(l.checksums)) != chunksIn(l.size)*checksumSize {
		return location{}, damagedf("the location of blob %q cannot be decoded", row.Key.Sort)
	}
	return l, nil
}

func chunksIn(size int64) int64 { return (size + chunkSize - 1) / chunkSize }

func totalSize(parts [][]byte) (size int64) {
	for _, part := range parts {
		size += int64(len(part))
	}
	return size
}

// chunkChecksums sums the parts as if they were joined.
func chunkChecksums(parts ...[]byte) []byte {
	checksums := make([]byte, 0, chunksIn(totalSize(parts))*checksumSize)
	sum, filled := uint32(0), 0
	for _, part := range parts {
		for len(part) > 0 {
			n := min(len(part), chunkSize-filled)
			sum, filled, part = crc32.Update(sum, castagnoli, part[:n]), filled+n, part[n:]
			if filled == chunkSize {
				checksums, sum, filled = binary.LittleEndian.AppendUint32(checksums, sum), 0, 0
			}
		}
	}
	if filled > 0 {
		checksums = binary.LittleEndian.AppendUint32(checksums, sum)
	}
	return checksums
}
