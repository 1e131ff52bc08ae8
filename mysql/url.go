package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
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

// A target is the part of a connection string before its parameters.
type target struct{ user, password, host, port, socket, database string }

var (
	// scheme matches MySQL's own, JDBC's, Ruby's, and SQLAlchemy's with a driver.
	scheme = regexp.MustCompile(`^(jdbc:)?(mysql2?|mariadb|trilogy)(\+\w+)?://`)
	// dsn matches the Go driver's form, up to its parameters and after. It has no
	// scheme, but golang-migrate gives it one.
	dsn         = regexp.MustCompile(`(?s)^(.*@(?:(?:tcp[46]?|unix)(?:\([^)]*\))?)?/[^/?@]*)(?:\?(.*))?$`)
	dsnInURL    = regexp.MustCompile(`@(tcp|unix)\(`)
	socketHost  = regexp.MustCompile(`^([^/?]*@)(%2[Ff][^/?:@#]*)`)
	loginInJDBC = regexp.MustCompile(`[?&;](user|password)=[^&]*`)

	errIncomplete = errors.New("it needs a user, a host and a database: write mysql://user:password@host:port/database, " +
		"or give a JDBC URL the parameters user and password")
)

// parseURL reads a URL, or a data source name of the Go driver.
func parseURL(raw string) (address, error) {
	t, query, err := splitURL(raw)
	if err != nil {
		return address{}, err
	}
	a := address{config: sqldriver.NewConfig()}
	if err := a.read(t, query, strings.HasPrefix(raw, "jdbc:mariadb:")); err != nil {
		return address{}, fmt.Errorf("reading the URL%s: %w", strings.TrimRight(" "+a.redacted, " "), err)
	}
	return a, nil
}

func splitURL(raw string) (_ target, query string, _ error) {
	rest := scheme.ReplaceAllLiteralString(raw, "")
	switch hasScheme := rest != raw; {
	case hasScheme && dsnInURL.MatchString(rest):
		t, query, err := splitDSN(rest)
		if password, err := url.PathUnescape(t.password); err == nil {
			t.password = password
		}
		return t, query, err
	case strings.HasPrefix(raw, "jdbc:") && !hasScheme:
		return target{}, "", errors.New("the database URL must name the primary alone: write jdbc:mysql://host:port/database")
	case !hasScheme:
		return splitDSN(raw)
	}

	var socket string
	if m := socketHost.FindStringSubmatch(rest); m != nil { // which no URL's host may be
		socket, _ = url.PathUnescape(m[2]) // if it is malformed, the host is missing
		rest = m[1] + rest[len(m[0]):]
	}
	rest = loginInJDBC.ReplaceAllStringFunc(rest, strings.NewReplacer("@", "%40", "#", "%23").Replace)
	u, err := sqldb.ParseURL("mysql://" + rest)
	if err != nil {
		return target{}, "", err
	}
	password, _ := u.User.Password()
	return target{u.User.Username(), password, u.Hostname(), u.Port(), socket, strings.TrimPrefix(u.Path, "/")}, u.RawQuery, nil
}

func splitDSN(raw string) (_ target, query string, _ error) {
	// The driver's own errors can quote the password.
	malformed := errors.New("the database URL is malformed: write mysql://user:password@host:port/database, " +
		"or user:password@tcp(host:port)/database")
	m := dsn.FindStringSubmatch(raw)
	if m == nil {
		return target{}, "", malformed
	}
	c, err := sqldriver.ParseDSN(m[1])
	if err != nil {
		return target{}, "", malformed
	}
	t := target{user: c.User, password: c.Passwd, database: c.DBName}
	if c.Net == "unix" {
		t.socket = c.Addr
	} else if t.host, t.port, err = net.SplitHostPort(c.Addr); err != nil {
		return target{}, "", malformed
	}
	return t, m[2], nil
}

