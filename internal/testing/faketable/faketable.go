// Package faketable is an in-memory table for tests that stage races. Its feed
// is as lazy as the contract allows: a change arrives only at a barrier.
package faketable

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/doorlist-go/doorlist"
)

// A Table maps keys to strings. Keys are given as text, whatever its kind.
type Table struct {
	// These stop those calls on request. A load stops after it has read its rows.
	Describes, Follows, Barriers, Scans, Loads Gate

	// Many makes its feeds say that they are lists. Each key still has one value.
	Many bool

	description doorlist.Table

	mu      sync.Mutex
	rows    map[doorlist.ID]row
	feeds   []*Feed
	hidden  []chan struct{} // commits that are logged but not visible
	batches [][]string
}

type row struct{ key, value string }

// Integers returns a table with a signed key column that holds 1 to n.
// The row of key k is "row k".
func Integers(n int) *Table {
	t := New(doorlist.Table{Kind: doorlist.Signed, Rows: int64(n)})
	for k := 1; k <= n; k++ {
		t.Put(strconv.Itoa(k), "row "+strconv.Itoa(k))
	}
	return t
}

// Words returns an empty table whose keys ignore case. To the database "é"
// equals "e", but the guard is not told so: it cannot judge keys with an "é". And
// the guard's identity ignores "~", which the database does not.
func Words() *Table {
	return New(doorlist.Table{Kind: doorlist.Text, Identify: func(dst []byte, key string) ([]byte, error) {
		if strings.Contains(key, "é") {
			return nil, doorlist.ErrUnjudged
		}
		for _, c := range []byte(key) {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			if c != '~' {
				dst = append(dst, c)
			}
		}
		return dst, nil
	}, Exact: func(key string) bool { return !strings.ContainsAny(key, "~é") }})
}

// New returns an empty table.
func New(description doorlist.Table) *Table {
	description.Name, description.Scope = "things", "fake/things"
	return &Table{description: description, rows: map[doorlist.ID]row{}}
}

// ID returns the identity of key.
func (t *Table) ID(key string) doorlist.ID {
	id := t.index(key)
	if t.description.Identify != nil {
		id.Text = strings.ReplaceAll(id.Text, "~", "")
	}
	return id
}

// index returns the same for two keys exactly if the database finds them equal.
func (t *Table) index(key string) doorlist.ID {
	switch {
	case t.description.Kind == doorlist.Unsigned:
		n, _ := strconv.ParseUint(key, 10, 64)
		return doorlist.ID{Int: int64(n)}
	case t.description.Kind == doorlist.Signed:
		n, _ := strconv.ParseInt(key, 10, 64)
		return doorlist.ID{Int: n}
	case t.description.Identify != nil:
		key = strings.ReplaceAll(strings.ToLower(key), "é", "e")
	}
	return doorlist.ID{Text: key}
}

// Put commits an insert or an update.
func (t *Table) Put(key, value string) { t.BeginPut(key, value)() }

// BeginPut logs a write, and returns the function that makes it visible.
func (t *Table) BeginPut(key, value string) (commit func()) {
	visible := make(chan struct{})
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hidden = append(t.hidden, visible)
	t.log(func(s doorlist.Sink) { s.Written(t.ID(key)) })
	return func() {
		t.PutUnlogged(key, value)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.hidden = slices.DeleteFunc(t.hidden, func(c chan struct{}) bool { return c == visible })
		close(visible)
	}
}

// PutUnlogged commits a write that never reaches the feed.
func (t *Table) PutUnlogged(key, value string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows[t.index(key)] = row{key, value}
}

// DeleteUnlogged commits a delete that never reaches the feed.
func (t *Table) DeleteUnlogged(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.rows, t.index(key))
}

// Delete commits a delete.
func (t *Table) Delete(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.rows, t.index(key))
	t.log(func(s doorlist.Sink) { s.Deleted(t.ID(key)) })
}

func (t *Table) log(event func(doorlist.Sink)) {
	for _, f := range t.feeds {
		for s := range f.subscriptions {
			s.backlog = append(s.backlog, event)
		}
	}
}

// Load reads rows, and returns them under their stored keys.
func (t *Table) Load(ctx context.Context, keys []string) (map[string]string, error) {
	found := map[string]string{}
	t.mu.Lock()
	t.batches = append(t.batches, slices.Clone(keys))
	for _, key := range keys {
		if r, ok := t.rows[t.index(key)]; ok {
			found[r.key] = r.value
		}
	}
	t.mu.Unlock()
	return found, t.Loads.pass(ctx)
}

// Batches returns the keys of each call of Load so far.
func (t *Table) Batches() [][]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.batches)
}

// A Feed is one process's view of a table, and the source of its guards.
type Feed struct {
	table         *Table
	database      *doorlist.Database
	subscriptions map[*subscription]bool
	name          string
	siblings      map[string]*Feed
}

