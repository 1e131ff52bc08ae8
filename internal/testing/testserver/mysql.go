package testserver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// A MySQLFlavor names a server that speaks MySQL's protocol.
type MySQLFlavor string

// The flavors. Any other value names an environment for [FindCached].
const (
	MariaDB MySQLFlavor = "mariadb"
	MySQL8  MySQLFlavor = "mysql-8"
	MySQL9  MySQLFlavor = "mysql-9"
)

// The database that a [MySQL] starts with, and the account in its URLs, which
// has only the rights that the binlog feed is documented to need.
const (
	MySQLDatabase = "app"
	MySQLUser     = "doorlist"
	MySQLPassword = "open-sesame"
)

// MySQL is a MariaDB or MySQL server with a row-format binary log. Its commits
// survive [Process.Kill], but are not synced to the disk.
type MySQL struct {
	*Process
	Flavor MySQLFlavor
	Port   int
	// Admin is root's pool on [MySQLDatabase]. It takes several statements at once.
	Admin *sql.DB
}

// StartMySQL starts a new server. args are options, such as "--gtid-mode=OFF",
// that override the defaults.
func StartMySQL(ctx context.Context, flavor MySQLFlavor, args ...string) (*MySQL, error) {
	program, err := Find("mariadbd")
	if flavor != MariaDB {
		program, err = FindCached(string(flavor), "mysqld")
	}
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := NewDir(string(flavor))
	if err != nil {
		return nil, err
	}
	s := &MySQL{Process: &Process{Dir: dir, Program: program}, Flavor: flavor, Port: port}
	if err := s.start(ctx, args); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Addr returns the server's address.
func (s *MySQL) Addr() string { return Addr(s.Port) }

// URL returns the URL that doorlist reaches the server by.
func (s *MySQL) URL() string { return s.URLAt(s.Addr()) }

// URLAt is [MySQL.URL] through another address, such as a [Proxy]'s.
func (s *MySQL) URLAt(addr string) string {
	u := url.URL{Scheme: "mysql", User: url.UserPassword(MySQLUser, MySQLPassword), Host: addr, Path: MySQLDatabase}
	return u.String()
}

// AdminURL is [MySQL.URL] for root, who can install triggers.
func (s *MySQL) AdminURL() string { return "mysql://root@" + s.Addr() + "/" + MySQLDatabase }

// DSN returns root's data source name for the driver "mysql".
func (s *MySQL) DSN() string { return "root@tcp(" + s.Addr() + ")/" + MySQLDatabase }

// Close kills the server and deletes its files.
func (s *MySQL) Close() error {
	if s.Admin != nil {
		s.Admin.Close()
	}
	return s.Process.Close()
}

func (s *MySQL) start(ctx context.Context, extra []string) error {
	storage := []string{
		"--no-defaults", "--datadir=" + s.Dir.Join("data"), "--tmpdir=" + s.Dir.Path,
		"--innodb-flush-log-at-trx-commit=2", "--innodb-use-native-aio=OFF", "--innodb-doublewrite=OFF",
	}
	if os.Geteuid() == 0 {
		storage = append(storage, "--user=root")
	}
	own, err := s.initialize(ctx, storage)
	if err != nil {
		return err
	}
	s.Args = slices.Concat(storage, own, []string{
		"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(s.Port), "--socket=" + s.Dir.Join("socket"),
		"--server-id=" + strconv.Itoa(s.Port), "--log-bin=binlog", "--sync-binlog=0",
		"--max-connections=500", "--max-connect-errors=4294967295", "--local-infile=ON",
	}, extra)

	const parameters = "?multiStatements=true&interpolateParams=true"
	root := "root@tcp(" + s.Addr() + ")/" + parameters
	s.Ready = func(ctx context.Context) error { return execOnce(ctx, root, "DO 1") }
	if err := s.Start(ctx); err != nil {
		return err
	}
	err = execOnce(ctx, root, fmt.Sprintf(`
		CREATE DATABASE %[1]s;
		CREATE USER %[2]s IDENTIFIED BY '%[3]s';
		GRANT SELECT ON %[1]s.* TO %[2]s;
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[2]s`, MySQLDatabase, MySQLUser, MySQLPassword))
	if err != nil {
		return err
	}
	if s.Admin, err = sql.Open("mysql", s.DSN()+parameters); err != nil {
		return err
	}
	s.Admin.SetMaxIdleConns(32)
	return nil
}

// initialize makes the data directory and returns the flavor's own options.
func (s *MySQL) initialize(ctx context.Context, storage []string) ([]string, error) {
	if s.Flavor == MariaDB {
		install, err := Find("mariadb-install-db")
		if err != nil {
			return nil, err
		}
		own := []string{"--innodb-log-file-size=32M", "--binlog-format=ROW", "--character-set-server=utf8mb4"}
		return own, s.Dir.Run(ctx, install, slices.Concat(storage, own[:1],
			[]string{"--auth-root-authentication-method=normal", "--skip-test-db"})...)
	}
	own := []string{
		"--loose-innodb-redo-log-capacity=32M", "--performance-schema=OFF", "--loose-mysqlx=OFF",
		"--gtid-mode=ON", "--enforce-gtid-consistency=ON",
		"--plugin-dir=" + filepath.Join(s.Program, "../../lib/plugin"),
	}
	return own, s.Dir.Run(ctx, s.Program, slices.Concat(storage, own[:2], []string{"--initialize-insecure"})...)
}

func execOnce(ctx context.Context, dsn, statements string) error {
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statements)
	return err
}
