// Package remote reaches the other broker of a link over HTTP.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/pkg/delivery"
	"github.com/millrace/millrace/pkg/delivery/outbound"
	"github.com/millrace/millrace/pkg/wire"
)

const (
	defaultTimeout = 30 * time.Second
	// maxJSONBytes bounds an outcome or a problem.
	maxJSONBytes = 64 << 10
)

// New makes peers that call through the client, which should be outbound.NewClient's.
//
// A peer's error is delivery.ErrUnsent if the call never had a connection, and a
// *wire.Error if a broker answered with a problem. After any other, the outcome is unknown.
func New(client *http.Client) func(url, key string, timeout time.Duration) delivery.Peer {
	return func(url, key string, timeout time.Duration) delivery.Peer {
		return peer{client: client, base: strings.TrimRight(url, "/"), key: key, timeout: cmp.Or(timeout, defaultTimeout)}
	}
}

type peer struct {
	client    *http.Client
	base, key string
	timeout   time.Duration
}

// Offer implements delivery.Peer.
func (p peer) Offer(ctx context.Context, address wire.Address, request wire.LinkRequest) (wire.LinkBatch, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return wire.LinkBatch{}, fmt.Errorf("the request cannot be written as JSON: %w", err)
	}
	reply, err := p.post(ctx, outbound.Call{
		URL:      p.route(address, "offer"),
		Header:   http.Header{"Content-Type": {"application/json"}, "Accept": {wire.BatchMediaType}},
		Body:     body,
		Timeout:  p.timeout + min(max(request.Wait, 0), wire.MaxWait).Duration(),
		MaxReply: wire.MaxLinkBytes,
	})
	if err != nil {
		return wire.LinkBatch{}, err
	}
	batch, err := wire.ParseLinkBatch(reply.Body)
	if err != nil {
		return wire.LinkBatch{}, strange(reply)
	}
	return batch, nil
}

// Accept implements delivery.Peer.
func (p peer) Accept(ctx context.Context, address wire.Address, batch wire.LinkBatch) (wire.LinkOutcome, error) {
	reply, err := p.post(ctx, outbound.Call{
		URL:      p.route(address, "accept"),
		Header:   http.Header{"Content-Type": {wire.BatchMediaType}, "Accept": {"application/json"}},
		Body:     wire.AppendLinkBatch(nil, batch),
		Timeout:  p.timeout,
		MaxReply: maxJSONBytes,
	})
	if err != nil {
		return wire.LinkOutcome{}, err
	}
	var outcome wire.LinkOutcome
	if json.Unmarshal(reply.Body, &outcome) != nil || outcome.LinkID != batch.LinkID || !fromReceiver(outcome.Verdict) {
		return wire.LinkOutcome{}, strange(reply)
	}
	return outcome, nil
}

// fromReceiver leaves out VerdictUnsent, which would free the batch to go elsewhere.
func fromReceiver(verdict wire.Verdict) bool {
	switch verdict {
	case wire.VerdictAccepted, wire.VerdictPartial, wire.VerdictFull, wire.VerdictRefused, wire.VerdictDiverged:
		return true
	default:
		return false
	}
}

func (p peer) route(address wire.Address, verb string) string {
	return p.base + "/v1/" + address.String() + "/link/" + verb
}

// post returns only a whole reply with status 200.
func (p peer) post(ctx context.Context, call outbound.Call) (outbound.Reply, error) {
	if p.key != "" {
		call.Header.Set("Authorization", "Bearer "+p.key)
	}
	reply, err := outbound.Post(ctx, p.client, call)
	failure, _ := errors.AsType[*outbound.Error](err)
	switch {
	case failure != nil && failure.Unsent:
		return reply, fmt.Errorf("%w: %w", delivery.ErrUnsent, err)
	case err != nil:
		return reply, err
	case reply.Truncated:
		return reply, strange(reply)
	case reply.Status != http.StatusOK:
		return reply, p.problem(reply)
	default:
		return reply, nil
	}
}

// problem makes a *wire.Error only of a broker's own refusal. A gateway's status
// proves nothing about what happened behind it.
func (p peer) problem(reply outbound.Reply) error {
	var problem wire.Error
	switch {
	case reply.Status >= 400 && json.Unmarshal(reply.Body, &problem) == nil && problem.Code != "" && problem.Detail != "":
		if p.key != "" {
			problem.Detail = strings.ReplaceAll(problem.Detail, p.key, "[key]")
		}
		problem.Status = reply.Status
		problem.Detail = fmt.Sprintf("%v: %.*s", reply, wire.MaxErrorBytes, problem.Detail)
		return &problem
	case reply.Redirected(), reply.Status >= 500,
		reply.Status == http.StatusTooManyRequests, reply.Status == http.StatusRequestEntityTooLarge:
		return errors.New(reply.String())
	default:
		return strange(reply)
	}
}

func strange(reply outbound.Reply) error {
	return fmt.Errorf("%v, but not as a broker would: check that the URL is a Millrace broker's, without /v1", reply)
}
