package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/wire"
)

var (
	localOperator = auth.Operator("local")
	crossOrigin   = http.NewCrossOriginProtection()
)

// authenticate names the caller from the headers alone.
func (c *call) authenticate() (auth.Caller, error) {
	caller, refusal := c.keyHolder()
	if !c.OpenOnLoopback || wire.CodeOf(refusal) != wire.CodeUnauthorized {
		return caller, refusal
	}
	switch locked, err := c.Broker.HasKeys(c.ctx); {
	case err != nil:
		return auth.Caller{}, err
	case locked:
		return auth.Caller{}, refusal
	}
	if err := checkLocal(c.request); err != nil {
		return auth.Caller{}, err
	}
	return localOperator, nil
}

var errNoKey = wire.Errorf(wire.CodeUnauthorized,
	"this call needs an API key: send its secret in the header Authorization: Bearer SECRET")

func (c *call) keyHolder() (auth.Caller, error) {
	scheme, secret, _ := strings.Cut(c.request.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return auth.Caller{}, errNoKey
	}
	return c.Broker.Authenticate(c.ctx, secret)
}

// checkLocal admits programs on this machine. A proxy and a browser also connect
// from loopback, but speak for others.
func checkLocal(request *http.Request) error {
	const remedy = "create an API key on the broker's machine, and send it as Authorization: Bearer SECRET"
	peer, err := netip.ParseAddrPort(request.RemoteAddr)
	proxied := request.Header["Forwarded"] != nil || request.Header["X-Forwarded-For"] != nil
	if err != nil || !peer.Addr().IsLoopback() || proxied {
		return wire.Errorf(wire.CodeUnauthorized, "a broker without keys serves only its own machine: %s", remedy)
	}
	// A web page can point its own host name at 127.0.0.1.
	host := (&url.URL{Host: request.Host}).Hostname()
	if address, _ := netip.ParseAddr(host); !address.IsLoopback() && !strings.EqualFold(host, "localhost") {
		return wire.Errorf(wire.CodeForbidden,
			"a broker without keys does not answer to the Host %.300q: use localhost or 127.0.0.1, or %s", request.Host, remedy)
	}
	// The check lets every GET pass, but ours return messages and backups.
	if crossOrigin.Check(&http.Request{Method: http.MethodPost, Host: request.Host, Header: request.Header}) != nil {
		return wire.Errorf(wire.CodeForbidden, "a broker without keys refuses cross-site requests: %s", remedy)
	}
	return nil
}
