package client

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// NewTransport is the transport that a Client uses by default, tuned for many
// concurrent calls with large bodies. The TLS configuration may be nil.
func NewTransport(secure *tls.Config) *http.Transport {
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return wideConn{conn}, nil
		},
		TLSClientConfig:     secure,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 256,
		// Less than the server's, so that a call rarely meets a connection as it closes.
		IdleConnTimeout:    45 * time.Second,
		WriteBufferSize:    128 << 10,
		DisableCompression: true,
	}
}

// wideConn sends a long body in a few large writes, where net.TCPConn would
// make one for every 32 KiB.
type wideConn struct{ net.Conn }

type copyBuffer [512 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// ReadFrom implements io.ReaderFrom.
func (c wideConn) ReadFrom(body io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:])
}
