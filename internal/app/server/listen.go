package server

import (
	"crypto/tls"
	"fmt"
	"net"

	"github.com/doorlist-go/doorlist/internal/app/config"
)

// listen opens the listener that flag asks for, or returns nil if it is off.
func (s *Server) listen(flag, address string) (net.Listener, error) {
	if address == config.Off {
		return nil, nil
	}
	// The address is resolved once, so that the one checked is the one bound.
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, fmt.Errorf("cannot listen on %q: give %s an address such as 127.0.0.1:9000, or off", address, flag)
	}
	exposed := !resolved.IP.IsLoopback()
	if exposed && !s.tokens.Required() {
		return nil, fmt.Errorf("%s %s would let anyone on the network read the tables: set DOORLIST_TOKEN or --token-file, or listen on 127.0.0.1", flag, address)
	}
	tlsConfig, err := s.tlsConfig()
	if err != nil {
		return nil, err
	}

	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w: give %s another address, or off", err, flag)
	}
	s.closers = append(s.closers, listener.Close)
	if tlsConfig != nil {
		return tls.NewListener(listener, tlsConfig), nil
	}
	if exposed {
		s.log.Warn("tokens and rows cross the network in the clear: --tls-cert and --tls-key turn TLS on", "address", listener.Addr().String())
	}
	return listener, nil
}

func (s *Server) tlsConfig() (*tls.Config, error) {
	if s.config.TLSCert == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(s.config.TLSCert, s.config.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("read the certificate %s and its key %s: %w", s.config.TLSCert, s.config.TLSKey, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}
