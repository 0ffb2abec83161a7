package httpapi

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/pkg/wire"
)

// pools[n] holds buffers with a capacity from 1<<n to just under twice that.
var pools [24]sync.Pool

const leastBufferBytes = 4 << 10

// buffer is pooled memory. The zero value holds none.
type buffer struct{ bytes []byte }

// bufferBytes is the capacity of a new buffer for size bytes.
func bufferBytes(size int) int { return 1 << bits.Len(uint(max(size, leastBufferBytes)-1)) }

// newBuffer returns an empty buffer that can take size bytes.
func newBuffer(size int) buffer {
	size = bufferBytes(size)
	if class := bits.Len(uint(size)) - 1; class < len(pools) {
		if pooled, ok := pools[class].Get().(*buffer); ok {
			return buffer{pooled.bytes[:0:size]}
		}
	}
	return buffer{make([]byte, 0, size)}
}

func (b buffer) release() {
	if class := bits.Len(uint(cap(b.bytes))) - 1; class >= 0 && class < len(pools) {
		pools[class].Put(&b)
	}
}

// budget bounds the memory that holds request bodies.
type budget struct {
	// onTrust is how much may be held before a Content-Length stops being taken at
	// its word. Beyond it, buffers grow only as bytes arrive.
	onTrust int64
	// limit is how much may be held before large requests are turned away.
	limit int64
	held  atomic.Int64
}

// alwaysAdmitted lets consumers go on acknowledging while producers are turned away.
const alwaysAdmitted = 64 << 10

// open returns a buffer for a body that claims to be size bytes long.
func (b *budget) open(size int) buffer {
	if b.held.Add(int64(bufferBytes(size))) > b.onTrust {
		b.held.Add(int64(leastBufferBytes - bufferBytes(size)))
		size = leastBufferBytes
	}
	return newBuffer(size)
}

// grow doubles a buffer that open returned.
func (b *budget) grow(full *buffer) error {
	size := cap(full.bytes)
	if b.held.Add(int64(size)) > b.limit && size >= alwaysAdmitted {
		b.held.Add(int64(-size))
		return wire.Errorf(wire.CodeThrottled, "the broker is receiving too many large requests at once: try again shortly")
	}
	larger := newBuffer(2 * size)
	larger.bytes = append(larger.bytes, full.bytes...)
	full.release()
	*full = larger
	return nil
}

func (b *budget) close(done *buffer) {
	b.held.Add(int64(-cap(done.bytes)))
	done.release()
	done.bytes = nil
}
