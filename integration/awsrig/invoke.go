package awsrig

import (
	"fmt"
	"io"
	"net/http"

	"github.com/millrace/millrace/functions"
)

// Consumer is the one function that the rig's deployment may deliver to.
const Consumer = "consumer"

// lambdaAPI serves Invoke. Each function has an endpoint of its own, which stands
// in for its role.
func (g *Gateway) lambdaAPI() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{caller}/2015-03-31/functions/{callee}/invocations", func(w http.ResponseWriter, r *http.Request) {
		caller, callee := g.pool(r.PathValue("caller")).function, r.PathValue("callee")
		event, err := io.ReadAll(r.Body)
		async := r.Header.Get("X-Amz-Invocation-Type") == "Event"
		granted := caller.StartsRunners && callee == functions.Deliver || caller.Name == functions.Deliver && callee == Consumer
		switch {
		case err != nil:
			panic(http.ErrAbortHandler)
		case !granted:
			refuseInvoke(w, http.StatusForbidden, "AccessDeniedException")
		case len(event) > maxPayloadBytes:
			refuseInvoke(w, http.StatusRequestEntityTooLarge, "RequestTooLargeException")
		case async:
			g.asyncRunning.Add(1)
			g.background.Go(func() {
				defer g.asyncRunning.Add(-1)
				_, err := g.pool(callee).invoke(event)
				g.report(g.pool(callee), err)
			})
			w.WriteHeader(http.StatusAccepted)
		default:
			result, err := g.pool(callee).invoke(event)
			if g.report(g.pool(callee), err); err != nil {
				w.Header().Set("X-Amz-Function-Error", "Unhandled")
			}
			_, _ = w.Write(result) // The caller may have gone.
		}
	})
	return mux
}

func refuseInvoke(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Amzn-ErrorType", code)
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"message":%q}`, http.StatusText(status))
}
