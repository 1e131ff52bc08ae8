package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// An address is what a URL says.
type address struct {
	config *sqldriver.Config
	// tlsOptional is set if a server that offers no TLS will do.
	tlsOptional bool
	soleWriter  bool
	redacted    string
}

func parseURL(raw string) (address, error) {
	u, err := sqldb.ParseURL(raw)
	if err != nil {
		return address{}, err
	}
	a := address{config: sqldriver.NewConfig(), redacted: sqldb.Redact(u)}
	if err := a.read(u); err != nil {
		return address{}, fmt.Errorf("reading the URL %s: %w", a.redacted, err)
	}
	return a, nil
}

func (a *address) read(u *url.URL) error {
	c := a.config
	c.User, c.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	c.Passwd, _ = u.User.Password()
	c.Net, c.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	if u.Scheme != "mysql" && u.Scheme != "mariadb" || c.User == "" || u.Hostname() == "" || c.DBName == "" {
		return errors.New("it needs a user, a host and a database: write mysql://user:password@host:port/database")
	}
	params, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return errors.New("its parameters are malformed: write ?name=value&name=value")
	}
	known := []string{"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "sole-writer"}
	for name := range params {
		if !slices.Contains(known, name) {
			return fmt.Errorf("the parameter %q is unknown: the parameters are %s", name, strings.Join(known, ", "))
		}
	}
	if a.soleWriter, err = strconv.ParseBool(cmp.Or(params.Get("sole-writer"), "false")); err != nil {
		return errors.New("sole-writer is true or false")
	}
	return a.readTLS(u.Hostname(), params)
}

func (a *address) readTLS(host string, params url.Values) error {
	config := &tls.Config{ServerName: host}
	mode := "PREFERRED"
	if params.Has("ssl-cert") || params.Has("ssl-key") {
		pair, err := tls.LoadX509KeyPair(params.Get("ssl-cert"), params.Get("ssl-key"))
		if err != nil {
			return fmt.Errorf("loading ssl-cert and ssl-key, which name two PEM files: %w", err)
		}
		config.Certificates, mode = []tls.Certificate{pair}, "REQUIRED"
	}
	if params.Has("ssl-ca") {
		pem, err := os.ReadFile(params.Get("ssl-ca"))
		if err != nil {
			return fmt.Errorf("loading ssl-ca: %w", err)
		}
		config.RootCAs, mode = x509.NewCertPool(), "VERIFY_IDENTITY"
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca %s holds no certificate: name a PEM file", params.Get("ssl-ca"))
		}
	}

	mode = strings.ToUpper(cmp.Or(params.Get("ssl-mode"), mode))
	if config.RootCAs != nil && !strings.HasPrefix(mode, "VERIFY_") {
		return fmt.Errorf("ssl-mode=%s would ignore ssl-ca: leave it out, or use VERIFY_CA", mode)
	}
	switch mode {
	case "DISABLED":
		config = nil
	case "PREFERRED", "REQUIRED":
		config.InsecureSkipVerify, a.tlsOptional = true, mode == "PREFERRED"
	case "VERIFY_CA":
		config.InsecureSkipVerify, config.VerifyConnection = true, verifyChain(config.RootCAs)
	case "VERIFY_IDENTITY":
	default:
		return fmt.Errorf("ssl-mode=%s is unknown: use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", mode)
	}
	a.config.TLS = config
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
