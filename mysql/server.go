package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/wait"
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
	// maxIdle is how long a load's connection is kept unused.
	maxIdle = 10 * time.Second
	// redialAfter is the life of the connections that show where the address leads.
	redialAfter = 3 * time.Second
)

// A server is the connections to a database, and what never changes about it.
type server struct {
	demand sqldb.Demand

	config  *sqldriver.Config
	schema  string
	mariadb bool
	// modern is set from MySQL 8.2 on, which renames the SHOW statements of replication.
	modern   bool
	foldCase bool // of the names of tables and databases
	// soleWriter is the operator's word that this server's source sends it no writes.
	soleWriter bool

	primary         primary
	collations      collations
	catalog         catalog
	unapplied       unappliedPlans
	replicationSeen atomic.Pointer[time.Time]

	loads *sql.DB // the application's queries and the source's own loads
	// These two and the log's stream make doorlist.MaxFeedConns. Whoever holds a
	// connection of one must not wait for another.
	control *sql.DB     // barriers and the feed's other short queries, several statements at a time
	follows *sql.DB     // descriptions and scans
	admin   anyRolePool // the same, for checks and set-up

	stopWatching func()
}

func openServer(ctx context.Context, url string, o options) (*server, error) {
	a, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s := &server{config: a.config, soleWriter: o.soleWriter || a.soleWriter}
	s.config.DialFunc, s.config.Logger = s.primary.dial, &sqldriver.NopLogger{}
	s.config.InterpolateParams = true // one round trip for a query, not two

	if err := s.negotiate(ctx, a.tlsOptional); err != nil {
		return nil, fmt.Errorf("connecting to %s: %w%s%s", a.redacted, err, adviceOnLogin(err), s.plainLoginAdvice(err))
	}

	const followConns = 2
	const controlConns = doorlist.MaxFeedConns - followConns - 1 // for the log's stream, or the triggers' lease
	multiple := s.config.Clone()
	multiple.MultiStatements = true
	if !o.triggers {
		multiple.ReadTimeout, multiple.WriteTimeout = connectTimeout, connectTimeout
	}
	s.control = newPool(connector{server: s, config: multiple}, controlConns)
	s.follows = newPool(connector{server: s, config: s.config}, followConns)
	s.follows.SetConnMaxLifetime(redialAfter)
	s.admin = anyRolePool{s.follows}
	timed := s.config.Clone()
	timed.ParseTime = true
	s.loads = newPool(connector{server: s, config: timed, loads: true}, o.limits.Loads())
	s.stopWatching = every(time.Second, s.watchAddress)
	return s, nil
}

func newPool(c connector, size int) *sql.DB {
	db := sql.OpenDB(c)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(maxIdle)
	return db
}

// every calls do after each pause, until stop, which waits for it.
func every(pause time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for wait.Sleep(ctx, pause) == nil {
			do(ctx)
		}
	})
	return func() { cancel(); running.Wait() }
}

// watchAddress notices an address that has moved while the old primary stays
// writable. Only a new connection shows that, and verifying it closes the others.
func (s *server) watchAddress(ctx context.Context) {
	if s.primary.term() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if conn, err := s.follows.Conn(ctx); err == nil { // a failure says nothing of where the address leads
		conn.Close()
	}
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
	s.stopWatching()
	for _, pool := range []*sql.DB{s.loads, s.control, s.follows} {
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