// NewFeed returns a feed with a barrier and a budget of its own.
func (t *Table) NewFeed() *Feed { return t.NewFeedWithLimits(doorlist.Limits{}) }

// NewFeedWithLimits is NewFeed with other limits.
func (t *Table) NewFeedWithLimits(limits doorlist.Limits) *Feed {
	f := &Feed{table: t, subscriptions: map[*subscription]bool{}, name: "things", siblings: map[string]*Feed{}}
	f.database = doorlist.NewDatabaseWithLimits(f, limits)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.feeds = append(t.feeds, f)
	return f
}

// Join puts another table on the feed, as its Sibling of the given name. Call it before any guard starts.
func (f *Feed) Join(name string, t *Table) {
	sibling := t.NewFeed()
	sibling.database, sibling.name, f.siblings[name] = f.database, name, sibling
}

// Database implements [doorlist.Source].
func (f *Feed) Database() *doorlist.Database { return f.database }

// Follow implements [doorlist.Source].
func (f *Feed) Follow(ctx context.Context, sink doorlist.Sink) (doorlist.Subscription, error) {
	if err := f.table.Follows.pass(ctx); err != nil {
		return nil, err
	}
	s := &subscription{feed: f, sink: sink}
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	f.subscriptions[s] = true
	return s, nil
}

// Describe implements [doorlist.Describer].
func (f *Feed) Describe(ctx context.Context) (doorlist.Table, error) {
	return f.table.description, f.table.Describes.pass(ctx)
}

// The errors that a feed classifies as a cut connection, and as a full server.
var (
	ErrCut  = errors.New("connection reset")
	ErrBusy = errors.New("too many connections")
)

// Classify implements [doorlist.FailureClassifier].
func (*Feed) Classify(err error) doorlist.Failure {
	switch {
	case errors.Is(err, ErrCut):
		return doorlist.FailureCut
	case errors.Is(err, ErrBusy):
		return doorlist.FailureBusy
	}
	return doorlist.FailureOther
}

// Deafen makes the feed miss every later change, while its barriers still pass.
func (f *Feed) Deafen() {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	f.table.feeds = slices.DeleteFunc(f.table.feeds, func(other *Feed) bool { return other == f })
}

// Tell calls event on the feed's sinks at once.
func (f *Feed) Tell(event func(doorlist.Sink)) {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	for s := range f.subscriptions {
		event(s.sink)
	}
}

// CatchUp delivers what was logged before the call, and nothing later.
func (f *Feed) CatchUp(ctx context.Context) error {
	for _, sibling := range f.siblings {
		if err := sibling.CatchUp(ctx); err != nil {
			return err
		}
	}
	due := map[*subscription]int{}
	f.table.mu.Lock()
	for s := range f.subscriptions {
		due[s] = len(s.backlog)
	}
	f.table.mu.Unlock()
	if err := f.table.Barriers.pass(ctx); err != nil {
		return err
	}
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	for s, n := range due {
		for _, event := range s.backlog[:n] {
			event(s.sink)
		}
		s.backlog = s.backlog[n:]
	}
	return nil
}

// Settle implements [doorlist.Feed].
func (f *Feed) Settle(ctx context.Context) error {
	for _, sibling := range f.siblings {
		if err := sibling.Settle(ctx); err != nil {
			return err
		}
	}
	f.table.mu.Lock()
	hidden := slices.Clone(f.table.hidden)
	f.table.mu.Unlock()
	for _, visible := range hidden {
		select {
		case <-visible:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

type subscription struct {
	feed    *Feed
	sink    doorlist.Sink
	backlog []func(doorlist.Sink)
}

func (s *subscription) Table() doorlist.Table { return s.feed.table.description }

func (s *subscription) Scan(ctx context.Context, emit func([]doorlist.ID) error) error {
	t := s.feed.table
	t.mu.Lock()
	var ids []doorlist.ID
	for _, r := range t.rows {
		ids = append(ids, t.ID(r.key))
	}
	t.mu.Unlock()
	if err := t.Scans.pass(ctx); err != nil {
		return err
	}
	return emit(ids)
}

func (s *subscription) Close() {
	s.feed.table.mu.Lock()
	defer s.feed.table.mu.Unlock()
	delete(s.feed.subscriptions, s)
}

// Address implements [doorlist.Addressable].
func (f *Feed) Address() doorlist.Address {
	return doorlist.Address{Database: "fake", Lookup: doorlist.Lookup{Table: f.name, Many: f.table.Many}}
}

// Sibling implements [doorlist.Addressable]. A table that has not joined the feed is the feed's own.
func (f *Feed) Sibling(a doorlist.Address) doorlist.Source[string] {
	return cmp.Or(f.siblings[a.Table], f)
}

// Server implements [doorlist.Addressable].
func (*Feed) Server() string { return "" }
