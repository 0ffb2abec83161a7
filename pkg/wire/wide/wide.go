// Package wide makes an http.Transport send a long body in a few large writes,
// where net.TCPConn would make one for every 32 KiB.
package wide

import (
	"context"
	"io"
	"net"
	"sync"
)

// Dialer is the type of http.Transport's DialContext.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// Dial makes a dialler's connections write widely.
func Dial(dial Dialer) Dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		plain, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return conn{plain}, nil
	}
}

type conn struct{ net.Conn }

type copyBuffer [512 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// ReadFrom implements io.ReaderFrom.
func (c conn) ReadFrom(body io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:])
}
