package ratelimit

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Proxies are the networks whose X-Forwarded-For is trusted.
type Proxies []netip.Prefix

// ParseProxies reads addresses, and networks such as 10.0.0.0/8.
func ParseProxies(list []string) (Proxies, error) {
	var proxies Proxies
	for _, text := range list {
		text = strings.TrimSpace(text)
		network, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			network, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("the trusted proxy %q is neither an IP address nor a network such as 10.0.0.0/8", text)
		}
		proxies = append(proxies, network)
	}
	return proxies, nil
}

// Client returns the address that r came from. It reads X-Forwarded-For from
// the right for as long as the writer was a proxy: the rest is the client's own claim.
func (p Proxies) Client(r *http.Request) netip.Addr {
	client, _ := parseAddr(r.RemoteAddr)
	if !p.contain(client) {
		return client
	}
	for _, line := range slices.Backward(r.Header.Values("X-Forwarded-For")) {
		for line != "" {
			comma := strings.LastIndexByte(line, ',')
			hop, err := parseAddr(strings.TrimSpace(line[comma+1:]))
			if err != nil {
				return client
			}
			if client, line = hop, line[:max(comma, 0)]; !p.contain(client) {
				return client
			}
		}
	}
	return client
}

func (p Proxies) contain(addr netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// parseAddr reads an address with or without a port.
func parseAddr(text string) (netip.Addr, error) {
	if addrPort, err := netip.ParseAddrPort(text); err == nil {
		return addrPort.Addr().Unmap().WithZone(""), nil
	}
	addr, err := netip.ParseAddr(text)
	return addr.Unmap().WithZone(""), err
}

// SetRetryAfter tells an HTTP client how long to wait.
func (e *Error) SetRetryAfter(h http.Header) {
	h.Set("Retry-After", strconv.FormatInt(int64(e.RetryAfter/time.Second), 10))
}
