// Package sqlite guards the tables of a SQLite database, whichever program
// writes to them.
//
// Its feed is a change table that triggers fill. "doorlist setup" installs them,
// and so does [DB.PlanSetup] followed by [DB.Apply]. [DB.Check] says what a
// table lacks.
//
// A key is up to 8 columns of integers, text or blobs. Keys are equal when each
// column's affinity and collation say so.
//
// The rest of the process must reach the file through [DB.SQL] or
// modernc.org/sqlite. A second copy of SQLite, as in another driver, does not see
// the locks of the first, and can corrupt the database.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/doorlist-go/doorlist"
)

// A DB is a SQLite database, with one feed for all its tables.
type DB struct {
	place string  // the host and the file
	loads *sql.DB // for Load
	own   *sql.DB // for everything else
	// definition is selectDefinition, which every read runs first. It closes with loads.
	definition *sql.Stmt
	feed       *feed
	database   *doorlist.Database
	removals   unappliedRemovals
}

// An Option configures [Open].
type Option func(*options)

type options struct{ limits doorlist.Limits }

// WithLimits bounds what the guards ask of the database.
func WithLimits(limits doorlist.Limits) Option { return func(o *options) { o.limits = limits } }

// Open opens the existing database file that a URL of the form "sqlite:PATH"
// names. PATH is taken as it stands: it has no escapes and no parameters.
func Open(ctx context.Context, url string, opts ...Option) (*DB, error) {
	var o options
	for _, apply := range opts {
		apply(&o)
	}
	if err := o.limits.Validate(); err != nil {
		return nil, fmt.Errorf("opening a SQLite database: %w", err)
	}
	path, ok := strings.CutPrefix(url, "sqlite:")
	if path = strings.TrimPrefix(path, "//"); !ok || path == "" {
		return nil, errors.New("opening a SQLite database: write its URL as sqlite:PATH, such as sqlite:shop.db")
	}
	db, err := open(ctx, path, o.limits)
	if err != nil {
		return nil, fmt.Errorf("opening the SQLite database %s: %w: give the path of an existing database file, "+
			"in a directory that this user may write to", path, err)
	}
	return db, nil
}

func open(ctx context.Context, path string, limits doorlist.Limits) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	file, err := newFile(path)
	if err != nil {
		return nil, err
	}
	db := &DB{place: host + ":" + path, loads: file.pool(limits.Loads()), own: file.pool(doorlist.MaxFeedConns)}
	db.feed = newFeed(file, db.own)
	db.database = doorlist.NewDatabaseWithLimits(db.feed, limits)
	if _, err := schemaVersion(ctx, db.own); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if db.definition, err = db.loads.PrepareContext(ctx, selectDefinition); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// SQL returns the pool of loads, for a guard's Load. It has [doorlist.Limits.Loads] connections.
func (db *DB) SQL() *sql.DB { return db.loads }

// Close closes the database. Close its guards first.
func (db *DB) Close() error {
	db.feed.close()
	return errors.Join(db.loads.Close(), db.own.Close())
}
