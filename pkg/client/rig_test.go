package client_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/front/httpapi"
	"github.com/millrace/millrace/pkg/store/memory"
	"github.com/millrace/millrace/pkg/wire"
)

// fault stands in for one request. It may pass the request on with serve.
type fault func(request *http.Request, serve func() *http.Response) (*http.Response, error)

// rig is a client of a real broker, in virtual time, over a network that can fail.
type rig struct {
	*client.Client
	t       *testing.T
	ctx     context.Context
	handler http.Handler

	mutex sync.Mutex
	// faults are used up in order, and calls counted, by the last step of the path.
	faults map[string][]fault
	calls  map[string]int
}

func withRig(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		engine, err := broker.Open(ctx, broker.Config{Store: memory.New()})
		if err != nil {
			t.Fatal(err)
		}
		go engine.RunUpkeep(ctx)
		r := &rig{t: t, ctx: ctx, faults: map[string][]fault{}, calls: map[string]int{}}
		r.handler = httpapi.New(httpapi.Config{Broker: engine, OpenOnLoopback: true})
		r.Client = r.connect(client.Config{})
		test(t, r)
	})
}

func (r *rig) connect(config client.Config) *client.Client {
	config.Transport = r
	connected, err := client.New(config)
	r.ok(err)
	return connected
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	serve := func() *http.Response {
		incoming := request.Clone(request.Context())
		incoming.RemoteAddr, incoming.RequestURI = "127.0.0.1:50000", request.URL.RequestURI()
		if incoming.Body == nil {
			incoming.Body = http.NoBody
		}
		recorder := httptest.NewRecorder()
		r.handler.ServeHTTP(recorder, incoming)
		return recorder.Result()
	}
	r.mutex.Lock()
	verb, next := path.Base(request.URL.Path), fault(pass)
	if r.calls[verb]++; len(r.faults[verb]) > 0 {
		next, r.faults[verb] = r.faults[verb][0], r.faults[verb][1:]
	}
	r.mutex.Unlock()
	return next(request, serve)
}

func (r *rig) inject(verb string, faults ...fault) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.faults[verb] = faults
}

func (r *rig) count(verb string) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.calls[verb]
}

func always(f fault) []fault { return slices.Repeat([]fault{f}, 10_000) }

func pass(request *http.Request, serve func() *http.Response) (*http.Response, error) {
	response := serve()
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	return response, nil
}

func loseReply(_ *http.Request, serve func() *http.Response) (*http.Response, error) {
	serve().Body.Close()
	return nil, io.ErrUnexpectedEOF
}

func refuseConnection(*http.Request, func() *http.Response) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Err: io.ErrClosedPipe}
}

func hang(request *http.Request, _ func() *http.Response) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func waitFor(gate <-chan struct{}) fault {
	return func(request *http.Request, serve func() *http.Response) (*http.Response, error) {
		<-gate
		return pass(request, serve)
	}
}

// answer replies without troubling the broker. Header is names and values in turn.
func answer(status int, body string, header ...string) fault {
	return func(*http.Request, func() *http.Response) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		for pair := range slices.Chunk(header, 2) {
			recorder.Header().Set(pair[0], pair[1])
		}
		recorder.WriteHeader(status)
		recorder.Body.WriteString(body)
		return recorder.Result(), nil
	}
}

func refuse(code wire.Code, header ...string) fault {
	return answer(code.Status(), `{"code":"`+string(code)+`","detail":"injected"}`, header...)
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) queue(name string, changes wire.QueueChanges) wire.Address {
	r.t.Helper()
	_, _, err := r.DeclareQueue(r.ctx, name, changes)
	r.ok(err)
	return wire.QueueAddress(name)
}

func ordered(ordering wire.Ordering) wire.QueueChanges {
	return wire.QueueChanges{SourceChanges: wire.SourceChanges{Ordering: wire.Set(ordering)}}
}

// put gives each body its first letter as its key.
func (r *rig) put(destination wire.Address, bodies ...string) {
	r.t.Helper()
	var messages []wire.Message
	for _, body := range bodies {
		messages = append(messages, wire.Message{Content: wire.Content{Body: []byte(body), Key: body[:1]}})
	}
	_, err := r.Put(r.ctx, destination, messages...)
	r.ok(err)
}

func (r *rig) browse(source wire.Address, state wire.State) (messages []wire.Received) {
	r.t.Helper()
	for message, err := range r.Messages(r.ctx, source, state) {
		r.ok(err)
		messages = append(messages, message)
	}
	return messages
}

func (r *rig) expect(source wire.Address, want ...string) {
	r.t.Helper()
	var bodies []string
	for _, message := range r.browse(source, "") {
		bodies = append(bodies, string(message.Body))
	}
	if !slices.Equal(bodies, want) {
		r.t.Errorf("%s holds %d: %.20q\nwant %d: %.20q", source, len(bodies), bodies[:min(20, len(bodies))], len(want), want[:min(20, len(want))])
	}
}

func (r *rig) expectCode(err error, code wire.Code, nothingChanged bool) {
	r.t.Helper()
	if wire.CodeOf(err) != code || client.NothingChanged(err) != nothingChanged {
		r.t.Errorf("got %q (%v), nothing changed %t; want %q, %t", wire.CodeOf(err), err, client.NothingChanged(err), code, nothingChanged)
	}
}
