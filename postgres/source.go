package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/doorlist-go/doorlist"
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
	defer db.demand.Attempt()()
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
	// The fingerprint needs the relations and the columns, which are likely to be as they were.
	guess := src.history().table.Load()
	if guess == nil {
		if guess, err = db.describe(ctx, src.lookup); err != nil {
			return nil, err
		}
	}
	for {
		s := &subscription{db: db, server: db.server.Load(), oids: guess.oids(), deciding: jsonList(guess.deciding())}
		err = db.control.ask(ctx, func(ctx context.Context) (err error) {
			if s.fingerprints, err = db.fingerprints(ctx, s); err == nil {
				s.dependencies, err = db.dependencies(ctx, s.oids)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("reading the definition of %q: %w", src.lookup.Table, err)
		}
		if s.table, err = db.describe(ctx, src.lookup); err != nil {
			return nil, err
		}
		if guess = s.table; slices.Equal(s.oids, guess.oids()) && s.deciding == jsonList(guess.deciding()) {
			r, err := db.review(ctx, s.table, db.followChecks()...)
			if err != nil {
				return nil, err
			}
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
	deciding     string   // [table.deciding], as JSON
	dependencies []dependency
	run          string // names the unbroken stretch of the feed that it joined

	mu   sync.Mutex
	sink doorlist.Sink // nil once lost or closed
	ids  []doorlist.ID
}

func (s *subscription) Table() doorlist.Table { return s.table.on(s.server) }

// deliver reports one row's change, by the server's text of its key before and
// after. A key is nil if there was no row, or a part was NULL.
func (s *subscription) deliver(before, after []string) {
	var err error
	s.mu.Lock()
	if s.sink != nil && before != nil && !slices.Equal(before, after) {
		err = s.report(before, s.sink.Deleted)
	}
	if s.sink != nil && after != nil && err == nil {
		err = s.report(after, s.sink.Written)
	}
	s.mu.Unlock()
	if err != nil {
		s.lose(fmt.Errorf("reading the key of a changed row: %w", err))
	}
}

func (s *subscription) report(key []string, to func(...doorlist.ID)) (err error) {
	if s.ids, err = s.table.appendID(s.ids[:0], key); err == nil && len(s.ids) > 0 {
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
