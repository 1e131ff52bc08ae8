package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

var (
	// schemes matches libpq's, JDBC's, and SQLAlchemy's with a driver.
	schemes = regexp.MustCompile(`^(jdbc:)?postgres(ql)?(\+\w+)?://`)
	// socketHost matches a host such as %2Fvar%2Frun%2Fpostgresql.
	socketHost = regexp.MustCompile(`^(postgres://(?:[^/?]*@)?)%2[Ff][^/?:@#]*`)
	// keywords matches the start of a string such as "host=db dbname=shop".
	keywords = regexp.MustCompile(`^\s*[\w-]+\s*=`)
	// semicolons matches one such as .NET's "Server=db;Database=shop", which the driver
	// would read as a single setting, and then dial its default address.
	semicolons = regexp.MustCompile(`(?i)^\s*(server|host|port|database|dbname|uid|user|username)\s*=[^;=']*;`)
)

// otherClients lists, in lower case, the parameters that only tune another client.
const otherClients = `
	keepalives keepalives_idle keepalives_interval keepalives_count tcp_user_timeout fallback_application_name sslcompression
	pool pool_max_conns pool_min_conns pool_min_idle_conns pool_max_conn_lifetime pool_max_conn_lifetime_jitter
	pool_max_conn_idle_time pool_health_check_period binary_parameters encoding charset reconnect prepared_statements
	connection_limit pool_timeout socket_timeout statement_cache_size pgbouncer max_connection_lifetime max_idle_connection_lifetime
	prepared_statement_cache_size uselibpqcompat serverversion
	applicationname assumeminserverversion autosave binarytransfer cancelsignaltimeout characterencoding defaultrowfetchsize
	hostrecheckseconds loggerfile loggerlevel logintimeout logservererrordetail logunclosedconnections preferquerymode
	preparedstatementcachequeries preparedstatementcachesizemib preparethreshold readonly readonlymode rewritebatchedinserts
	servertimezone sockettimeout stringtype tcpkeepalive tcpnodelay useunicode`

// parseConfig reads a connection string, and sets the options that it holds.
func parseConfig(raw string, o *options) (*pgx.ConnConfig, error) {
	switch {
	case schemes.MatchString(raw):
		jdbc := strings.HasPrefix(raw, "jdbc:")
		raw = schemes.ReplaceAllLiteralString(raw, "postgres://")
		// Only a check: libpq's hosts may be a socket's directory, which no URL's may.
		u, err := sqldb.ParseURL(socketHost.ReplaceAllString(raw, "${1}socket"))
		if err != nil {
			return nil, err
		}
		query, err := libpqQuery(u.RawQuery, jdbc)
		if err != nil {
			return nil, fmt.Errorf("reading the URL: %w", err)
		}
		raw, _, _ = strings.Cut(raw, "?")
		raw += "?" + query
	case semicolons.MatchString(raw):
		return nil, errors.New("settings that are separated by semicolons do not say which database they are for: " +
			"write postgres://user:password@host:port/database or mysql://user:password@host:port/database")
	case !keywords.MatchString(raw):
		return nil, errors.New(`the database URL must begin with postgres://, or read "host=... dbname=..."`)
	}
	config, err := pgx.ParseConfig(raw)
	if err != nil {
		return nil, fmt.Errorf("reading the URL: %w", withoutURL(err))
	}
	if err := siftParameters(config.RuntimeParams, o); err != nil {
		return nil, fmt.Errorf("reading the URL %s: %w", address(config), err)
	}
	// What is read here must not depend on the defaults of the role or the server.
	maps.Copy(config.RuntimeParams, map[string]string{
		"application_name":            cmp.Or(config.RuntimeParams["application_name"], applicationName),
		"bytea_output":                "hex",
		"client_encoding":             "UTF8",
		"extra_float_digits":          "3",
		"row_security":                "off",
		"standard_conforming_strings": "on",
	})
	return config, nil
}

// withoutURL returns the cause of the driver's error, whose own message quotes the URL.
func withoutURL(err error) error {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%w: check sslrootcert, sslcert and sslkey", file)
	}
	if strings.Contains(err.Error(), `missing "=" after`) { // it goes on to quote what may be part of a password
		return errors.New(`a setting has no "=": put a value that holds a space in single quotes`)
	}
	return cmp.Or(errors.Unwrap(err), errors.New("a parameter is invalid: compare them with libpq's"))
}

// libpqQuery puts other clients' parameters for the address and TLS in libpq's terms.
func libpqQuery(rawQuery string, jdbc bool) (string, error) {
	if !jdbc {
		rawQuery = strings.ReplaceAll(rawQuery, "+", "%2B") // only JDBC reads it as a space
	}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return "", errors.New("a parameter is malformed: percent-encode any ; or % in it")
	}
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}
	set := func(name, value string) {
		if value != "" {
			query.Set(name, value)
		}
	}
	set("connect_timeout", take("connectTimeout"))
	switch take("targetServerType") {
	case "primary", "master", "preferPrimary":
		set("target_session_attrs", "primary")
	}

	mode := cmp.Or(take("sslmode"), take("sslMode"))
	switch factory := query.Get("sslfactory"); {
	case factory == "org.postgresql.ssl.NonValidatingFactory" && query.Get("ssl") == "true":
		query.Set("ssl", "require")
		query.Del("sslfactory")
	case factory == "org.postgresql.ssl.NonValidatingFactory", factory == "org.postgresql.ssl.LibPQFactory":
		query.Del("sslfactory")
	}
	if query.Has("ssl") {
		switch ssl := take("ssl"); ssl {
		case "", "true", "1":
			if jdbc { // which verifies the server, unlike libpq
				mode = cmp.Or(mode, "verify-full")
			}
			mode = cmp.Or(mode, "require")
		case "false", "0":
		default: // asyncpg's name for sslmode
			mode = cmp.Or(mode, ssl)
		}
	}
	switch query.Get("sslaccept") { // Prisma's
	case "strict":
		if mode != "disable" {
			mode = "verify-full"
		}
		fallthrough
	case "accept_invalid_certs":
		query.Del("sslaccept")
	}
	set("sslmode", mode)
	return strings.ReplaceAll(query.Encode(), "+", "%20"), nil
}

// siftParameters leaves those that are settings of the server.
func siftParameters(params map[string]string, o *options) error {
	for name, value := range maps.Clone(params) {
		switch lower := strings.ToLower(name); {
		case lower == "sole-writer":
			stated, err := strconv.ParseBool(value)
			if err != nil {
				return errors.New("sole-writer must be true or false")
			}
			o.soleWriter = o.soleWriter || stated
		case lower == "schema": // Prisma's, which is one name as the catalog has it
			params["search_path"] = quote(value) + ", public"
		case lower == "currentschema": // JDBC's
			params["search_path"] = value
		case lower == "gssencmode" && value != "require", slices.Contains(strings.Fields(otherClients), lower):
		case strings.Contains(lower, "ssl"), strings.Contains(lower, "tls"), lower == "gssencmode":
			// The server would refuse it too, but only after a login with less protection than was meant.
			return fmt.Errorf("the parameter %s is not supported: use sslmode, sslrootcert, sslcert and sslkey", name)
		default:
			continue
		}
		delete(params, name)
	}
	return nil
}

// address names a database in a message, with no password.
func address(config *pgx.ConnConfig) string {
	return fmt.Sprintf("postgres://%s@%s/%s", config.User, net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), config.Database)
}
