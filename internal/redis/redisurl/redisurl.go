// Package redisurl makes a Redis client from one URL:
//
//	redis://user:password@host:6379/0
//	redis+sentinel://user:password@host:26379/0?master_name=NAME&addr=host2:26379
//	redis+cluster://user:password@host:6379?addr=host2:6379
//
// "rediss" in place of "redis" turns TLS on, with the parameters ca_file, and
// cert_file and key_file for a client certificate. The user and password are
// those of the data nodes; Sentinels take sentinel_username and
// sentinel_password. Any other parameter is go-redis's, such as pool_size.
package redisurl

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// Open returns a client that honours the deadline of each call's context. It
// does not connect. No error holds a password.
func Open(raw string) (redis.UniversalClient, error) {
	u, err := sqldb.ParseURL(raw)
	if err != nil || u.Hostname() == "" {
		return nil, errors.New("the Redis URL is malformed: write redis://user:password@host:port, " +
			"with any of / ? # @ % or a space in the password percent-encoded (# is %23)")
	}
	client, err := open(*u)
	if err != nil {
		return nil, fmt.Errorf("read the Redis URL %s: %w", sqldb.Redact(u), err)
	}
	return client, nil
}

// Redact returns a URL for a message: with no password and no parameters.
func Redact(raw string) string {
	u, err := sqldb.ParseURL(raw)
	if err != nil {
		return "(a malformed URL)"
	}
	return sqldb.Redact(u)
}

func open(u url.URL) (redis.UniversalClient, error) {
	scheme, topology, _ := strings.Cut(u.Scheme, "+")
	open, known := map[string]func(*url.URL, tlsFiles) (redis.UniversalClient, error){
		"": openServer, "sentinel": openSentinel, "cluster": openCluster,
	}[topology]
	if !known || scheme != "redis" && scheme != "rediss" {
		return nil, errors.New("its scheme must be redis, redis+sentinel or redis+cluster, with rediss for TLS")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("its parameters are malformed: percent-encode any of % ; & in a value")
	}
	for _, name := range []string{"read_only", "replica_only", "route_by_latency", "route_randomly"} {
		if query.Has(name) {
			return nil, fmt.Errorf("%s would read from replicas, which lag: remove it", name)
		}
	}
	files := tlsFiles{ca: take(query, "ca_file"), cert: take(query, "cert_file"), key: take(query, "key_file")}
	if files != (tlsFiles{}) && scheme != "rediss" {
		return nil, errors.New("it names a certificate but TLS is off: write rediss in place of redis")
	}
	u.Scheme, u.RawQuery = scheme, query.Encode()
	return open(&u, files)
}

func openServer(u *url.URL, files tlsFiles) (redis.UniversalClient, error) {
	options, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, err
	}
	if err := files.load(options.TLSConfig); err != nil {
		return nil, err
	}
	options.ContextTimeoutEnabled = true
	return redis.NewClient(options), nil
}

func openSentinel(u *url.URL, files tlsFiles) (redis.UniversalClient, error) {
	query := u.Query()
	username, password := take(query, "sentinel_username"), take(query, "sentinel_password")
	if u.RawQuery = query.Encode(); u.Port() == "" {
		u.Host += ":26379"
	}
	options, err := redis.ParseFailoverURL(u.String())
	if err != nil {
		return nil, err
	}
	if options.MasterName == "" {
		return nil, errors.New("it does not name the primary: add ?master_name=NAME")
	}
	if err := files.load(options.TLSConfig); err != nil {
		return nil, err
	}
	// go-redis takes the URL's user for the Sentinels'.
	if u.User != nil {
		options.Username, options.Password = options.SentinelUsername, options.SentinelPassword
	}
	options.SentinelUsername, options.SentinelPassword = username, password
	options.ContextTimeoutEnabled = true
	return redis.NewFailoverClient(options), nil
}

func openCluster(u *url.URL, files tlsFiles) (redis.UniversalClient, error) {
	if db := strings.Trim(u.Path, "/"); db != "" && db != "0" {
		return nil, errors.New("a Cluster has only database 0: remove the path")
	}
	options, err := redis.ParseClusterURL(u.String())
	if err != nil {
		return nil, err
	}
	if err := files.load(options.TLSConfig); err != nil {
		return nil, err
	}
	options.ContextTimeoutEnabled = true
	return redis.NewClusterClient(options), nil
}

func take(query url.Values, name string) string {
	defer query.Del(name)
	return query.Get(name)
}

type tlsFiles struct{ ca, cert, key string }

func (f tlsFiles) load(config *tls.Config) error {
	if f.ca != "" {
		pem, err := os.ReadFile(f.ca)
		if err != nil {
			return fmt.Errorf("ca_file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ca_file: %s holds no PEM certificate", f.ca)
		}
	}
	if f.cert != "" || f.key != "" {
		cert, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return nil
}
