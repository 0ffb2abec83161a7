package client_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

func TestLostRepliesTakeEffectOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		in, out := r.queue("in", wire.QueueChanges{}), r.queue("out", wire.QueueChanges{})
		r.inject("put", loseReply, answer(http.StatusBadGateway, "<html>"), hang, refuseConnection, loseReply)
		_, err := r.connect(client.Config{RetryFor: time.Hour}).Put(r.ctx, in, client.Text("first"), client.Text("second"))
		r.ok(err)
		r.expect(in, "first", "second")

		r.inject("get", loseReply, loseReply)
		reply, err := r.Get(r.ctx, in, wire.GetRequest{})
		r.ok(err)
		if len(reply.Messages) != 1 || string(reply.Messages[0].Body) != "first" || len(r.browse(in, wire.StateLeased)) != 1 {
			t.Fatalf("the retried get gave %+v", reply)
		}

		r.inject("transactions", loseReply)
		_, err = r.Transact(r.ctx, wire.TransactionRequest{
			Ack: []wire.TransactionAck{{Source: in, Receipts: []string{reply.Messages[0].Receipt}}},
			Put: []wire.TransactionPut{{Destination: out, Messages: []wire.Message{client.Text("result")}}},
		})
		r.ok(err)
		r.expect(in, "second")
		r.expect(out, "result")
	})
}

func TestWhatAFailedPutReports(t *testing.T) {
	for name, test := range map[string]struct {
		faults         []fault
		code           wire.Code
		nothingChanged bool
		attempts       int // zero means many
	}{
		"queue full":                 {[]fault{refuse(wire.CodeQueueFull, "Retry-After", "1")}, wire.CodeQueueFull, true, 1},
		"storage full":               {[]fault{refuse(wire.CodeStorageFull)}, wire.CodeStorageFull, false, 1},
		"refused after throttling":   {[]fault{refuse(wire.CodeThrottled), refuse(wire.CodeForbidden)}, wire.CodeForbidden, true, 2},
		"refused after no contact":   {[]fault{refuseConnection, refuse(wire.CodeNotFound)}, wire.CodeNotFound, true, 2},
		"refused after a lost reply": {[]fault{loseReply, refuse(wire.CodeQueueFull)}, client.CodeOutcomeUnknown, false, 2},
		"refused after a 500":        {[]fault{refuse(wire.CodeInternal), refuse(wire.CodeNotFound)}, client.CodeOutcomeUnknown, false, 2},
		"gone after a lost reply":    {append([]fault{loseReply}, always(refuseConnection)...), client.CodeOutcomeUnknown, false, 0},
		"never reached":              {always(refuseConnection), client.CodeNotSent, true, 0},
		"throttled by a gateway":     {always(answer(http.StatusTooManyRequests, `{"message":"slow"}`)), wire.CodeThrottled, true, 0},
		"told to wait too long":      {[]fault{refuse(wire.CodeThrottled, "Retry-After", "3600")}, wire.CodeThrottled, true, 1},
		"redirected":                 {[]fault{answer(http.StatusTemporaryRedirect, "", "Location", "/elsewhere/put")}, client.CodeUnexpectedReply, true, 1},
		"a 200 that makes no sense":  {[]fault{answer(http.StatusOK, "<html>")}, client.CodeUnexpectedReply, false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				queue, began := r.queue("q", wire.QueueChanges{}), time.Now()
				r.inject("put", test.faults...)
				_, err := r.Put(r.ctx, queue, client.Text("x"))
				r.expectCode(err, test.code, test.nothingChanged)
				attempts := r.count("put")
				if test.attempts > 0 && attempts != test.attempts || test.attempts == 0 && (attempts < 10 || attempts > 50) {
					t.Errorf("%d attempts", attempts)
				}
				if took := time.Since(began); took > 30*time.Second {
					t.Errorf("it went on for %s", took)
				}
			})
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		queue, began := r.queue("q", wire.QueueChanges{}), time.Now()
		date := began.Add(10 * time.Second).UTC().Format(http.TimeFormat)
		r.inject("put", refuse(wire.CodeUnavailable, "Retry-After", date), refuse(wire.CodeThrottled, "Retry-After", "7"))
		r.put(queue, "x")
		if took := time.Since(began); took < 17*time.Second || took > 18*time.Second {
			t.Errorf("took %s, want 17s", took)
		}
	})
}

func TestUnsafeCallsAreRepeatedOnlyIfNothingChanged(t *testing.T) {
	queue := wire.QueueAddress("q")
	second := func(_ int, err error) error { return err }
	for name, test := range map[string]struct {
		verb string
		call func(*rig) error
	}{
		"seek":       {"seek", func(r *rig) error { return r.Seek(r.ctx, queue, wire.Position{Latest: true}) }},
		"delete":     {"q", func(r *rig) error { return r.ForceDelete(r.ctx, queue) }},
		"retry":      {"retry", func(r *rig) error { return r.Retry(r.ctx, queue, "id", nil) }},
		"bulk retry": {"retry", func(r *rig) error { return second(r.RetryAll(r.ctx, queue, wire.BulkRequest{State: wire.StateHeld})) }},
		"purge":      {"purge", func(r *rig) error { return second(r.Purge(r.ctx, queue, wire.BulkRequest{State: wire.StateHeld})) }},
		"create key": {"keys", func(r *rig) error { _, err := r.CreateKey(r.ctx, wire.KeyRequest{Name: "k"}); return err }},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.inject(test.verb, refuseConnection, refuse(wire.CodeThrottled), loseReply)
				r.expectCode(test.call(r), client.CodeOutcomeUnknown, false)
				if attempts := r.count(test.verb); attempts != 3 {
					t.Errorf("%d attempts, want 3", attempts)
				}
			})
		})
	}
}

func TestAReadIsNeverInDoubt(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.inject("missing", loseReply)
		_, err := r.Queue(r.ctx, "missing")
		r.expectCode(err, wire.CodeNotFound, true)
	})
}

func TestAnEndedContextShowsThroughTheError(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		queue := r.queue("q", wire.QueueChanges{})
		for code, faults := range map[wire.Code][]fault{client.CodeOutcomeUnknown: {hang}, client.CodeNotSent: always(refuseConnection)} {
			r.inject("put", faults...)
			ctx, cancel := context.WithTimeout(r.ctx, time.Second)
			_, err := r.Put(ctx, queue, client.Text("x"))
			cancel()
			r.expectCode(err, code, code == client.CodeNotSent)
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%v does not wrap the context's error", err)
			}
		}
	})
}

func TestFirstContactIsBriefOnlyAtFirst(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		caller := r.connect(client.Config{FirstContact: time.Second})
		failing := func() time.Duration {
			began := time.Now()
			r.inject("healthz", always(refuseConnection)...)
			r.expectCode(caller.Health(r.ctx), client.CodeNotSent, true)
			r.inject("healthz")
			return time.Since(began)
		}
		before := failing()
		r.ok(caller.Health(r.ctx))
		if after := failing(); before > time.Second || after < 25*time.Second {
			t.Errorf("gave up after %s at first and %s later", before, after)
		}
	})
}
