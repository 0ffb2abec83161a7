package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
)

// link is a network path to the office that can be cut.
type link struct {
	*httptest.Server
	down atomic.Bool
	// lost, if set, is closed when the link fails with the office's next confirmation on its way.
	lost atomic.Pointer[chan struct{}]
}

func newLink(office string) *link {
	l := &link{}
	proxy := &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: office}) },
		ModifyResponse: l.carryReply,
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { dropConnection() },
	}
	l.Server = httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if l.down.Load() {
			dropConnection()
		}
		proxy.ServeHTTP(response, request)
	}))
	return l
}

func dropConnection() { panic(http.ErrAbortHandler) }

func (l *link) cut() {
	l.down.Store(true)
	l.CloseClientConnections()
}

func (l *link) restore() { l.down.Store(false) }

// restoreUntilReply lets one batch through, and loses its confirmation.
func (l *link) restoreUntilReply() <-chan struct{} {
	lost := make(chan struct{})
	l.lost.Store(&lost)
	l.restore()
	return lost
}

func (l *link) carryReply(reply *http.Response) error {
	if reply.StatusCode != http.StatusOK || !strings.HasSuffix(reply.Request.URL.Path, "/link/accept") {
		return nil
	}
	lost := l.lost.Swap(nil)
	if lost == nil {
		return nil
	}
	l.down.Store(true)
	close(*lost)
	return errors.New("the link failed")
}
