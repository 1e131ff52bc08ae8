// Package mysql is the source for tables in MySQL and MariaDB.
//
// By default it follows the server's binary log, which costs the application's
// writes nothing and needs no change to the schema:
//
//	GRANT SELECT ON shop.* TO doorlist;
//	GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO doorlist;
//
// Where the log is out of reach, [WithTriggers] follows a change table instead.
// [DB.Check] says what a server or a table lacks.
//
// A key is up to 8 columns of an InnoDB table: whole numbers, text, bytes, UUIDs,
// dates, times or ENUMs. Text is equal when its column's collation says so.
package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// A DB is one database on a primary server, with one feed for all its tables.
// It is safe for concurrent use.
type DB struct {
	server   *server
	feed     feed
	database *doorlist.Database
	limits   doorlist.Limits
	// isPrimary is all that reading needs of the server, and canFollow all that the feed does.
	isPrimary, canFollow *sharedCheck
}

// A feed is a way to learn of changes: the binary log, or triggers.
type feed interface {
	doorlist.Feed
	follow(ctx context.Context, lookup doorlist.Lookup, sink doorlist.Sink) (doorlist.Subscription, error)
	// checkServer and checkTable add to the checks that both feeds need.
	checkServer(ctx context.Context, settings map[string]string, r *sqldb.Report) error
	checkTable(ctx context.Context, t *table, r *sqldb.Report) error
	planSetup(ctx context.Context, t *table) (setup.Plan, error)
	close()
}

// An Option changes how [Open] follows a database.
type Option func(*options)

type options struct {
	triggers, soleWriter bool
	limits               doorlist.Limits
}

// WithLimits sets the most connections and barriers that the DB may use.
func WithLimits(limits doorlist.Limits) Option { return func(o *options) { o.limits = limits } }

// WithSoleWriter states that every write is made on this server, though it is
// set up to replicate from another: it is the active side of an active/passive
// pair. A row that is written on the other side can be hidden. The URL parameter
// sole-writer=true says the same.
func WithSoleWriter() Option { return func(o *options) { o.soleWriter = true } }

// WithTriggers follows tables through triggers, which [DB.PlanSetup] writes, and
// not through the binary log. It needs no replication rights and no server
// settings, but each changed row then adds a row to a change table.
func WithTriggers() Option { return func(o *options) { o.triggers = true } }

// Open connects to the database at url:
//
//	mysql://user:password@host:3306/database?ssl-ca=ca.pem
//
// The parameters are those of MySQL's own clients: ssl-mode, ssl-ca, ssl-cert,
// ssl-key and socket. The connection strings of Go's driver, JDBC, SQLAlchemy and
// others will do too. Open succeeds on any server that it can log in to; the feed
// starts with the first guard.
func Open(ctx context.Context, url string, opts ...Option) (*DB, error) {
	var o options
	for _, apply := range opts {
		apply(&o)
	}
	if err := o.limits.Validate(); err != nil {
		return nil, err
	}
	s, err := openServer(ctx, url, o)
	if err != nil {
		return nil, err
	}
	db := &DB{server: s, feed: newBinlog(s), limits: o.limits}
	db.canFollow = newSharedCheck(&s.primary, db.checkServer)
	db.isPrimary = newSharedCheck(&s.primary, func(ctx context.Context, r *sqldb.Report) error {
		_, err := s.checkRole(ctx, r)
		return err
	})
	if o.triggers {
		db.feed = newTriggers(s)
	}
	db.database = doorlist.NewDatabaseWithLimits(classifyingFeed{db.feed}, o.limits)
	return db, nil
}

// SQL returns the pool that loads use, of [doorlist.Limits.Loads] connections,
// each verified to be on the primary that the feed follows. They use utf8mb4 and
// UTC, scan dates into [time.Time], and are as strict about writes as the server
// is by default. [DB.Close] closes the pool.
func (db *DB) SQL() *sql.DB { return db.server.loads }

// Close stops the feed and closes every connection. Close the guards first.
func (db *DB) Close() error {
	db.feed.close()
	db.server.close()
	return nil
}

// PlanSetup is [DB.PlanLookupSetup] for a unique key.
func (db *DB) PlanSetup(ctx context.Context, table, key string) (setup.Plan, error) {
	return db.PlanLookupSetup(ctx, doorlist.Lookup{Table: table, Key: key})
}

// PlanLookupSetup returns the statements that the feed needs to follow a lookup.
// The binary log needs none. The lookups of a table share its triggers, so a plan
// includes those that db has planned since [DB.Apply] last ran.
func (db *DB) PlanLookupSetup(ctx context.Context, lookup doorlist.Lookup) (setup.Plan, error) {
	t, err := db.server.describeGuardable(ctx, db.server.admin, lookup)
	if err != nil {
		return setup.Plan{}, err
	}
	return db.feed.planSetup(ctx, t)
}

// Apply runs a plan's statements. The server commits each by itself, so after a
// failure plan again: the new plan holds what is left to do.
func (db *DB) Apply(ctx context.Context, plan setup.Plan) error {
	defer db.server.unapplied.forget()
	conn, err := db.server.admin.Conn(ctx)
	if err != nil {
		return fmt.Errorf("connecting: %w", err)
	}
	defer conn.Raw(func(any) error { return driver.ErrBadConn }) //nolint:errcheck // it closes the connection, whose session the plan changes
	// While DDL waits for a long transaction, the application waits behind it.
	if err := sqldb.Run(ctx, conn, append([]string{"SET lock_wait_timeout = 3"}, plan.Statements...)); err != nil {
		return fmt.Errorf("%w%s", err, adviceOn(err))
	}
	return nil
}

// Table returns the source for a table of db's database. key names the columns
// of a unique key, by default the primary key. Both are checked when a guard starts.
func Table[K doorlist.Key](db *DB, name string, key ...string) doorlist.Source[K] {
	return source{db, doorlist.Lookup{Table: name, Key: strings.Join(key, "+")}}
}

// List is [Table] for a key that any number of rows may have.
func List[K doorlist.Key](db *DB, name string, key ...string) doorlist.Source[K] {
	return source{db, doorlist.Lookup{Table: name, Key: strings.Join(key, "+"), Many: true}}
}

type source struct {
	db     *DB
	lookup doorlist.Lookup
}

func (s source) Database() *doorlist.Database { return s.db.database }

func (s source) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	defer s.db.server.demand.Attempt()()
	if err := s.db.canFollow.run(ctx); err != nil {
		return nil, err
	}
	sub, err := s.db.feed.follow(ctx, s.lookup, sink)
	return sub, s.db.server.explainLock(ctx, s.lookup.Table, err)
}
