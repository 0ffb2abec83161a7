// Package blackbox is one suite for every deployment of the broker. It knows only
// the HTTP API, and speaks it with types of its own.
//
// No case depends on speed: what must not happen yet is an hour away, and what
// must happen is waited for. The broker's clock must be this machine's,
// and it must be able to call webhooks, and its own URL, on loopback.
package blackbox

import (
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Target is a running broker, and a key that has every right on it.
type Target struct {
	URL string
	Key string
}

// Run checks target against the API's contract. Its names are unique, so the
// broker may be in other use.
func Run(t *testing.T, target Target) {
	// Cases mostly wait, so more run at once than t.Parallel would allow on two cores.
	const atOnce = 4
	groups := [][]func(*user){
		transactionCases, deadLetterCases, idempotencyCases, resourceCases, messageCases, topicCases,
		leaseCases, orderCases, scheduleCases, requestCases, failureCases, reprocessCases,
		keyCases, badInputCases, clientCases, webhookCases, linkCases, raceCases, realInputCases,
	}
	var running sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for _, group := range groups {
		for _, check := range group {
			slots <- struct{}{}
			running.Go(func() {
				defer func() { <-slots }()
				t.Run(nameOf(check), func(t *testing.T) { check(&user{T: t, Target: target}) })
			})
		}
	}
	running.Wait()
}

func nameOf(check func(*user)) string {
	name := runtime.FuncForPC(reflect.ValueOf(check).Pointer()).Name()
	return name[strings.LastIndex(name, ".")+1:]
}
