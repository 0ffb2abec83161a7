package forward

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/millrace/millrace/pkg/wire"
)

// fate is what a line does to one call.
type fate int

const (
	carried fate = iota
	requestLost
	replyLost
	// repeated arrives twice, as through a proxy that retries.
	repeated
	// refused never gets a connection.
	refused
	// stalled is on its way to one of the other fates.
	stalled
	fates
)

// line is a way to a site, with a URL of its own.
type line struct {
	t     *testing.T
	to    *site
	url   string
	calls pulse

	mu        sync.Mutex
	unplugged bool
	// fateOf decides on the calls that carry messages, in either direction.
	fateOf func() fate
	gate   chan struct{}
	counts [fates]int
}

// lines finds a line by its host and port.
var lines sync.Map

func lineTo(to *site) *line {
	l := &line{t: to.t, to: to}
	l.treat(carried)
	server := httptest.NewServer(l)
	l.url = server.URL
	host := server.Listener.Addr().String()
	lines.Store(host, l)
	to.t.Cleanup(func() {
		// The entry stays, so that a sender which outlives the line calls nobody else on its port.
		l.unplug()
		server.CloseClientConnections()
		server.Close()
	})
	return l
}

// plugs fails a call on an unplugged line before it has a connection, as a refused
// dial does. Closing the port instead would let another program take it.
type plugs struct{ http.RoundTripper }

func (p plugs) RoundTrip(request *http.Request) (*http.Response, error) {
	if found, ok := lines.Load(request.URL.Host); ok && strings.Contains(request.URL.Path, "/link/") {
		if l := found.(*line); l.isUnplugged() {
			l.count(refused)
			return nil, errors.Join(errors.New("connection refused"), request.Body.Close())
		}
	}
	return p.RoundTripper.RoundTrip(request)
}

func (l *line) unplug() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unplugged = true
}

func (l *line) isUnplugged() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unplugged
}

// treat plugs the line in, and gives the coming calls these fates, over and over.
func (l *line) treat(cycle ...fate) {
	l.mu.Lock()
	defer l.mu.Unlock()
	turn := -1
	l.unplugged, l.fateOf = false, func() fate { turn++; return cycle[turn%len(cycle)] }
}

// stall keeps calls with messages on the line until the test resumes them.
func (l *line) stall() (resume func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	gate := make(chan struct{})
	l.gate = gate
	return func() { close(gate) }
}

func (l *line) draw(ctx context.Context) fate {
	l.mu.Lock()
	f, gate := l.fateOf(), l.gate
	l.mu.Unlock()
	if gate != nil {
		l.count(stalled)
		select {
		case <-gate:
		case <-ctx.Done():
		}
	}
	return f
}

func (l *line) count(f fate) {
	l.mu.Lock()
	l.counts[f]++
	l.mu.Unlock()
	l.calls.fire()
}

func (l *line) seen(f fate) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[f]
}

// await returns once so many calls in all have met a fate.
func (l *line) await(f fate, calls int) {
	l.t.Helper()
	if !l.calls.until(func() bool { return l.seen(f) >= calls }) {
		l.t.Fatalf("%d calls met fate %d, want %d", l.seen(f), f, calls)
	}
}

func (l *line) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	send := func() *httptest.ResponseRecorder {
		reply, request := httptest.NewRecorder(), r.Clone(r.Context())
		request.Body = io.NopCloser(bytes.NewReader(body))
		l.to.ServeHTTP(reply, request)
		return reply
	}
	var f fate
	var reply *httptest.ResponseRecorder
	counted := true
	if strings.HasSuffix(r.URL.Path, "/offer") {
		// A long poll meets the line as it is when the messages come.
		reply = send()
		batch, err := wire.ParseLinkBatch(reply.Body.Bytes())
		if counted = err == nil && len(batch.Messages) > 0; counted {
			f = l.draw(r.Context())
		}
	} else {
		if f = l.draw(r.Context()); f == repeated {
			send()
		}
		if f != requestLost {
			reply = send()
		}
	}
	cut := l.isUnplugged()
	if counted {
		l.count(f)
	}
	if cut || f == requestLost || f == replyLost {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes())
}
