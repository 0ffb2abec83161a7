package outbound

import (
	"errors"
	"fmt"
	"net/netip"
)

// ErrRefused means that a guard kept a call from being dialled.
var ErrRefused = errors.New("refused to dial")

// guard says why an address must not be dialled, or returns nil.
type guard func(netip.Addr) error

var (
	// awsServices holds fd00:ec2::254, the instance metadata service, and its like.
	awsServices = netip.MustParsePrefix("fd00:ec2::/64")
	// nat64 addresses reach the IPv4 address in their last four bytes.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// permit allows loopback and private addresses, where most consumers live.
func permit(address netip.Addr) error {
	reached := address.WithZone("").Unmap()
	if nat64.Contains(reached) {
		reached = netip.AddrFrom4([4]byte(reached.AsSlice()[12:]))
	}
	var kind string
	switch {
	case reached.IsLinkLocalUnicast():
		kind = "a link-local"
	case awsServices.Contains(reached):
		kind = "a cloud metadata"
	case reached.IsMulticast():
		kind = "a multicast"
	case reached.IsUnspecified():
		kind = "the unspecified"
	default:
		return nil
	}
	return fmt.Errorf("%w %s, which is %s address: give the target's own address", ErrRefused, address, kind)
}

// permitLoopback guards credentials that would travel in the clear.
func permitLoopback(address netip.Addr) error {
	if err := permit(address); err != nil || address.IsLoopback() {
		return err
	}
	return fmt.Errorf("%w %s without TLS, because the call carries a key or password: use an https URL", ErrRefused, address)
}
