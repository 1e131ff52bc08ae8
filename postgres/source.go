package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// Table returns a table of db as a guard's source. The name is spelled as the
// catalog has it, without quotes, and may be schema.table. The key is up to 8
// columns that an index keeps unique, by default the primary key. Where an index
// has lower(email), that may stand for a column.
func Table[K doorlist.Key](db *DB, name string, key ...string) doorlist.Source[K] {
	return source{db, doorlist.Lookup{Table: name, Key: strings.Join(key, "+")}}
}

// List is [Table] for a key that may have any number of rows.
func List[K doorlist.Key](db *DB, name string, key ...string) doorlist.Source[K] {
	return source{db, doorlist.Lookup{Table: name, Key: strings.Join(key, "+"), Many: true}}
}

type source struct {
	db     *DB
	lookup doorlist.Lookup
}

func (src source) Database() *doorlist.Database { return src.db.database }

// Describe implements [doorlist.Describer].
func (src source) Describe(ctx context.Context) (doorlist.Table, error) {
	db := src.db
	done, err := db.turnToExamine(ctx)
	if err != nil {
		return doorlist.Table{}, err
	}
	defer done()
	t, err := db.describe(ctx, src.lookup)
	if err != nil {
		return doorlist.Table{}, err
	}
	r, err := db.review(ctx, t, db.checkReading)
	if err == nil {
		err = setup.Refusal(r.Report)
	}
	if err != nil {
		return doorlist.Table{}, err
	}
	src.history().table.Store(t)
	return t.on(db.server.Load()), nil
}

func (src source) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	db := src.db
	if err := db.feed.blocked(); err != nil { // spares the server the checks of every table, each second
		return nil, fmt.Errorf("following %q: %w", src.lookup.Table, err)
	}
	s, err := src.examine(ctx)
	if err != nil {
		return nil, err
	}
	s.sink = sink
	if err = db.feed.join(ctx, s); err == nil {
		err = src.awaitWriters(ctx, s)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("following %q: %w", src.lookup.Table, err)
	}
	src.history().table.Store(s.table)
	return s, nil
}

// A history is what outlasts the subscriptions of a source.
type history struct {
	table   atomic.Pointer[table] // as the latest successful Describe or Follow found it
	writers atomic.Pointer[earlyWriters]
}

func (src source) history() *history {
	h, _ := src.db.followed.LoadOrStore(src, new(history))
	return h.(*history)
}

// turnToExamine makes tables that start together queue here. In the pool their
// wait would hold up barriers, and be taken for a dead network.
func (db *DB) turnToExamine(ctx context.Context) (done func(), _ error) {
	select {
	case db.examining <- struct{}{}:
		return func() { <-db.examining }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// examine takes the fingerprint before it checks the table, so that DDL is
// either seen by the checks or found by a later barrier.
func (src source) examine(ctx context.Context) (*subscription, error) {
	db := src.db
	done, err := db.turnToExamine(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	for {
		first, err := db.describe(ctx, src.lookup)
		if err != nil {
			return nil, err
		}
		s := &subscription{db: db, server: db.server.Load(), oids: first.oids(), key: first.key.name}
		err = db.control.ask(ctx, func(ctx context.Context) (err error) {
			if s.fingerprints, err = db.fingerprints(ctx, s); err == nil {
				s.dependencies, err = db.dependencies(ctx, s.oids[0])
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("reading the definition of %q: %w", src.lookup.Table, err)
		}
		if s.table, err = db.describe(ctx, src.lookup); err != nil {
			return nil, err
		}
		r, err := db.review(ctx, s.table, db.followChecks()...)
		if err != nil {
			return nil, err
		}
		if slices.Equal(s.oids, s.table.oids()) && s.key == s.table.key.name {
			return s, r.obstacle()
		}
	}
}

// A subscription is a table as it stood on one server when it was followed.
type subscription struct {
	db           *DB
	server       *server
	table        *table
	oids         []uint32 // of table.tree
	fingerprints []string // one for each
	key          string   // the name of table.key
	dependencies []dependency
	run          string // names the unbroken stretch of the feed that it joined

	mu   sync.Mutex
	sink doorlist.Sink // nil once lost or closed
	ids  []doorlist.ID
}

func (s *subscription) Table() doorlist.Table { return s.table.on(s.server) }

// on describes the table, as a server has it, to a guard.
func (t *table) on(s *server) doorlist.Table {
	key := sqldb.KeyTypes{{Kind: t.keys.kind, Binary: t.keys.sql == byteaType, Identify: t.keys.identify, Exact: t.keys.exact,
		Fingerprint: t.keys.sql + " " + t.keys.opaque}}
	return key.Describe(doorlist.Table{
		Name: t.name,
		// A clone has its original's system identifier, but not its start time.
		Scope:        fmt.Sprintf("postgres:%s %s/%s/%s/%s", s.system, s.pulse, quote(s.database), t.root().name, quote(t.key.name)),
		Rows:         t.rows(),
		PausableScan: true,
	}, doorlist.Lookup{})
}

// deliver reports one row's change, by the server's text of its key before and
// after. A key is nil if there was no row, or it was NULL.
func (s *subscription) deliver(before, after *string) {
	var err error
	s.mu.Lock()
	if s.sink != nil && before != nil && (after == nil || *before != *after) {
		err = s.report(*before, s.sink.Deleted)
	}
	if s.sink != nil && after != nil && err == nil {
		err = s.report(*after, s.sink.Written)
	}
	s.mu.Unlock()
	if err != nil {
		s.lose(fmt.Errorf("reading the key of a changed row: %w", err))
	}
}

func (s *subscription) report(text string, to func(...doorlist.ID)) (err error) {
	if s.ids, err = s.table.keys.appendID(s.ids[:0], text); err == nil && len(s.ids) > 0 {
		to(s.ids...)
	}
	return err
}

// lose returns only once the sink has been told, by this call or another. Until
// then s stays among the subscriptions, so that no barrier passes without it.
func (s *subscription) lose(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sink != nil && reason != nil {
		s.sink.Lost(reason)
	}
	s.sink = nil
	s.db.subs.Remove(s)
}

func (s *subscription) Close() { s.lose(nil) }

func loseAll(subs []*subscription, reason error) {
	for _, s := range subs {
		s.lose(reason)
	}
}
