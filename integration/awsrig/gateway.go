package awsrig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/functions"
)

// The limits of Lambda and API Gateway, which the emulator does not enforce.
const (
	maxPayloadBytes = 6 << 20
	maxHeadBytes    = 10_240
)

// sweepEvery stands in for a schedule, so that tests need not wait a minute.
const sweepEvery = 2 * time.Second

// Gateway is the HTTP API and its functions. A function that crashes, times out
// or replies with too much fails the test.
type Gateway struct {
	URL   string
	t     testing.TB
	pools []*pool
}

// StartGateway runs the functions on the backend until the test ends.
func StartGateway(t testing.TB, backend *Backend) *Gateway {
	t.Helper()
	emulator := tool(t, "bin/aws-lambda-rie")
	must(t, buildFunctions())
	g := &Gateway{t: t}
	var schedules sync.WaitGroup
	for _, function := range functions.All() {
		p := newPool(function, emulator, backend)
		g.pools = append(g.pools, p)
		if function.Every > 0 {
			schedules.Go(func() { g.schedule(t.Context(), p) })
		}
	}
	server := httptest.NewServer(g)
	g.URL = server.URL
	t.Cleanup(func() {
		var stops sync.WaitGroup
		for _, p := range g.pools {
			stops.Go(p.stop)
		}
		stops.Wait()
		schedules.Wait()
		server.Close()
	})
	return g
}

// Usage says how often a function was invoked, and on how many instances.
func (g *Gateway) Usage(function string) (invocations, instances int) {
	p := g.pools[slices.IndexFunc(g.pools, func(p *pool) bool { return p.function.Name == function })]
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.invocations, len(p.running)
}

// Logs returns all that the functions have written.
func (g *Gateway) Logs() string {
	var logs strings.Builder
	for _, p := range g.pools {
		p.mu.Lock()
		for _, instance := range p.running {
			logs.WriteString(instance.log())
		}
		p.mu.Unlock()
	}
	return logs.String()
}

func (g *Gateway) schedule(ctx context.Context, p *pool) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepEvery):
			_, err := p.invoke([]byte(`{"source":"aws.events","detail-type":"Scheduled Event","detail":{}}`))
			g.report(p, err)
		}
	}
}

func (g *Gateway) report(p *pool, err error) {
	if err != nil && !errors.Is(err, errStopped) {
		g.t.Errorf("the %s function failed: %v", p.function.Name, err)
	}
}

// ServeHTTP lets an invocation run on if its client leaves, as API Gateway does.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if headBytes(r) > maxHeadBytes {
		refuse(w, http.StatusRequestHeaderFieldsTooLarge)
		return
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, 2*maxPayloadBytes))
	if err != nil {
		refuse(w, http.StatusBadRequest)
		return
	}
	p, route := g.route(r)
	event := encode(eventOf(r, route, body))
	if len(event) > maxPayloadBytes {
		refuse(w, http.StatusRequestEntityTooLarge)
		return
	}
	result, err := p.invoke(event)
	if err == nil && len(result) > maxPayloadBytes {
		err = fmt.Errorf("its reply to %s %s has %d bytes", r.Method, r.URL.Path, len(result))
	}
	if err == nil {
		err = writeResult(w, result)
	}
	if err != nil {
		g.report(p, err)
		refuse(w, http.StatusInternalServerError)
	}
}

func (g *Gateway) route(r *http.Request) (chosen *pool, route string) {
	segments := strings.Split(r.Method+" "+r.URL.Path, "/")
	matches := func(pattern, segment string) bool {
		return pattern == segment || strings.HasPrefix(pattern, "{") && segment != ""
	}
	for _, p := range g.pools {
		for _, key := range p.function.Routes {
			if slices.EqualFunc(strings.Split(key, "/"), segments, matches) {
				return p, key
			}
			if key == functions.DefaultRoute {
				chosen = p
			}
		}
	}
	return chosen, functions.DefaultRoute
}

func headBytes(r *http.Request) int {
	size := len(r.Method) + len(r.RequestURI) + len(r.Proto) + len(r.Host)
	for name, values := range r.Header {
		size += len(name) + len(strings.Join(values, ","))
	}
	return size
}

// refuse answers as API Gateway itself does, which is not with a problem.
func refuse(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"message":%q}`, http.StatusText(status))
}
