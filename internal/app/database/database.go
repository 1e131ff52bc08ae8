// Package database opens whichever kind of database a URL names.
package database

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/fleet"
	"github.com/doorlist-go/doorlist/internal/app/tables"
	"github.com/doorlist-go/doorlist/mysql"
	"github.com/doorlist-go/doorlist/postgres"
	"github.com/doorlist-go/doorlist/setup"
	"github.com/doorlist-go/doorlist/sqlite"
)

// A FeedKind is how changes are learnt of. The empty FeedKind is the database's default.
type FeedKind string

// The feeds.
const (
	Log      FeedKind = "log"
	Triggers FeedKind = "triggers"
)

// Conn is the methods that packages mysql, postgres and sqlite have in common.
// An empty key stands for the table's primary key.
type Conn interface {
	SQL() *sql.DB
	Check(ctx context.Context, table, key string) ([]setup.Finding, error)
	PlanSetup(ctx context.Context, table, key string) (setup.Plan, error)
	CheckLookup(ctx context.Context, lookup doorlist.Lookup) ([]setup.Finding, error)
	PlanLookupSetup(ctx context.Context, lookup doorlist.Lookup) (setup.Plan, error)
	PlanRemoval(ctx context.Context, table, key string) (setup.Plan, error)
	Apply(ctx context.Context, plan setup.Plan) error
	JSONLoader(ctx context.Context, table, key string, columns []string) (doorlist.LoadFunc[string, json.RawMessage], error)
	Keys(ctx context.Context, table, key string, emit func(key string) error) error
	Close() error
}

// A DB is an open database of any kind.
type DB struct {
	Conn
	root  doorlist.Relational // names no table, and makes the sources of those that do
	fleet *fleet.Fleet        // or nil
}

// Source returns that of a lookup, by keys as text.
func (db *DB) Source(lookup doorlist.Lookup) tables.Source {
	source := db.root.Sibling(doorlist.Address{Lookup: lookup})
	if db.fleet != nil {
		source = fleet.Table(db.fleet, source)
	}
	return source.(tables.Source)
}

// Table is [DB.Source] for a unique key.
func (db *DB) Table(name, key string) tables.Source {
	return db.Source(doorlist.Lookup{Table: name, Key: key})
}

// Name returns the database's kind and name, with no account or password.
func (db *DB) Name() string { return db.root.Address().Database }

// InFleet returns the same database, with tables that are followed through f.
func (db *DB) InFleet(f *fleet.Fleet) *DB { return &DB{db.Conn, db.root, f} }

// Terminate returns a statement as the database's own command-line client takes it.
func (db *DB) Terminate(statement string) string {
	statement = strings.TrimRight(statement, "; \n")
	if _, isMySQL := db.Conn.(*mysql.DB); isMySQL && strings.Contains(statement, ";") {
		return "DELIMITER //\n" + statement + " //\nDELIMITER ;"
	}
	return statement + ";"
}

// Open connects to the database at url. Its errors never hold the password.
func Open(ctx context.Context, url string, feed FeedKind) (*DB, error) {
	return OpenWithLimits(ctx, url, feed, doorlist.Limits{})
}

// OpenWithLimits is [Open] with other limits than the default.
func OpenWithLimits(ctx context.Context, url string, feed FeedKind, limits doorlist.Limits) (*DB, error) {
	if err := (Target{url, feed}).Validate(); err != nil {
		return nil, err
	}
	switch kindOf(url) {
	case "mysql":
		conn, err := mysql.Open(ctx, url, append(optionIf(feed == Triggers, mysql.WithTriggers()), mysql.WithLimits(limits))...)
		return wrap(conn, err, mysql.Table[string])
	case "postgres":
		conn, err := postgres.Open(ctx, url, append(optionIf(feed == Triggers, postgres.WithTriggers()), postgres.WithLimits(limits))...)
		return wrap(conn, err, postgres.Table[string])
	}
	conn, err := sqlite.Open(ctx, url, sqlite.WithLimits(limits))
	return wrap(conn, err, sqlite.Table[string])
}

func optionIf[O any](wanted bool, option O) []O {
	if wanted {
		return []O{option}
	}
	return nil
}

func wrap[C Conn](conn C, err error, table func(conn C, name string, key ...string) doorlist.Source[string]) (*DB, error) {
	if err != nil {
		return nil, err
	}
	return &DB{Conn: conn, root: table(conn, "").(doorlist.Relational)}, nil
}

// SplitTable splits NAME[:KEY] at its last colon. A name that holds a colon is
// therefore written with its key, or with a colon at the end.
func SplitTable(spec string) (name, key string) {
	if i := strings.LastIndexByte(spec, ':'); i >= 0 {
		return spec[:i], spec[i+1:]
	}
	return spec, ""
}
