package outbound

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// TestMain names a proxy before net/http can read the environment, which it does once.
func TestMain(m *testing.M) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		if err := os.Setenv(name, "http://127.0.0.1:1"); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// fakeNetwork has no sockets and no DNS: even a broken guard reaches nothing.
type fakeNetwork struct {
	mu sync.Mutex
	// answers are what successive lookups return. The last one repeats.
	answers [][]string
	// silent is an address that never answers a dial.
	silent string
	// reply is the answer to every request. The default is 204.
	reply   string
	dialled []string
	keys    []string
}

func (f *fakeNetwork) client(t *testing.T) *http.Client {
	client := newClient(network{resolve: f.resolve, dial: f.dial})
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func (f *fakeNetwork) resolve(_ context.Context, _, host string) (addresses []netip.Addr, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.answers) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	for _, text := range f.answers[0] {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	if len(f.answers) > 1 {
		f.answers = f.answers[1:]
	}
	return addresses, nil
}

func (f *fakeNetwork) dial(ctx context.Context, _, address string) (net.Conn, error) {
	f.mu.Lock()
	f.dialled = append(f.dialled, address)
	f.mu.Unlock()
	if address == f.silent {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	near, far := net.Pipe()
	go f.serve(far)
	return near, nil
}

func (f *fakeNetwork) serve(conn net.Conn) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	const tlsHandshake = 22
	if first, err := in.Peek(1); err != nil || first[0] == tlsHandshake {
		return
	}
	for {
		request, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, request.Body)
		f.mu.Lock()
		f.keys = append(f.keys, request.Header.Values("Authorization")...)
		f.mu.Unlock()
		reply := f.reply
		if reply == "" {
			reply = "HTTP/1.1 204 No Content\r\n\r\n"
		}
		_, _ = io.WriteString(conn, reply)
	}
}

func (f *fakeNetwork) expect(t *testing.T, keys int, dialled ...string) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.dialled, dialled) || len(f.keys) != keys {
		t.Errorf("dialled %q and sent %d keys, want %q and %d", f.dialled, len(f.keys), dialled, keys)
	}
}

var withKey = http.Header{"Authorization": {"Bearer hush"}}

func post(t *testing.T, client *http.Client, url string, header http.Header) (Reply, error) {
	return Post(t.Context(), client, Call{URL: url, Header: header, Body: []byte("x"), Timeout: time.Minute, MaxReply: 100})
}

func expectRefusal(t *testing.T, err error, reason string) {
	t.Helper()
	failure, _ := errors.AsType[*Error](err)
	if !errors.Is(err, ErrRefused) || !failure.Unsent || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want an unsent refusal that says %q", err, reason)
	}
}

func urlOf(scheme, address string) string {
	return scheme + "://" + net.JoinHostPort(strings.Replace(address, "%", "%25", 1), "80")
}
