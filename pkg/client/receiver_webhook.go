package client

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/millrace/millrace/pkg/wire"
)

// maxDeliveryBytes admits the largest batch, even if every byte of its bodies is
// written as a six-byte JSON escape.
const maxDeliveryBytes = 32 << 20

// NewWebhookSecret makes a random secret for a webhook target and its receiver.
func NewWebhookSecret() string {
	var key [32]byte
	rand.Read(key[:])
	return "whsec_" + base64.StdEncoding.EncodeToString(key[:])
}

// Webhook is the receiver as the endpoint of a webhook target. It takes a call that
// any of the secrets has signed in the last five minutes, so give two during a rotation.
//
// It answers a notify-only call at once, and then fetches from that source until
// nothing is left or ctx ends. An http.Server's Shutdown waits for that.
func (r *Receiver) Webhook(ctx context.Context, secrets ...string) (http.Handler, error) {
	if r.OnMessage == nil {
		return nil, errNoHandler
	}
	if len(secrets) == 0 {
		return nil, errors.New("a webhook needs a secret: give that of its target")
	}
	w := &webhook{Receiver: r, life: ctx, fetching: map[wire.Address]bool{}}
	for i, secret := range secrets {
		verifier, err := standardwebhooks.NewWebhook(strings.TrimSpace(secret))
		if err != nil {
			return nil, fmt.Errorf("webhook secret %d must be base64, with or without whsec_: %w", i+1, err)
		}
		w.verifiers = append(w.verifiers, verifier)
	}
	return w, nil
}

type webhook struct {
	*Receiver
	// life bounds the fetching, which outlasts the call that began it.
	life      context.Context
	verifiers []*standardwebhooks.Webhook

	mutex sync.Mutex
	// fetching has the sources being fetched from: true if one was notified again meanwhile.
	fetching map[wire.Address]bool
}

func (w *webhook) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	if request.Method != http.MethodPost {
		response.Header().Set("Allow", http.MethodPost)
		http.Error(response, "a webhook takes only POST", http.StatusMethodNotAllowed)
		return
	}
	delivery, status, err := w.read(response, request)
	switch {
	case err != nil:
		http.Error(response, err.Error(), status)
	case len(delivery.Messages) == 0:
		w.notified(response, delivery.Source)
	default:
		response.Header().Set("Content-Type", "application/json")
		// If the reply is lost, the broker delivers the batch again.
		_ = json.MarshalWrite(response, w.receive(request.Context(), delivery))
	}
}

// read parses nothing that has not been verified. A bad signature is a 401, which
// the broker takes for a target that is down: a wrong secret spends no attempts.
func (w *webhook) read(response http.ResponseWriter, request *http.Request) (delivery wire.Delivery, status int, err error) {
	if request.Header.Get(standardwebhooks.HeaderWebhookSignature) == "" {
		return delivery, http.StatusUnauthorized, errors.New("the call has no Standard Webhooks signature")
	}
	body, err := io.ReadAll(http.MaxBytesReader(response, request.Body, maxDeliveryBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return delivery, http.StatusRequestEntityTooLarge, fmt.Errorf("a delivery is at most %d bytes", maxDeliveryBytes)
	} else if err != nil {
		return delivery, http.StatusServiceUnavailable, fmt.Errorf("the call was cut short: %w", err)
	}
	for _, verifier := range w.verifiers {
		if err = verifier.Verify(body, request.Header); err == nil {
			delivery, err = parseDelivery(body)
			return delivery, http.StatusBadRequest, err
		}
	}
	return delivery, http.StatusUnauthorized, fmt.Errorf("%w: check the target's secret, and both clocks", err)
}

func (w *webhook) notified(response http.ResponseWriter, source wire.Address) {
	if w.Broker == nil {
		w.report(source, errNoBroker)
		http.Error(response, errNoBroker.Error(), http.StatusServiceUnavailable)
		return
	}
	// The fetching may outlast the target's timeout, so the answer goes first. It
	// also keeps this connection from reading, so the next call must use another.
	response.Header().Set("Connection", "close")
	response.WriteHeader(http.StatusNoContent)
	if !w.begin(source) {
		return
	}
	_ = http.NewResponseController(response).Flush() // Without it, the answer only comes later.
	options := w.Options
	options.UntilEmpty = true
	for again := true; again; again = !w.finish(source) {
		w.report(source, w.fetch(w.life, source, options))
	}
}

// begin reports whether the caller is to fetch from source. If another is at it, that one goes round again.
func (w *webhook) begin(source wire.Address) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	_, busy := w.fetching[source]
	w.fetching[source] = busy
	return !busy
}

// finish reports whether the fetching has ended, which it has unless source was notified during it.
func (w *webhook) finish(source wire.Address) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.fetching[source] {
		w.fetching[source] = false
		return false
	}
	delete(w.fetching, source)
	return true
}
