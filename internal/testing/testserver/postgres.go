package testserver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// PostgresPassword is the password of every role of a [Postgres].
const PostgresPassword = "s3cret-of-the-tests"

// Postgres is a PostgreSQL server that is ready for logical replication. Beside
// the superuser "postgres" it has three roles, which may all log in:
//
//   - "app" owns the databases made by CreateDatabase;
//   - "doorlist" may read app's tables, and has REPLICATION;
//   - "reader" may only read them.
type Postgres struct {
	*Process
	Port int
	// Admin is a pool of the superuser's connections to the database "postgres".
	Admin *sql.DB
}

// StartPostgres starts a server. Each setting is a line of postgresql.conf, so
// ALTER SYSTEM overrides it. The programs are those in the directory named by
// DOORLIST_TEST_POSTGRES_BIN, or else the system's.
func StartPostgres(ctx context.Context, settings ...string) (*Postgres, error) {
	initdb, err := Find("initdb")
	if bin := os.Getenv("DOORLIST_TEST_POSTGRES_BIN"); bin != "" {
		initdb, err = findIn("initdb", bin)
	}
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb) // the other programs lie beside the real one
	}
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := NewUnprivilegedDir("postgres")
	if err != nil {
		return nil, err
	}
	s := &Postgres{Port: port, Process: &Process{
		Dir:     dir,
		Program: filepath.Join(filepath.Dir(initdb), "postgres"),
		Args:    []string{"-D", "data"},
	}}
	if s.Admin, err = sql.Open("pgx", s.URL("postgres", s.Addr(), "postgres")); err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	s.Admin.SetMaxIdleConns(0) // so that none is left over from before a restart
	s.Ready = s.Admin.PingContext
	if err := s.initialize(ctx, initdb, settings); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Postgres) initialize(ctx context.Context, initdb string, settings []string) error {
	if err := s.Dir.WriteFile("password", []byte(PostgresPassword)); err != nil {
		return err
	}
	err := s.Dir.Run(ctx, initdb, "-D", "data", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--locale=C.UTF-8", "--wal-segsize=1", "--no-sync")
	if err != nil {
		return err
	}
	configuration := fmt.Sprintf(`listen_addresses = '127.0.0.1'
port = %d
unix_socket_directories = ''
dynamic_shared_memory_type = mmap # inside the data directory, which a kill cannot leak
wal_level = logical
max_prepared_transactions = 4
fsync = off # a killed server loses no write that the kernel has
%s
`, s.Port, strings.Join(settings, "\n"))
	if err := s.Dir.WriteFile("data/postgresql.conf", []byte(configuration)); err != nil {
		return err
	}
	if err := s.Start(ctx); err != nil {
		return err
	}
	_, err = s.Admin.ExecContext(ctx, fmt.Sprintf(`
		CREATE ROLE app LOGIN PASSWORD '%s';
		CREATE ROLE doorlist LOGIN REPLICATION PASSWORD '%[1]s';
		CREATE ROLE reader LOGIN PASSWORD '%[1]s'`, PostgresPassword))
	return err
}

// Addr returns the server's address.
func (s *Postgres) Addr() string { return Addr(s.Port) }

// URL returns a role's URL for a database, at the server's address or a proxy's.
func (s *Postgres) URL(role, addr, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", role, PostgresPassword, addr, database)
}

// CreateDatabase makes a database and returns a pool of the connections of its
// owner, "app", for the caller to close. The options are those of CREATE DATABASE.
func (s *Postgres) CreateDatabase(ctx context.Context, name string, options ...string) (*sql.DB, error) {
	create := fmt.Sprintf(`CREATE DATABASE "%s" OWNER app %s`, strings.ReplaceAll(name, `"`, `""`), strings.Join(options, " "))
	if _, err := s.Admin.ExecContext(ctx, create); err != nil {
		return nil, err
	}
	app, err := sql.Open("pgx", s.URL("app", s.Addr(), name))
	if err != nil {
		return nil, err
	}
	_, err = app.ExecContext(ctx, `
		ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO doorlist, reader;
		ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO doorlist, reader`)
	if err != nil {
		return nil, errors.Join(err, app.Close())
	}
	return app, nil
}

// Close kills the server and deletes its files.
func (s *Postgres) Close() error { return errors.Join(s.Admin.Close(), s.Process.Close()) }
