package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

const (
	// patience is how long a server may leave a trivial request unanswered before
	// its connection counts as dead.
	patience = 1500 * time.Millisecond
	// connectTimeout bounds a new connection's several round trips.
	connectTimeout = 2 * time.Second
	// openTimeout bounds the first connection, which may have to wake the server.
	openTimeout = 15 * time.Second
)

// A server is the connections to a database, and what never changes about it.
type server struct {
	config  *sqldriver.Config
	schema  string
	mariadb bool
	// modern is set from MySQL 8.2 on, which renames the SHOW statements of replication.
	modern   bool
	foldCase bool // of the names of tables and databases

	primary         primary
	collations      collations
	catalog         catalog
	replicationSeen atomic.Pointer[time.Time]

	loads *sql.DB // for the reads of guards, and [DB.SQL]
	// These, the stream or its probe, and two scans make doorlist.MaxFeedConns.
	control *sql.DB // barriers and the feed's other short queries, several statements at a time
	follows *sql.DB // a followed table's description, and the keys that a scan cannot weigh
	admin   *sql.DB // checks and set-up: the one pool that will talk to a replica
}

func openServer(ctx context.Context, url string) (*server, error) {
	a, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s := &server{config: a.config}
	s.config.DialFunc, s.config.Logger = s.primary.dial, &sqldriver.NopLogger{}
	s.config.InterpolateParams = true // one round trip for a query, not two

	err = s.introduce(ctx)
	if a.tlsOptional && errors.Is(err, sqldriver.ErrNoTLS) {
		s.config.TLS = nil
		err = s.introduce(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w%s", a.redacted, err, adviceOnLogin(err))
	}

	pool := func(size int, verify bool, adjust func(*sqldriver.Config)) *sql.DB {
		config := s.config.Clone()
		if adjust != nil {
			adjust(config)
		}
		db := sql.OpenDB(connector{s, config, verify})
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(size)
		db.SetConnMaxIdleTime(time.Minute)
		return db
	}
	s.loads = pool(doorlist.MaxLoads, true, func(c *sqldriver.Config) { c.ParseTime = true })
	s.control = pool(3, true, func(c *sqldriver.Config) {
		// A wait for DDL then ends in an error, and silence means a dead network.
		c.MultiStatements, c.Params = true, map[string]string{"lock_wait_timeout": "1"}
	})
	s.follows = pool(1, true, nil)
	s.admin = pool(1, false, nil)
	return s, nil
}

// introduce learns what kind of server this is.
func (s *server) introduce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	plain, err := sqldriver.NewConnector(s.config)
	if err != nil {
		return err
	}
	db := sql.OpenDB(plain)
	defer db.Close()
	return db.QueryRowContext(ctx, `SELECT DATABASE(), @@version LIKE '%MariaDB%', @@lower_case_table_names <> 0, 0 /*!80200 + 1 */`).
		Scan(&s.schema, &s.mariadb, &s.foldCase, &s.modern)
}

func (s *server) close() {
	for _, pool := range []*sql.DB{s.loads, s.control, s.follows, s.admin} {
		pool.Close() // it fails only to say goodbye on a connection that is dead already
	}
	s.primary.disconnect()
}

// promptly runs trivial queries. If they go unanswered the network has dropped
// our connections without a word, and it closes them all.
func (s *server) promptly(ctx context.Context, queries func(context.Context) error) error {
	began := time.Now()
	bounded, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err := queries(bounded)
	if err != nil && bounded.Err() != nil && time.Since(began) >= patience {
		s.primary.disconnect()
		return fmt.Errorf("the server did not answer within %v: %w", patience, err)
	}
	return err
}

func quote(name string) string { return sqldb.Quote("`", name) }
