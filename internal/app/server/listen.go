package server

import (
	"crypto/tls"
	"fmt"
	"net"

	"github.com/doorlist-go/doorlist/internal/app/access"
	"github.com/doorlist-go/doorlist/internal/app/config"
)

// resolve returns the address that flag asks for, or nil if it is off. It is
// resolved once, so that the one checked is the one bound.
func resolve(flag, address string, tokens access.Tokens) (*net.TCPAddr, error) {
	if address == config.Off {
		return nil, nil
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, fmt.Errorf("cannot listen on %q: give %s an address such as 127.0.0.1:9000, or off", address, flag)
	}
	if !resolved.IP.IsLoopback() && !tokens.Required() {
		return nil, fmt.Errorf("%s %s would let anyone on the network read the tables: set DOORLIST_TOKEN or --token-file, or listen on 127.0.0.1", flag, address)
	}
	return resolved, nil
}

// listen opens flag's listener, or returns nil if it is off.
func (s *Server) listen(flag string, address *net.TCPAddr) (net.Listener, error) {
	if address == nil {
		return nil, nil
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: give %s another address, or off", err, flag)
	}
	s.closers = append(s.closers, listener.Close)
	if s.tls != nil {
		return tls.NewListener(listener, s.tls), nil
	}
	if !address.IP.IsLoopback() {
		s.log.Warn("tokens and rows cross the network in the clear: --tls-cert and --tls-key turn TLS on", "address", listener.Addr().String())
	}
	return listener, nil
}

func loadTLS(c config.Config) (*tls.Config, error) {
	if c.TLSCert == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("read the certificate %s and its key %s: %w", c.TLSCert, c.TLSKey, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}
