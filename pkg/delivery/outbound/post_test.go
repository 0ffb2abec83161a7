package outbound

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnUnknownNameIsUnsent(t *testing.T) {
	_, err := post(t, new(fakeNetwork).client(t), "http://hook.test", nil)
	if failure, ok := errors.AsType[*Error](err); !ok || !failure.Unsent || !strings.Contains(err.Error(), "no such host") {
		t.Errorf("got %v", err)
	}
}

func TestASilentAddressGivesWayToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := &fakeNetwork{answers: [][]string{{"2001:db8::1", "192.0.2.1"}}, silent: "[2001:db8::1]:80"}
		if _, err := post(t, fake.client(t), "http://hook.test", nil); err != nil {
			t.Fatal(err)
		}
		fake.expect(t, 0, "[2001:db8::1]:80", "192.0.2.1:80")
	})
}

func TestATimeoutWhileDiallingIsUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := &fakeNetwork{silent: "192.0.2.1:80"}
		_, err := Post(t.Context(), fake.client(t), Call{URL: "http://192.0.2.1", Timeout: time.Second})
		if failure, ok := errors.AsType[*Error](err); !ok || !failure.Unsent || !failure.Unreachable {
			t.Errorf("got %v", err)
		}
	})
}

// writeOnce is a kept connection that died unnoticed after its first request.
type writeOnce struct {
	net.Conn
	used bool
}

func (c *writeOnce) Write(data []byte) (int, error) {
	if c.used {
		return 0, io.ErrClosedPipe
	}
	c.used = true
	return c.Conn.Write(data)
}

func TestAFailedRedialIsUnreachableButNotSurelyUnsent(t *testing.T) {
	fake, dials := &fakeNetwork{}, 0
	client := newClient(network{resolve: fake.resolve, dial: func(ctx context.Context, protocol, address string) (net.Conn, error) {
		if dials++; dials > 1 {
			return nil, errors.New("connection refused")
		}
		conn, err := fake.dial(ctx, protocol, address)
		return &writeOnce{Conn: conn}, err
	}})
	if _, err := post(t, client, "http://192.0.2.1", nil); err != nil {
		t.Fatal(err)
	}
	_, err := post(t, client, "http://192.0.2.1", nil)
	if failure, ok := errors.AsType[*Error](err); !ok || !failure.Unreachable || failure.Unsent {
		t.Errorf("got %#v", err)
	}
}

func TestErrorsShowNothingOfAURLButItsHost(t *testing.T) {
	for url, reply := range map[string]string{
		"http://hush:hush@unknown.test/hush?hush": "",
		"http://hush:hush@127.0.0.1:port/?hush":   "",
		"ftp://hush:hush@127.0.0.1/hush?hush":     "",
		"http://hush:hush@127.0.0.1/echo?hush":    "POST /echo?hush HTTP/1.1\r\n\r\n",
		"http://hush:hush@127.0.0.1/moved?hush":   "HTTP/1.1 307 Moved\r\nLocation: http://[?hush\r\nContent-Length: 0\r\n\r\n",
	} {
		fake := &fakeNetwork{reply: reply}
		if _, err := post(t, fake.client(t), url, nil); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
