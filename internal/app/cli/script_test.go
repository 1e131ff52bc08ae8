package cli_test

import (
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/doorlist-go/doorlist/internal/app/cli"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"doorlist": func() { os.Exit(cli.Main()) }})
}

// TestScripts runs the binary as a user would. Each script has free addresses
// in $DOORLIST_HTTP, $DOORLIST_RESP, $SPARE and $SPARE2, and these commands:
//
//	start mariadb|postgres|redis   start a server; see [start]
//	sql [-in FILE] SQL|-stdout     run it, or the last output, on that database, or else on shop.db
//	await PATH TEXT                wait until the answer to GET PATH holds TEXT
//	http METHOD PATH [HEADER]...   print the status, the tier and the body
//	resp ARG...                    print the reply to a command, after AUTH $AUTH if that is set
//	silent VARIABLE                set it to an address that takes connections and never answers
//	expand FILE                    replace the variables in a file
//	certificate                    write cert.pem and key.pem, and use TLS from here on
func TestScripts(t *testing.T) {
	params := scriptParams()
	params.Dir = "testdata/script"
	testscript.Run(t, params)
}

func scriptParams() testscript.Params {
	return testscript.Params{
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Values[session{}] = &session{t: env.T().(testing.TB)}
			env.Setenv("HOME", env.WorkDir) // for the default data folder
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			for _, variable := range []string{"DOORLIST_HTTP", "DOORLIST_RESP", "SPARE", "SPARE2"} {
				port, err := testserver.FreePort()
				if err != nil {
					return err
				}
				env.Setenv(variable, testserver.Addr(port))
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start": command(start), "sql": command(runSQL), "await": command(await),
			"http": command(callHTTP), "resp": command(callRESP), "certificate": command(certificate),
			"expand": command(expand), "silent": command(silent),
		},
	}
}

// A session is what the commands of one script share.
type session struct {
	t        testing.TB
	db       *sql.DB
	tls      *tls.Config
	postgres *testserver.Postgres
}

func command(run func(ts *testscript.TestScript, s *session, args []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		run(ts, ts.Value(session{}).(*session), args)
	}
}

// start sets $DB for an account with the documented rights and $OWNER for one
// that can run setup, or $REDIS, or $POOLED for a PgBouncer.
// Further arguments are the server's.
func start(ts *testscript.TestScript, s *session, args []string) {
	ctx := s.t.Context()
	switch args[0] {
	case "mariadb":
		server, err := testserver.StartMySQL(ctx, testserver.MariaDB, args[1:]...)
		testserver.Require(s.t, err)
		ts.Defer(func() { server.Close() })
		s.db = server.Admin
		ts.Setenv("DB", server.URL())
		ts.Setenv("OWNER", server.AdminURL())
		ts.Setenv("ADDR", server.Addr())
	case "postgres":
		server, err := testserver.StartPostgres(ctx, args[1:]...)
		testserver.Require(s.t, err)
		ts.Defer(func() { server.Close() })
		s.db, err = server.CreateDatabase(ctx, "shop")
		ts.Check(err)
		ts.Defer(func() { s.db.Close() })
		ts.Setenv("DB", server.URL("doorlist", server.Addr(), "shop"))
		ts.Setenv("OWNER", server.URL("app", server.Addr(), "shop"))
		s.postgres = server
	case "pgbouncer":
		pooler, err := s.postgres.StartPgBouncer(ctx)
		testserver.Require(s.t, err)
		ts.Defer(func() { pooler.Close() })
		ts.Setenv("POOLED", s.postgres.URL("reader", pooler.Addr, "shop"))
	case "redis":
		server, err := testredis.StartRedis(ctx, testredis.Redis7, args[1:]...)
		testserver.Require(s.t, err)
		ts.Defer(func() { server.Close() })
		ts.Setenv("REDIS", server.URL())
		ts.Setenv("REDIS_STRANGER", strings.Replace(server.URL(), "//", "//stranger:hunter2@", 1))
	default:
		ts.Fatalf("no such server: %s", args[0])
	}
}

func runSQL(ts *testscript.TestScript, s *session, args []string) {
	db, file, statement := s.db, "shop.db", args[len(args)-1]
	if args[0] == "-in" {
		db, file = nil, args[1]
	}
	if statement == "-stdout" {
		statement = ts.ReadFile("stdout")
	}
	if db == nil {
		var err error
		db, err = sql.Open("sqlite", ts.MkAbs(file)+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)")
		ts.Check(err)
		defer db.Close()
	}
	_, err := db.Exec(statement)
	ts.Check(err)
}

func (s *session) request(ts *testscript.TestScript, method, path string, headers []string) (string, error) {
	url := "http://" + ts.Getenv("DOORLIST_HTTP") + path
	if s.tls != nil {
		url = strings.Replace(url, "http", "https", 1)
	}
	request, err := http.NewRequest(method, url, nil)
	ts.Check(err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := (&http.Transport{TLSClientConfig: s.tls, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s %s", response.StatusCode, response.Header.Get("Doorlist-Tier"), body), err
}

func callHTTP(ts *testscript.TestScript, s *session, args []string) {
	answer, err := s.request(ts, args[0], args[1], args[2:])
	ts.Check(err)
	fmt.Fprintln(ts.Stdout(), answer)
}

func await(ts *testscript.TestScript, s *session, args []string) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		answer, err := s.request(ts, http.MethodGet, args[0], nil)
		if strings.Contains(answer, args[1]) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("the last answer was %q, %v", answer, err)
		}
	}
}

func callRESP(ts *testscript.TestScript, s *session, args []string) {
	client := redis.NewClient(&redis.Options{Addr: ts.Getenv("DOORLIST_RESP"), Password: ts.Getenv("AUTH"), TLSConfig: s.tls, ReadTimeout: time.Minute})
	defer client.Close()
	words := make([]any, len(args))
	for i, arg := range args {
		words[i] = arg
	}
	reply, err := client.Do(s.t.Context(), words...).Result()
	fmt.Fprintln(ts.Stdout(), reply, err)
}

func silent(ts *testscript.TestScript, _ *session, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv(args[0], listener.Addr().String())
}

func expand(ts *testscript.TestScript, _ *session, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// certificate borrows the one that httptest has for 127.0.0.1.
func certificate(ts *testscript.TestScript, s *session, _ []string) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs("key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs("cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	s.tls = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	s.tls.RootCAs.AddCert(server.Certificate())
}
