package outbound

import (
	"errors"
	"net"
	"net/http"
	"testing"
)

func TestForbiddenAddressesAreNeverDialled(t *testing.T) {
	for reason, addresses := range map[string][]string{
		"link-local": {
			"169.254.169.254", "169.254.0.0", "169.254.255.255", "::ffff:169.254.169.254", "::ffff:a9fe:a9fe",
			"fe80::1", "fe80::1%eth0", "febf::1", "64:ff9b::a9fe:a9fe",
		},
		"metadata":    {"fd00:ec2::254", "fd00:ec2::254%eth0", "fd00:ec2::23"},
		"unspecified": {"0.0.0.0", "::", "::%eth0", "::ffff:0.0.0.0"},
		"multicast":   {"224.0.0.1", "239.255.255.250", "ff02::1", "::ffff:224.0.0.1"},
	} {
		for _, address := range addresses {
			t.Run(address, func(t *testing.T) {
				fake := &fakeNetwork{answers: [][]string{{address}}}
				client := fake.client(t)
				for _, url := range []string{urlOf("http", address), urlOf("https", address), "http://hook.test", "https://hook.test"} {
					for _, header := range []http.Header{nil, withKey} {
						_, err := post(t, client, url, header)
						expectRefusal(t, err, reason)
					}
				}
				fake.expect(t, 0)
			})
		}
	}
}

func TestOrdinaryAddressesAreDialledWithoutAProxy(t *testing.T) {
	for _, address := range []string{"127.0.0.1", "::1", "10.0.0.7", "192.0.2.1", "169.253.255.255", "169.255.0.0", "2001:db8::1", "fd00:1::254", "64:ff9b::c000:201"} {
		fake := &fakeNetwork{answers: [][]string{{address}}}
		client := fake.client(t)
		for range 3 {
			if reply, err := post(t, client, "http://hook.test", nil); err != nil || reply.Status != http.StatusNoContent {
				t.Errorf("%s: got %v, %v", address, reply, err)
			}
		}
		fake.expect(t, 0, net.JoinHostPort(address, "80"))
	}
}

func TestOnlyTheAllowedAddressesOfANameAreDialled(t *testing.T) {
	fake := &fakeNetwork{answers: [][]string{{"169.254.169.254", "::ffff:192.0.2.1"}}}
	if _, err := post(t, fake.client(t), "http://hook.test", nil); err != nil {
		t.Fatal(err)
	}
	fake.expect(t, 0, "192.0.2.1:80")
}

func TestANameThatChangesIsJudgedAtEachDial(t *testing.T) {
	fake := &fakeNetwork{
		answers: [][]string{{"192.0.2.1"}, {"169.254.169.254"}},
		reply:   "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n",
	}
	client := fake.client(t)
	if _, err := post(t, client, "http://hook.test", nil); err != nil {
		t.Fatal(err)
	}
	_, err := post(t, client, "http://hook.test", nil)
	expectRefusal(t, err, "link-local")
	fake.expect(t, 0, "192.0.2.1:80")
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	for _, status := range []string{"301", "302", "303", "307", "308"} {
		fake := &fakeNetwork{reply: "HTTP/1.1 " + status + " Moved\r\nLocation: http://192.0.2.2/\r\nContent-Length: 0\r\n\r\n"}
		reply, err := post(t, fake.client(t), "http://192.0.2.1", nil)
		if err != nil || !reply.Redirected() {
			t.Errorf("%s: got %v, %v", status, reply, err)
		}
		fake.expect(t, 0, "192.0.2.1:80")
	}
}

func TestCredentialsInTheClearStayOnLoopback(t *testing.T) {
	fake := &fakeNetwork{answers: [][]string{{"192.0.2.1"}}}
	client := fake.client(t)
	for _, url := range []string{"http://192.0.2.1", "HTTP://10.0.0.7", "http://localhost", "http://[64:ff9b::7f00:1]"} {
		_, err := post(t, client, url, withKey)
		expectRefusal(t, err, "https")
	}
	_, err := post(t, client, "http://user:hush@hook.test", nil)
	expectRefusal(t, err, "https")
	fake.expect(t, 0)

	fake = &fakeNetwork{answers: [][]string{{"192.0.2.1", "127.0.0.1"}}}
	client = fake.client(t)
	for _, url := range []string{"http://hook.test", "http://[::1]", "http://[::ffff:127.0.0.2]"} {
		if _, err := post(t, client, url, withKey); err != nil {
			t.Error(err)
		}
	}
	fake.expect(t, 3, "127.0.0.1:80", "[::1]:80", "127.0.0.2:80")
}

func TestAKeyDoesNotRideAConnectionDialledWithoutOne(t *testing.T) {
	fake := &fakeNetwork{}
	client := fake.client(t)
	if _, err := post(t, client, "http://192.0.2.1", nil); err != nil {
		t.Fatal(err)
	}
	_, err := post(t, client, "http://192.0.2.1", withKey)
	expectRefusal(t, err, "https")
	fake.expect(t, 0, "192.0.2.1:80")
}

func TestAKeyMayLeaveOverTLS(t *testing.T) {
	fake := &fakeNetwork{}
	// The fake hangs up on the handshake.
	_, err := post(t, fake.client(t), "https://192.0.2.1", withKey)
	if failure, ok := errors.AsType[*Error](err); !ok || !failure.Unsent || errors.Is(err, ErrRefused) {
		t.Errorf("got %v, want a failed handshake", err)
	}
	fake.expect(t, 0, "192.0.2.1:443")
}
