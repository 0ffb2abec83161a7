package httpapi

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace/millrace/pkg/wire"
)

const (
	jsonType    = "application/json"
	problemType = "application/problem+json"
)

// Errors quote what clients sent, which need not be UTF-8. No body passes this way.
var replyJSON = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// answer sends the outcome of a broker call.
func (c *call) answer(reply any, err error) error {
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, reply)
}

func (c *call) answerCreated(reply any, created bool, err error) error {
	if err != nil || !created {
		return c.answer(reply, err)
	}
	return c.sendJSON(http.StatusCreated, reply)
}

func (c *call) answerDeleted(err error) error {
	if err == nil {
		c.extendWriteDeadline()
		c.writer.WriteHeader(http.StatusNoContent)
	}
	return err
}

// answerPage asks for a shorter page if a full one is too large for a reply.
func answerPage[T any](c *call, list func(wire.PageRequest) (T, error)) error {
	const defaultLimit = 100
	page := c.query.page()
	if c.query.err != nil {
		return c.query.err
	}
	for {
		reply, err := list(page)
		if err != nil {
			return err
		}
		encoded, err := json.Marshal(reply, replyJSON)
		if err != nil {
			return err
		}
		if wire.FitsReply(encoded) || page.Limit == 1 {
			c.send(http.StatusOK, jsonType, encoded)
			return nil
		}
		if page.Limit == 0 {
			page.Limit = defaultLimit
		}
		page.Limit /= 2
	}
}

func (c *call) sendJSON(status int, reply any) error {
	encoded, err := json.Marshal(reply, replyJSON)
	if err == nil {
		c.send(status, jsonType, encoded)
	}
	return err
}

// sendAppended sends a reply of about size bytes from a pooled buffer.
func (c *call) sendAppended(mediaType string, size int, appendTo func([]byte) []byte) {
	reply := buffer{appendTo(newBuffer(size).bytes)}
	c.send(http.StatusOK, mediaType, reply.bytes)
	reply.release()
}

func (c *call) send(status int, mediaType string, body []byte) {
	c.describeReply(mediaType)
	c.writer.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	c.writer.WriteHeader(status)
	// Nobody is left to tell of a failure, and leases lapse by themselves.
	_, _ = c.write(body)
}

func (c *call) describeReply(mediaType string) {
	header := c.writer.Header()
	header["Content-Type"] = []string{mediaType}
	header["Cache-Control"] = []string{"no-store"}
	header["X-Content-Type-Options"] = []string{"nosniff"}
}

// write gives the client the stall limit to read each piece.
func (c *call) write(data []byte) (written int, err error) {
	const pieceBytes = 512 << 10
	for piece := range slices.Chunk(data, pieceBytes) {
		c.extendWriteDeadline()
		size, err := c.writer.Write(piece)
		if written += size; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *call) extendWriteDeadline() {
	// A writer without deadlines, such as Lambda's, has no socket to guard.
	_ = http.NewResponseController(c.writer).SetWriteDeadline(time.Now().Add(c.stallLimit))
}

// acceptsBatch reports whether the client named the binary form in Accept.
func (c *call) acceptsBatch() bool {
	for offer := range strings.SplitSeq(strings.Join(c.request.Header["Accept"], ","), ",") {
		mediaType, _, qualified := strings.Cut(offer, ";")
		if !isBatchType(mediaType) {
			continue
		}
		if !qualified {
			return true
		}
		_, parameters, _ := mime.ParseMediaType(offer)
		quality, err := strconv.ParseFloat(parameters["q"], 64)
		return err != nil || quality > 0
	}
	return false
}

func (c *call) refuse(err error) {
	problem, ok := errors.AsType[*wire.Error](err)
	if !ok {
		problem = internalProblem()
	}
	if problem.Status >= http.StatusInternalServerError {
		c.logFailure(err)
	}
	c.sendProblem(problem)
}

// logFailure leaves out the query, which may hold a message's key and attributes.
func (c *call) logFailure(err error) {
	if clientLeft := errors.Is(c.ctx.Err(), context.Canceled); clientLeft && wire.CodeOf(err) != wire.CodeDamaged {
		return
	}
	c.Logger.Error("call failed", "method", c.request.Method, "path", c.request.URL.Path,
		"caller", c.caller.Name, "code", wire.CodeOf(err), "error", err)
}

func internalProblem() *wire.Error {
	return wire.Errorf(wire.CodeInternal,
		"the broker failed, and its log says why. The call may have taken effect: repeat it with the same Idempotency-Key")
}

func (c *call) sendProblem(problem *wire.Error) {
	header := c.writer.Header()
	switch problem.Status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", `Bearer realm="millrace"`)
	case http.StatusUnsupportedMediaType:
		header.Set("Accept-Encoding", "gzip")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	if c.unread {
		// Otherwise net/http would wait for the body before it sent the reply.
		header.Set("Connection", "close")
		defer c.discardBody()
	}
	// Strings and a number always have a JSON form.
	encoded, _ := json.Marshal(problem, replyJSON)
	c.send(problem.Status, problemType, encoded)
}
