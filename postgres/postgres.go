// Package postgres lets a guard follow tables of PostgreSQL 14 or later.
//
// By default changes arrive through logical replication, from a temporary slot
// that vanishes with its connection. [WithTriggers] reads a change table
// instead. Either feed needs a one-time change to the schema: see [DB.PlanSetup].
// [DB.Check] says what a server, a role or a table lacks.
//
//	GRANT SELECT ON products TO doorlist;
//	ALTER ROLE doorlist REPLICATION;
//
// A key is up to 8 columns: integers, numeric with no fraction, text, varchar, char(n),
// citext, bytea, uuid, boolean, date, timestamps or enums. Keys are equal when the
// server's "=" says so.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// A DB is one database, with one feed for all its tables. It is safe for
// concurrent use.
type DB struct {
	options        options
	config         *pgx.ConnConfig
	pooled         bool          // the URL leads to a pooler
	control        *pool         // the feed's queries, checks and scans
	examining      chan struct{} // see [DB.turnToExamine]
	loads          *pool
	server         atomic.Pointer[server] // replaced only when the URL leads to another
	cases          sync.Map               // of a collation to its *caseMap
	feed           feed
	database       *doorlist.Database
	subs           sqldb.Subscriptions[*subscription]
	demand         sqldb.Demand
	lastBlocker    atomic.Uint32 // the latest transaction to outlast [blockPatience]
	followed       sync.Map      // of source to *history
	leastRetention int64         // which tests lower

	lifetime context.Context
	stop     context.CancelFunc
	mu       sync.Mutex // orders spawn and Close
	running  sync.WaitGroup
}

// A feed is one of the two ways to learn of changes.
type feed interface {
	doorlist.Feed
	doorlist.FailureClassifier

	// checkAccess checks the server's settings and the role's rights.
	checkAccess(ctx context.Context, t *table, r *review) error
	// checkSetup checks what setup installs for t, and plans what is missing.
	checkSetup(ctx context.Context, t *table, r *review) error
	planRemoval(ctx context.Context, t *table) (setup.Plan, error)

	// fingerprint returns the feed's share of [DB.fingerprintSQL].
	fingerprint() string
	// setUpRelations returns a query for the relations that setup has covered.
	setUpRelations() string
	// cost says what the feed asks of the server.
	cost() string
	// blocked returns, with no query, why no table can join yet, or nil.
	blocked() error
	// join starts to deliver changes to s, sets its run, and adds it to the DB's subscriptions.
	join(ctx context.Context, s *subscription) error
}

// An Option configures [Open].
type Option func(*options)

type options struct {
	triggers   bool
	soleWriter bool
	limits     doorlist.Limits
}

// WithTriggers reads changes from a table that triggers fill, for roles with no
// replication rights and servers whose wal_level is not logical.
func WithTriggers() Option { return func(o *options) { o.triggers = true } }

// WithLimits replaces the default bounds on connections and barriers.
func WithLimits(limits doorlist.Limits) Option { return func(o *options) { o.limits = limits } }

// WithSoleWriter states that every write to the guarded tables is made on this
// server, as on the active side of a pair, so that a subscription to another
// server is no reason to refuse them. If that is untrue, a row written elsewhere
// is "not found" until it arrives. The URL parameter sole-writer=true says the same.
func WithSoleWriter() Option { return func(o *options) { o.soleWriter = true } }

// Open connects to the database at a URL such as
// postgres://user:password@host:5432/shop?sslmode=verify-full&sslrootcert=ca.pem.
// It also reads "host=... dbname=..." and the URLs of JDBC, SQLAlchemy and Prisma.
// The URL must lead to the primary, and through a pooler only for a member of a
// fleet. Open checks no settings, so that [DB.Check] can report on them.
func Open(ctx context.Context, url string, opts ...Option) (*DB, error) {
	db, err := open(ctx, url, false, opts)
	if metPooler(err) {
		return open(ctx, url, true, opts)
	}
	return db, err
}

func open(ctx context.Context, url string, pooled bool, opts []Option) (*DB, error) {
	db := &DB{leastRetention: leastRetention, pooled: pooled}
	for _, apply := range opts {
		apply(&db.options)
	}
	err := db.options.limits.Validate()
	if err != nil {
		return nil, err
	}
	if db.config, err = parseConfig(url, &db.options); err != nil {
		return nil, err
	}
	db.lifetime, db.stop = context.WithCancel(context.WithoutCancel(ctx))
	controlConns := doorlist.MaxFeedConns
	if db.options.triggers {
		db.feed = newTriggerFeed(db)
	} else {
		db.feed = newLogFeed(db)
		controlConns-- // for the stream
	}
	db.control = db.newPool(controlConfig(db.config), controlConns, db.admitControl)
	db.examining = make(chan struct{}, max(1, controlConns-1))
	db.control.recovered = db.severLoads
	db.loads = db.newPool(db.config, db.options.limits.Loads(), db.admitLoad)
	db.database = doorlist.NewDatabaseWithLimits(db.feed, db.options.limits)

	ctx, cancel := context.WithTimeout(ctx, max(openTimeout, db.config.ConnectTimeout))
	defer cancel()
	if err := db.control.PingContext(ctx); err != nil {
		err = fmt.Errorf("connecting to %s: %w\n  fix: %s", address(db.config), err, connectAdvice(err))
		return nil, errors.Join(err, db.Close())
	}
	db.running.Go(db.watchAddress)
	return db, nil
}

// SQL returns a pool for a guard's Load. Each of its connections is verified to
// be on the primary that the feed follows, and has row_security off, so that a
// policy causes an error instead of hiding a row. Writes through it are checked
// and made durable as the server's settings say. [DB.Close] closes it.
func (db *DB) SQL() *sql.DB { return db.loads.DB }

// Close stops the feed, which frees its slot, and closes the connections.
// Close the guards first.
func (db *DB) Close() error {
	db.mu.Lock()
	db.stop()
	db.mu.Unlock()
	db.running.Wait()
	return errors.Join(db.loads.Close(), db.control.Close())
}

// spawn runs work in a goroutine that Close waits for.
func (db *DB) spawn(work func()) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.lifetime.Err() != nil {
		return errors.New("the database is closed")
	}
	db.running.Go(work)
	return nil
}
