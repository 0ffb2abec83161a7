package function_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/integration/awsrig"
	"github.com/millrace/millrace/pkg/delivery"
	"github.com/millrace/millrace/pkg/delivery/function"
	"github.com/millrace/millrace/pkg/wire"
)

func TestMain(m *testing.M) {
	awsrig.Isolate()
	m.Run()
}

const private = "a private body"

var batch = wire.Delivery{Source: wire.QueueAddress("orders"), Messages: []wire.Received{
	{ID: "one", Content: wire.Content{Body: []byte(private)}}, {ID: "two"},
}}

// deliver sends the batch to a stand-in for Lambda, which it may call only once.
func deliver(t *testing.T, target wire.Target, lambda http.HandlerFunc) (wire.DeliveryReply, error) {
	t.Helper()
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) > 1 {
			t.Error("the call was repeated")
		}
		lambda(w, r)
	}))
	defer server.Close()
	if lambda != nil {
		t.Setenv("AWS_ENDPOINT_URL", server.URL)
	}
	handler, err := function.New(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return handler.Deliver(t.Context(), target, batch)
}

func answer(status int, header, value, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(header, value)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func returning(body string) http.HandlerFunc {
	return answer(http.StatusOK, "Content-Type", "application/json", body)
}

func refusing(status int, code string) http.HandlerFunc {
	return answer(status, "X-Amzn-ErrorType", code, `{"message":"`+private+`"}`)
}

func TestEventGoesToTheRegionOfTheARN(t *testing.T) {
	const name = "arn:aws:lambda:eu-west-1:123456789012:function:billing:live"
	reply, err := deliver(t, wire.Target{Lambda: name}, func(w http.ResponseWriter, r *http.Request) {
		var event wire.Delivery
		if err := json.UnmarshalRead(r.Body, &event); err != nil || event.Source != batch.Source || string(event.Messages[0].Body) != private {
			t.Errorf("the event is %+v, %v", event, err)
		}
		if !strings.Contains(r.URL.Path, "/"+name+"/") || !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/lambda/") {
			t.Errorf("the call went to %s as %s", r.URL.Path, r.Header.Get("Authorization"))
		}
		returning(`{"failed":["two"]}`)(w, r)
	})
	if err != nil || !slices.Equal(reply.Failed, []string{"two"}) {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestPlainResultsAckEverything(t *testing.T) {
	for _, result := range []string{"", "null", `"done"`, `{"statusCode":200}`} {
		if reply, err := deliver(t, wire.Target{Lambda: "f"}, returning(result)); err != nil || len(reply.Failed) > 0 {
			t.Errorf("%q: got %+v, %v", result, reply, err)
		}
	}
}

func TestOnlyFailuresOfTheCallSpendAttempts(t *testing.T) {
	failing := func(body string) http.HandlerFunc {
		return answer(http.StatusOK, "X-Amz-Function-Error", "Unhandled", body)
	}
	for want, c := range map[string]struct {
		lambda http.HandlerFunc
		down   bool
	}{
		"cannot be reached":        {nil, true},
		"deployment's consumers":   {refusing(http.StatusForbidden, "AccessDeniedException"), true},
		"no such function":         {refusing(http.StatusNotFound, "ResourceNotFoundException"), true},
		"TooManyRequestsException": {refusing(http.StatusTooManyRequests, "TooManyRequestsException"), true},
		"ServiceException":         {refusing(http.StatusInternalServerError, "ServiceException"), true},
		"RequestTooLargeException": {refusing(http.StatusRequestEntityTooLarge, "RequestTooLargeException"), false},
		"RecursiveInvocation":      {refusing(http.StatusBadRequest, "RecursiveInvocationException"), false},
		"failed with KeyError":     {failing(`{"errorType":"KeyError","errorMessage":"` + private + `"}`), false},
		"failed with an error":     {failing(`{"errorType":"` + private + `"}`), false},
		"returned, but":            {returning(`{"failed":["stranger"]}`), false},
		"broke":                    {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, false},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := deliver(t, wire.Target{Lambda: "f"}, c.lambda)
			if err == nil || errors.Is(err, delivery.ErrDown) != c.down || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), private) {
				t.Errorf("got %v; want down: %t", err, c.down)
			}
		})
	}
}

func TestSlowFunctionSpendsAnAttempt(t *testing.T) {
	_, err := deliver(t, wire.Target{Lambda: "f", Timeout: 1}, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	if err == nil || errors.Is(err, delivery.ErrDown) || !strings.Contains(err.Error(), "timeoutSeconds") {
		t.Errorf("got %v", err)
	}
}

func TestNoRegionIsDown(t *testing.T) {
	t.Setenv("AWS_REGION", "")
	if _, err := deliver(t, wire.Target{Lambda: "f"}, nil); !errors.Is(err, delivery.ErrDown) || !strings.Contains(err.Error(), "AWS_REGION") {
		t.Errorf("got %v", err)
	}
}
