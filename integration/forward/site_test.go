package forward

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/app"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/delivery"
	"github.com/millrace/millrace/pkg/delivery/outbound"
	"github.com/millrace/millrace/pkg/delivery/remote"
	"github.com/millrace/millrace/pkg/delivery/webhook"
	"github.com/millrace/millrace/pkg/front/httpapi"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/embedded"
	"github.com/millrace/millrace/pkg/store/memory"
	"github.com/millrace/millrace/pkg/world"
)

// patience only bounds a test that is failing.
const patience = 30 * time.Second

// site is one broker. Its URL and its lines outlive a restart.
type site struct {
	*client.Client
	t     *testing.T
	url   string
	clock clock
	// commits fires whenever the broker has changed its store.
	commits pulse

	handler atomic.Pointer[http.Handler]
	disk    *embedded.Store
	stop    func()
}

func newSite(t *testing.T) *site {
	s := emptySite(t)
	s.start(memory.New(), func() error { return nil })
	return s
}

func newSiteOnDisk(t *testing.T, dir string) *site {
	s := emptySite(t)
	s.startOnDisk(dir)
	return s
}

func emptySite(t *testing.T) *site {
	s := &site{t: t, stop: func() {}}
	server := httptest.NewServer(s)
	s.url = server.URL
	s.useKey("")
	t.Cleanup(func() { s.stop(); server.Close() })
	return s
}

func (s *site) useKey(key string) {
	var err error
	s.Client, err = client.New(client.Config{URL: s.url, Key: key, RetryFor: -1})
	s.must(err)
}

func (s *site) startOnDisk(dir string) {
	var err error
	s.disk, err = embedded.Open(dir, embedded.Options{})
	s.must(err)
	s.start(s.disk, s.disk.Close)
}

func (s *site) start(rows store.Store, closeStore func() error) {
	out := outbound.NewClient()
	guarded := *out
	out.Transport = plugs{guarded.Transport}
	running, err := app.Start(context.Background(),
		broker.Config{Store: watchedStore{rows, &s.commits}, World: &s.clock},
		delivery.Targets{Webhook: webhook.New(out), Remote: remote.New(out)})
	s.must(err)
	api := httpapi.New(httpapi.Config{Broker: running.Broker, OpenOnLoopback: true})
	s.handler.Store(&api)
	s.stop = sync.OnceFunc(func() {
		s.handler.Store(nil)
		running.Close()
		guarded.CloseIdleConnections()
		s.must(closeStore())
	})
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api := s.handler.Load()
	if api == nil {
		panic(http.ErrAbortHandler)
	}
	(*api).ServeHTTP(w, r)
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// clock is the real one, but for jumps that stand for a long outage.
type clock struct {
	world.Real
	ahead atomic.Int64
}

func (c *clock) Now() time.Time        { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *clock) jump(by time.Duration) { c.ahead.Add(int64(by)) }

type watchedStore struct {
	store.Store
	commits *pulse
}

func (w watchedStore) Write(ctx context.Context, commits ...store.Commit) []error {
	defer w.commits.fire()
	return w.Store.Write(ctx, commits...)
}

// pulse wakes a test to look again at what it waits for.
type pulse struct {
	mu   sync.Mutex
	next chan struct{}
}

func (p *pulse) fire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next != nil {
		close(p.next)
		p.next = nil
	}
}

// until reports whether the condition came true within patience.
func (p *pulse) until(condition func() bool) bool {
	for giveUp := time.After(patience); ; {
		p.mu.Lock()
		if p.next == nil {
			p.next = make(chan struct{})
		}
		next := p.next
		p.mu.Unlock()
		if condition() {
			return true
		}
		select {
		case <-next:
		case <-giveUp:
			return false
		}
	}
}
