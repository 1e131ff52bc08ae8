package mysql

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	sqldriver "github.com/go-sql-driver/mysql"
)

// A tlsMode is a value of ssl-mode. A greater one is safer.
type tlsMode uint8

const (
	tlsUnstated tlsMode = iota
	tlsDisabled
	tlsPreferred
	tlsRequired
	tlsVerifyCA
	tlsVerifyIdentity
)

// parseTLSMode reads a mode as any client names it, and returns tlsUnstated for other words.
func parseTLSMode(word string) tlsMode {
	switch simplify(word) {
	case "disabled", "disable", "false", "0":
		return tlsDisabled
	case "preferred", "prefer":
		return tlsPreferred
	case "required", "require", "trust", "skipverify", "acceptinvalidcerts":
		return tlsRequired
	case "verifyca":
		return tlsVerifyCA
	case "verifyidentity", "verifyfull", "strict", "true", "1":
		return tlsVerifyIdentity
	}
	return tlsUnstated
}

// readTLS takes the parameters for TLS. Where they disagree, the safest wins.
func (a *address) readTLS(host string, p parameters, mariadbJDBC bool) error {
	if name := p["tls"].value; name != "" && parseTLSMode(name) == tlsUnstated {
		return a.useRegistered(p.take("tls"))
	}
	config := &tls.Config{ServerName: host}
	if versions := p.take("tlsversion", "tlsversions", "enabledtlsprotocols", "enabledsslprotocolsuites"); versions == "TLSv1.3" {
		config.MinVersion = tls.VersionTLS13
	}
	if err := loadCertificates(config, p); err != nil {
		return err
	}
	stated, err := takeTLSMode(p, "sslmode")
	if err != nil {
		return err
	}
	implied, err := impliedTLSMode(p, mariadbJDBC)
	if err != nil {
		return err
	}
	mode := max(stated, implied)
	switch {
	case stated == tlsVerifyCA: // which is advised for a certificate that names another host
		mode = stated
	case config.RootCAs != nil && mode < tlsVerifyCA && stated != tlsUnstated:
		return errors.New("that ssl-mode would ignore ssl-ca: leave it out, or use VERIFY_CA")
	case config.RootCAs != nil && mode < tlsVerifyCA:
		mode = tlsVerifyIdentity
	case config.Certificates != nil && stated == tlsUnstated:
		mode = max(mode, tlsRequired)
	case mode == tlsUnstated && a.config.Net == "unix":
		mode = tlsDisabled
	}
	switch mode {
	case tlsDisabled:
		config = nil
	case tlsUnstated, tlsPreferred, tlsRequired:
		config.InsecureSkipVerify, a.tlsOptional = true, mode != tlsRequired
	case tlsVerifyCA:
		config.InsecureSkipVerify, config.VerifyConnection = true, verifyChain(config.RootCAs)
	case tlsVerifyIdentity:
	}
	a.config.TLS = config
	return nil
}

// useRegistered uses a configuration that the program has given to the driver's RegisterTLSConfig.
func (a *address) useRegistered(name string) error {
	config := a.config.Clone()
	config.TLSConfig = name
	parsed, err := sqldriver.ParseDSN(config.FormatDSN())
	if err != nil {
		return fmt.Errorf("tls=%s names settings that another program has: use ssl-mode, ssl-ca, ssl-cert and ssl-key", name)
	}
	a.config.TLS = parsed.TLS
	return nil
}

func takeTLSMode(p parameters, name string) (tlsMode, error) {
	given, word := p[name], p.take(name)
	var node struct{ RejectUnauthorized *bool }
	decoder := json.NewDecoder(strings.NewReader(word))
	if decoder.DisallowUnknownFields(); strings.HasPrefix(word, "{") && decoder.Decode(&node) == nil {
		if word = "strict"; node.RejectUnauthorized != nil && !*node.RejectUnauthorized {
			word = "required"
		}
	}
	mode := parseTLSMode(word)
	if mode == tlsUnstated && word != "" {
		return mode, fmt.Errorf("that value of %s is unknown: use ssl-mode=DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", given.name)
	}
	return mode, nil
}

// impliedTLSMode takes other clients' ways to say what ssl-mode does.
func impliedTLSMode(p parameters, mariadbJDBC bool) (mode tlsMode, _ error) {
	for _, name := range []string{"tls", "ssl", "sslaccept"} { // of Go, Node and Prisma
		named, err := takeTLSMode(p, name)
		if err != nil {
			return mode, err
		}
		mode = max(mode, named)
	}
	useSSL := tlsRequired
	trusting, _ := strconv.ParseBool(p.take("trustservercertificate")) // in doubt, it is false
	anyHost, _ := strconv.ParseBool(p.take("disablesslhostnameverification"))
	switch {
	case mariadbJDBC && !trusting && anyHost:
		useSSL = tlsVerifyCA
	case mariadbJDBC && !trusting:
		useSSL = tlsVerifyIdentity
	}
	for name, modes := range map[string]struct{ off, on tlsMode }{
		"usessl":                  {tlsDisabled, useSSL},
		"requiressl":              {on: tlsRequired},
		"verifyservercertificate": {on: tlsVerifyCA},
		"ssldisabled":             {on: tlsDisabled},
		"sslverifycert":           {on: tlsVerifyCA},
		"sslverify":               {on: tlsVerifyIdentity},
		"sslverifyidentity":       {on: tlsVerifyIdentity},
		"sslverifyservercert":     {on: tlsVerifyIdentity},
		"sslcheckhostname":        {on: tlsVerifyIdentity},
	} {
		_, given := p[name]
		switch on, err := p.takeBool(name); {
		case err != nil:
			return mode, err
		case on:
			mode = max(mode, modes.on)
		case given:
			mode = max(mode, modes.off)
		}
	}
	return mode, nil
}

func loadCertificates(config *tls.Config, p parameters) error {
	prisma := p["sslcert"].name == "sslcert" // whose sslcert is the server's
	authority, certificate, key := p.take("sslca", "sslrootcert", "serversslcert"), p.take("sslcert"), p.take("sslkey")
	if prisma && authority == "" && key == "" {
		authority, certificate = certificate, ""
	}
	if certificate != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return fmt.Errorf("loading ssl-cert and ssl-key, which name two PEM files: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if authority != "" {
		pem, err := os.ReadFile(authority)
		if err != nil {
			return fmt.Errorf("loading ssl-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca %s holds no certificate: name a PEM file", authority)
		}
	}
	return nil
}

// verifyChain checks who signed the server's certificate, but not whom it names.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}
