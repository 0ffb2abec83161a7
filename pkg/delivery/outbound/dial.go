package outbound

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"
)

const (
	// connectTimeout bounds each of resolving a name, dialling its last address and a TLS handshake.
	connectTimeout = 10 * time.Second
	// fallbackTimeout is how long a silent address keeps the name's next one waiting.
	fallbackTimeout = 2 * time.Second
)

type dialFunc func(ctx context.Context, protocol, address string) (net.Conn, error)

// network is the way out of the process. Tests replace it.
type network struct {
	resolve func(ctx context.Context, protocol, host string) ([]netip.Addr, error)
	dial    dialFunc
}

// dialler resolves a name once and dials by number, so the address that was
// judged is the address that is dialled, whatever DNS says a moment later.
func (n network) dialler(allowed guard) dialFunc {
	return func(ctx context.Context, protocol, hostPort string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(hostPort)
		if err != nil {
			return nil, err
		}
		addresses, err := n.addressesOf(ctx, host)
		if err != nil {
			return nil, err
		}
		if addresses, err = sift(addresses, allowed); err != nil {
			return nil, err
		}
		return n.dialInTurn(ctx, protocol, addresses, port)
	}
}

func (n network) addressesOf(ctx context.Context, host string) ([]netip.Addr, error) {
	if literal, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{literal}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	addresses, err := n.resolve(ctx, "ip", host)
	if err == nil && len(addresses) == 0 {
		err = fmt.Errorf("%s has no address", host)
	}
	return addresses, err
}

// sift keeps the allowed addresses. If there is none, it gives the first refusal.
func sift(addresses []netip.Addr, allowed guard) (kept []netip.Addr, refusal error) {
	for _, address := range addresses {
		address = address.Unmap()
		if err := allowed(address); err != nil {
			refusal = cmp.Or(refusal, err)
		} else {
			kept = append(kept, address)
		}
	}
	if len(kept) == 0 {
		return nil, refusal
	}
	return kept, nil
}

func (n network) dialInTurn(ctx context.Context, protocol string, addresses []netip.Addr, port string) (net.Conn, error) {
	var first error
	for i, address := range addresses {
		timeout := fallbackTimeout
		if i == len(addresses)-1 {
			timeout = connectTimeout
		}
		limited, cancel := context.WithTimeout(ctx, timeout)
		conn, err := n.dial(limited, protocol, net.JoinHostPort(address.String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}
