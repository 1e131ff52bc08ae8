// Package testredis starts real Redis and Valkey servers. It is apart from
// package testserver so that the tests of a SQL source import no Redis client.
package testredis

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// A RedisFlavor names a server that speaks the Redis protocol.
type RedisFlavor string

// The flavors.
const (
	Redis7 RedisFlavor = "redis"
	Valkey RedisFlavor = "valkey"
)

// Redis is one server. It saves nothing by itself: after [testserver.Process.Restart] it
// is empty, or as it was at the last SAVE.
type Redis struct {
	*testserver.Process
	Port int
	// Admin is the default user's client of this one server. It never retries.
	Admin *redis.Client
	// CAFile is the certificate of a server started by [StartRedisTLS].
	CAFile string
}

// StartRedis starts a server. args are options, such as "--maxmemory", "4mb".
func StartRedis(ctx context.Context, flavor RedisFlavor, args ...string) (*Redis, error) {
	return startRedis(ctx, flavor, func(s *Redis, _ *redis.Options) error {
		s.Args = append(s.Args, args...)
		return nil
	})
}

// StartRedisTLS is [StartRedis] for a server that takes only TLS.
func StartRedisTLS(ctx context.Context, flavor RedisFlavor, args ...string) (*Redis, error) {
	return startRedis(ctx, flavor, func(s *Redis, admin *redis.Options) error {
		s.CAFile = s.Dir.Join("cert.pem")
		s.Args = slices.Concat(s.Args, []string{
			"--port", "0", "--tls-port", strconv.Itoa(s.Port), "--tls-auth-clients", "no",
			"--tls-cert-file", s.CAFile, "--tls-key-file", s.Dir.Join("key.pem"),
		}, args)
		roots, err := selfSign(s.Dir)
		admin.TLSConfig = &tls.Config{RootCAs: roots}
		return err
	})
}

func startRedis(ctx context.Context, flavor RedisFlavor, configure func(*Redis, *redis.Options) error) (*Redis, error) {
	program, err := testserver.Find("redis-server")
	if flavor == Valkey {
		program, err = testserver.FindCached("valkey", "valkey-server")
	}
	if err != nil {
		return nil, err
	}
	port, err := testserver.FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := testserver.NewDir(string(flavor))
	if err != nil {
		return nil, err
	}
	s := &Redis{Port: port, Process: &testserver.Process{Dir: dir, Program: program, Args: []string{
		"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--save", "", "--repl-diskless-sync-delay", "0",
	}}}
	admin := &redis.Options{
		Addr: s.Addr(), MaxRetries: -1, DialerRetries: 1, ReadTimeout: time.Minute, ContextTimeoutEnabled: true,
	}
	if err := configure(s, admin); err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	s.Admin = redis.NewClient(admin)
	s.Ready = func(ctx context.Context) error {
		// A pool whose dials fail logs them, and then waits before it dials again.
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr())
		if err != nil {
			return err
		}
		conn.Close()
		return s.Admin.Ping(ctx).Err()
	}
	if err := s.Start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Addr returns the server's address.
func (s *Redis) Addr() string { return testserver.Addr(s.Port) }

// URL returns the URL that doorlist reaches the server by.
func (s *Redis) URL() string { return s.URLAt(s.Addr()) }

// URLAt is [Redis.URL] through another address, such as a [testserver.Proxy]'s.
func (s *Redis) URLAt(addr string) string {
	if s.CAFile != "" {
		return "rediss://" + addr + "?ca_file=" + url.QueryEscape(s.CAFile)
	}
	return "redis://" + addr
}

// AddUser makes an ACL user with no admin or dangerous command but those that
// rules add, such as "+info", and returns its URL. A restart forgets the user.
func (s *Redis) AddUser(ctx context.Context, name, password string, rules ...string) (string, error) {
	u, err := url.Parse(s.URL())
	if err != nil {
		return "", err
	}
	u.User = url.UserPassword(name, password)
	base := []string{"reset", "on", ">" + password, "~*", "+@all", "-@admin", "-@dangerous"}
	return u.String(), s.Admin.ACLSetUser(ctx, name, append(base, rules...)...).Err()
}

// Close kills the server and deletes its files.
func (s *Redis) Close() error {
	s.Admin.Close()
	return s.Process.Close()
}

// selfSign writes cert.pem and key.pem for 127.0.0.1, and returns a pool that trusts them.
func selfSign(dir *testserver.Dir) (*x509.CertPool, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	template.Subject.CommonName = "doorlist test"
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return roots, errors.Join(certErr, keyErr, dir.WriteFile("cert.pem", certPEM),
		dir.WriteFile("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}
