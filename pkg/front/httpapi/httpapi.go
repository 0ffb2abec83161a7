// Package httpapi serves the broker over HTTP, in JSON and in the binary batch
// format. It routes, authenticates, decodes and encodes; the broker checks values
// and rights.
package httpapi

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/wire"
)

// Config is what the API serves, and to whom.
type Config struct {
	Broker *broker.Broker
	// Logger receives the server's own failures. Nil discards them.
	Logger *slog.Logger
	// OpenOnLoopback gives local programs every right while no API key exists.
	OpenOnLoopback bool
	// Backup, if set, writes the reply to GET /v1/backup.
	Backup func(context.Context, io.Writer) error
}

// stallLimit is how long a client may go without sending or reading.
const stallLimit = 30 * time.Second

type api struct {
	Config
	stallLimit time.Duration
	inbound    budget
}

// New returns the handler of every route.
func New(config Config) http.Handler {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	return &api{Config: config, stallLimit: stallLimit, inbound: budget{onTrust: 64 << 20, limit: 512 << 20}}
}

// NewServer returns a server that drops stalled and idle clients. The handler
// moves the read and write deadlines on while a client makes progress.
func NewServer(handler http.Handler) *http.Server {
	// Batches gain nothing from HTTP/2, where a deadline would cut a long poll.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler:           handler,
		Protocols:         &protocols,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       stallLimit,
		WriteTimeout:      stallLimit,
		IdleTimeout:       2 * time.Minute,
		// A message's metadata may come percent-encoded in the query.
		MaxHeaderBytes:               4 * wire.MaxMetadataBytes,
		DisableGeneralOptionsHandler: true,
	}
}

// call is one request on its way through the API.
type call struct {
	*api
	ctx     context.Context
	request *http.Request
	writer  http.ResponseWriter

	caller auth.Caller
	target
	query query
	// body holds the request's bytes, from when they are read until they are released.
	body buffer
	// unread is set while the client may still be sending.
	unread bool
}

func (a *api) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	c := &call{api: a, ctx: request.Context(), request: request, writer: writer}
	c.unread = request.Body != nil && request.Body != http.NoBody
	defer c.answerPanic()
	if err := c.serve(); err != nil {
		c.refuse(err)
	}
}

func (c *call) serve() (err error) {
	defer c.releaseBody()
	route, routeErr := c.findRoute()
	// A stranger learns nothing, not even which routes exist.
	if routeErr != nil || !route.public {
		if c.caller, err = c.authenticate(); err != nil {
			return err
		}
	}
	if routeErr != nil {
		return routeErr
	}
	if c.query, err = parseQuery(c.request.URL.RawQuery, route.query); err != nil {
		return err
	}
	if c.unread && route.method != http.MethodPost && route.method != http.MethodPut {
		if err := c.decode(&struct{}{}); err != nil {
			return err
		}
	}
	return route.handle(c)
}

func (c *call) answerPanic() {
	switch cause := recover(); cause {
	case nil:
	case http.ErrAbortHandler:
		panic(cause)
	default:
		c.Logger.Error("call panicked", "path", c.request.URL.Path, "panic", cause, "stack", string(debug.Stack()))
		c.sendProblem(internalProblem())
	}
}