func (a *address) read(t target, query string, mariadbJDBC bool) error {
	p, err := parseParameters(query)
	if err != nil {
		return err
	}
	c := a.config
	c.User, c.Passwd = cmp.Or(p.take("user", "username"), t.user), cmp.Or(p.take("password", "passwd"), t.password)
	c.DBName = cmp.Or(p.take("database", "dbname", "db"), t.database)
	host, port := cmp.Or(p.take("host"), t.host), cmp.Or(p.take("port"), t.port, "3306")
	socket := cmp.Or(strings.Trim(p.take("socket", "unixsocket", "localsocket", "socketpath"), "()"), t.socket)
	if strings.HasPrefix(host, "/") {
		socket, host = host, ""
	}
	if c.Net, c.Addr = "tcp", net.JoinHostPort(host, port); socket != "" {
		c.Net, c.Addr, host = "unix", socket, cmp.Or(host, "localhost")
	}
	switch {
	case c.User == "" || host == "" || c.DBName == "":
		return errIncomplete
	case strings.Contains(host, ","):
		return errors.New("it lists several hosts: name the primary alone")
	}
	if a.redacted = fmt.Sprintf("mysql://%s@%s/%s", c.User, c.Addr, c.DBName); socket != "" {
		a.redacted = fmt.Sprintf("%s@unix(%s)/%s", c.User, socket, c.DBName)
	}

	if a.soleWriter, err = p.takeBool("solewriter"); err != nil {
		return err
	}
	if c.AllowCleartextPasswords, err = p.takeBool("allowcleartextpasswords"); err != nil {
		return err
	}
	if err := a.readTLS(host, p, mariadbJDBC); err != nil {
		return err
	}
	return p.checkIgnorable()
}

// parameters holds those of a URL by their simplified names, since each client
// has its own way to write ssl-mode.
type parameters map[string]parameter

type parameter struct{ name, value string }

func simplify(name string) string {
	return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
}

func parseParameters(query string) (parameters, error) {
	// URLs are copied out of XML files, and JDBC's sessionVariables has semicolons.
	values, err := url.ParseQuery(strings.NewReplacer("&amp;", "&", ";", "%3B").Replace(query))
	if err != nil {
		return nil, errors.New("its parameters are malformed: write ?name=value&name=value, with any % in a value as %25")
	}
	p := parameters{}
	for name, all := range values {
		for _, value := range all {
			if earlier, ok := p[simplify(name)]; ok && earlier.value != value && sensitive.MatchString(simplify(name)) {
				return nil, fmt.Errorf("it gives %s two values: leave one out", name)
			}
			p[simplify(name)] = parameter{name, value}
		}
	}
	return p, nil
}

// take removes parameters that mean the same, and returns the first value among them.
func (p parameters) take(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, p[name].value)
		delete(p, name)
	}
	return value
}

func (p parameters) takeBool(name string) (bool, error) {
	given := p[name]
	on, err := strconv.ParseBool(cmp.Or(p.take(name), "false"))
	if err != nil {
		return false, fmt.Errorf("%s is true or false", given.name)
	}
	return on, nil
}

// sensitive matches the parameters that bear on where a connection leads, or how it is protected.
var sensitive = regexp.MustCompile(`ssl|tls|cert|(?:key|trust)store|encrypt|pubkey|publickeyfile|` +
	`proxyhost|socketfactory|pipe$|readdefault|optionfiles`)

// checkIgnorable refuses to ignore any parameter but those that only tune another client.
func (p parameters) checkIgnorable() error {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		value := simplify(p[name].value) // of a misspelt ssl-mode, perhaps
		if sensitive.MatchString(name) || value == "required" || strings.HasPrefix(value, "verify") {
			return fmt.Errorf("the parameter %s is not supported, and to ignore it might be unsafe: "+
				"give the server's own address, and for TLS use ssl-mode and the PEM files ssl-ca, ssl-cert and ssl-key", p[name].name)
		}
	}
	return nil
}
