package embedded

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
)

// position is a place in the journal.
type position struct {
	pack   uint64
	offset int64
}

func (p position) before(q position) bool {
	return p.pack < q.pack || p.pack == q.pack && p.offset < q.offset
}

// A pack is a series of records, each of them:
//
//	mark            8 bytes: the store's secret salt, mixed with the pack's number
//	durable        16 bytes: the position through which an fsync had succeeded
//	payload length  4 bytes
//	rows length     4 bytes
//	payload         a blob's bytes, or nothing
//	rows            the new state of each row that changed
//	checksum        4 bytes, of the record's position, header and rows
//
// The mark and the position tell a record from what a reused file held before,
// and from anything in a message. The payload's checksums are in its blob's row.
const (
	markSize         = 8
	recordHeaderSize = 32
)

// record is a record found in a pack, whose memory it shares.
type record struct {
	start, end, durable position
	payload, rows       []byte
}

func packMark(salt, pack uint64) []byte { return binary.LittleEndian.AppendUint64(nil, salt^pack) }

func appendPosition(dst []byte, p position) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, p.pack), uint64(p.offset))
}

func parsePosition(encoded []byte) position {
	return position{pack: binary.LittleEndian.Uint64(encoded), offset: int64(binary.LittleEndian.Uint64(encoded[8:]))}
}

func appendRecordHeader(dst, mark []byte, durable position, payloadSize int64, rowsSize int) []byte {
	dst = appendPosition(append(dst, mark...), durable)
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, uint32(payloadSize)), uint32(rowsSize))
}

func recordChecksum(start position, header, rows []byte) uint32 {
	seed := uint32(start.pack) ^ uint32(start.offset)
	return crc32.Update(crc32.Update(seed, castagnoli, header), castagnoli, rows)
}

// packImage is a pack's bytes, read into memory.
type packImage struct {
	number uint64
	mark   []byte
	data   []byte
}

// recordAt reports false unless a whole record starts at the offset.
func (p packImage) recordAt(offset int64) (record, bool) {
	if offset < 0 || int64(len(p.data))-offset < recordHeaderSize || !bytes.HasPrefix(p.data[offset:], p.mark) {
		return record{}, false
	}
	payloadAt := offset + recordHeaderSize
	header := p.data[offset:payloadAt]
	rowsAt := payloadAt + int64(binary.LittleEndian.Uint32(header[24:]))
	checksumAt := rowsAt + int64(binary.LittleEndian.Uint32(header[28:]))
	if checksumAt+checksumSize > int64(len(p.data)) {
		return record{}, false
	}
	r := record{
		start:   position{pack: p.number, offset: offset},
		end:     position{pack: p.number, offset: checksumAt + checksumSize},
		durable: parsePosition(header[markSize:]),
		payload: p.data[payloadAt:rowsAt],
		rows:    p.data[rowsAt:checksumAt],
	}
	return r, recordChecksum(r.start, header, r.rows) == binary.LittleEndian.Uint32(p.data[checksumAt:])
}

// records yields every whole record from the offset on, stepping over whatever lies between them.
func (p packImage) records(offset int64) iter.Seq[record] {
	return func(yield func(record) bool) {
		for offset < int64(len(p.data)) {
			if r, ok := p.recordAt(offset); ok {
				if !yield(r) {
					return
				}
				offset = r.end.offset
				continue
			}
			skip := bytes.Index(p.data[offset+1:], p.mark)
			if skip < 0 {
				return
			}
			offset += 1 + int64(skip)
		}
	}
}
