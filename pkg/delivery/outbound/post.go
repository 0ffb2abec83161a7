package outbound

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

// Call is one POST.
type Call struct {
	URL    string
	Header http.Header
	Body   []byte
	// Timeout covers everything from dialling to the reply's last byte.
	Timeout time.Duration
	// MaxReply is how much of the reply's body is read.
	MaxReply int
}

// Reply is an answer with any status.
type Reply struct {
	// Host is who answered. It is the only part of a URL that is safe to show:
	// users keep tokens in paths and queries.
	Host   string
	Status int
	Body   []byte
	// Truncated tells that the body went on beyond MaxReply.
	Truncated bool
}

// Redirected reports whether the reply points elsewhere.
func (r Reply) Redirected() bool { return r.Status >= 300 && r.Status < 400 }

// String says who answered what, and quotes nothing that they sent.
func (r Reply) String() string {
	text := fmt.Sprintf("%s answered %d", r.Host, r.Status)
	if name := http.StatusText(r.Status); name != "" {
		text += " " + name
	}
	if r.Redirected() {
		text += ", but redirects are not followed: give the final URL"
	}
	return text
}

// Error is a call that got no whole reply. Its text is safe to show.
type Error struct {
	// Unreachable tells that the call ended for want of a connection.
	Unreachable bool
	// Unsent tells that it never had one, so no byte of it can have left. It may be
	// Unreachable and not Unsent: net/http dials again when a kept connection proves dead.
	Unsent bool

	text  string
	cause error
}

func (e *Error) Error() string { return e.text }
func (e *Error) Unwrap() error { return e.cause }

// Post makes the call once. Every error is an *Error; if the reply broke off
// in its body, Reply.Status is set as well.
func Post(ctx context.Context, client *http.Client, call Call) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, call.Timeout)
	defer cancel()
	var connected, everConnected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true); everConnected.Store(true) },
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, call.URL, bytes.NewReader(call.Body))
	if err != nil {
		return Reply{}, &Error{Unreachable: true, Unsent: true, text: "the URL is not valid"}
	}
	request.Header.Set("User-Agent", "Millrace")
	request.Header.Set("Accept-Encoding", "identity")
	for name, values := range call.Header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}

	reply := Reply{Host: request.URL.Host}
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		reply.Status = response.StatusCode
		if reply.Body, reply.Truncated, err = readAtMost(response, call.MaxReply); err == nil {
			return reply, nil
		}
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if reply.Status == 0 && !connected.Load() {
		text := fmt.Sprintf("no connection to %s: %v", reply.Host, err)
		return reply, &Error{Unreachable: true, Unsent: !everConnected.Load(), text: text, cause: err}
	}
	return reply, &Error{text: reply.Host + " " + breakdown(ctx, err, call.Timeout), cause: err}
}

// breakdown words a failure on an open connection. It avoids net/http's own texts,
// which quote what came back, and that may be an echo of the request.
func breakdown(ctx context.Context, err error, timeout time.Duration) string {
	socket, isSocket := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Sprintf("did not answer within the timeout of %v", timeout)
	case ctx.Err() != nil:
		return "had not answered when the call was cancelled"
	case isSocket:
		return fmt.Sprintf("broke the connection: %v", socket.Err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "closed the connection before it had answered in full"
	default:
		return "gave no valid HTTP reply"
	}
}

func readAtMost(response *http.Response, limit int) (body []byte, truncated bool, err error) {
	if size := response.ContentLength; size >= 0 && size <= int64(limit) {
		body = make([]byte, size)
		_, err = io.ReadFull(response.Body, body)
		return body, false, err
	}
	body, err = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	return body[:min(len(body), limit)], len(body) > limit, err
}
