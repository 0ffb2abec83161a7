package awsrig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

// trouble finds the broker's warnings and errors among the emulator's lines.
var trouble = regexp.MustCompile(`(?m)^.*"level":"(WARN|ERROR)".*$`)

// Gateway is the HTTP API and all the functions. One that crashes, times out or
// replies with too much fails the test.
type Gateway struct {
	URL        string
	t          testing.TB
	backend    *Backend
	options    Options
	pools      []*pool
	background sync.WaitGroup

	asyncRunning atomic.Int64
	idle         chan struct{}
}

// Options make the deployment differ from the stack's.
type Options struct {
	// NoStream loses every record of the stream, and RepeatRecords sends each so many times more.
	NoStream      bool
	RepeatRecords int
	// NoSchedule leaves the sweep to Gateway.Sweep.
	NoSchedule bool
	// DeliverTimeout, if set, replaces the deliver function's.
	DeliverTimeout time.Duration
	// ReportURL is where the Consumer posts the body of each message.
	ReportURL string
}

// StartGateway runs the functions on the backend until the test ends.
func StartGateway(t testing.TB, backend *Backend, options Options) *Gateway {
	t.Helper()
	emulator := tool(t, "bin/aws-lambda-rie")
	must(t, buildFunctions())
	g := &Gateway{t: t, backend: backend, options: options, idle: make(chan struct{})}
	api, lambda := httptest.NewUnstartedServer(g), httptest.NewUnstartedServer(g.lambdaAPI())
	for _, function := range append(functions.All(), functions.Function{Name: Consumer, Timeout: time.Minute}) {
		if function.Name == functions.Deliver {
			function.Timeout = cmp.Or(options.DeliverTimeout, function.Timeout)
		}
		g.pools = append(g.pools, newPool(function, emulator, []string{
			"AWS_ENDPOINT_URL=" + backend.Endpoint,
			"AWS_ENDPOINT_URL_LAMBDA=http://" + lambda.Listener.Addr().String() + "/" + function.Name,
			functions.TableVariable + "=" + backend.Table,
			functions.BucketVariable + "=" + backend.Bucket,
			functions.DeliverVariable + "=" + functions.Deliver,
			"REPORT_URL=" + options.ReportURL,
		}))
	}
	api.Start()
	lambda.Start()
	g.URL = api.URL
	if !options.NoStream {
		g.background.Go(func() { g.pump(t.Context(), g.pool("kick")) })
	}
	if !options.NoSchedule {
		g.background.Go(func() { every(t.Context(), sweepEvery, g.Sweep) })
	}
	t.Cleanup(func() {
		for _, p := range g.pools {
			p.close()
		}
		var stops sync.WaitGroup
		for _, p := range g.pools {
			stops.Go(p.stop)
		}
		stops.Wait()
		api.Close()
		lambda.Close()
		g.background.Wait()
		if t.Failed() {
			t.Logf("the functions logged:\n%.8000s", strings.Join(trouble.FindAllString(g.Logs(), -1), "\n"))
		}
	})
	return g
}

func (g *Gateway) pool(function string) *pool {
	return g.pools[slices.IndexFunc(g.pools, func(p *pool) bool { return p.function.Name == function })]
}

// Usage says how often a function was invoked, and on how many instances.
func (g *Gateway) Usage(function string) (invocations, instances int) {
	p := g.pool(function)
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

// Sweep invokes the sweep function as its schedule does, and waits for it.
func (g *Gateway) Sweep() {
	p := g.pool("sweep")
	_, err := p.invoke([]byte(`{"source":"aws.events","detail-type":"Scheduled Event","detail":{}}`))
	g.report(p, err)
}

func every(ctx context.Context, pause time.Duration, do func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			do()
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
