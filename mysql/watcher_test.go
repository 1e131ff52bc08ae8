package mysql_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/advice"
	"github.com/doorlist-go/doorlist/mysql"
	"github.com/doorlist-go/doorlist/setup"
)

// A watcher is a subscription that remembers what it was told.
type watcher struct {
	*rig
	doorlist.Subscription
	db     *mysql.DB
	feed   doorlist.Feed
	source doorlist.Source[string]

	mu   sync.Mutex // a test holds it to stop the stream at its next change
	told told
	lost error
}

type told struct {
	written, deleted []doorlist.ID
	drops            int
}

func (r *rig) tryWatch(db *mysql.DB, table, key string) (*watcher, error) {
	return r.tryWatchLookup(db, doorlist.Lookup{Table: table, Key: key})
}

func (r *rig) watchLookup(db *mysql.DB, lookup doorlist.Lookup) *watcher {
	r.Helper()
	w, err := r.tryWatchLookup(db, lookup)
	r.must(err)
	return w
}

func (r *rig) tryWatchLookup(db *mysql.DB, lookup doorlist.Lookup) (*watcher, error) {
	w := &watcher{rig: r, db: db, feed: mysql.FeedOf(db)}
	w.source = mysql.Table[string](db, "").(doorlist.Relational).Sibling(doorlist.Address{Lookup: lookup})
	var err error
	if w.Subscription, err = w.source.Follow(r.ctx, w); err == nil {
		r.Cleanup(w.Close)
	}
	return w, err
}

func (r *rig) watch(db *mysql.DB, table, key string) *watcher {
	r.Helper()
	w, err := r.tryWatch(db, table, key)
	r.must(err)
	return w
}

// refuses checks that Follow and Check both refuse a table with the given words.
func (r *rig) refuses(db *mysql.DB, table, key string, words ...string) {
	r.Helper()
	_, err := r.tryWatch(db, table, key)
	r.refused(err, append(words, "fix:")...)
	findings, err := db.Check(r.ctx, table, key)
	r.must(err)
	advice.Check(r, findings)
	r.refused(setup.Refusal(findings), words...)
}

// warns checks that Check accepts a table, with a warning whose fix has the given words.
func (r *rig) warns(db *mysql.DB, table, fix string) {
	r.Helper()
	findings, err := db.Check(r.ctx, table, "")
	r.must(err)
	r.must(setup.Refusal(findings))
	advice.Check(r, findings)
	if !slices.ContainsFunc(findings, func(f setup.Finding) bool { return f.Severity == setup.Warning && strings.Contains(f.Fix, fix) }) {
		r.Errorf("no warning says %q: %v", fix, findings)
	}
}

func (w *watcher) note(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *watcher) Written(ids ...doorlist.ID) {
	w.note(func() { w.told.written = append(w.told.written, ids...) })
}

func (w *watcher) Deleted(ids ...doorlist.ID) {
	w.note(func() { w.told.deleted = append(w.told.deleted, ids...) })
}

func (w *watcher) DropValues()       { w.note(func() { w.told.drops++ }) }
func (w *watcher) Lost(reason error) { w.note(func() { w.lost = reason }) }

func (w *watcher) Hold(...doorlist.ID) func() { panic("no feed of this package holds keys") }

// take passes a barrier, and returns what has been told since the last call.
func (w *watcher) take() (t told, lost error) {
	w.Helper()
	w.eventually(w.feed.CatchUp)
	w.note(func() { t, lost, w.told = w.told, w.lost, told{} })
	return t, lost
}

// changes is take for a subscription that must not be lost.
func (w *watcher) changes() told {
	w.Helper()
	t, lost := w.take()
	if lost != nil {
		w.Fatalf("the subscription was lost: %v", lost)
	}
	return t
}

// expect checks which keys have been written and deleted, in any order.
func (w *watcher) expect(written, deleted string) {
	w.Helper()
	t := w.changes()
	w.same("written", t.written, w.ids(strings.Fields(written)...))
	w.same("deleted", t.deleted, w.ids(strings.Fields(deleted)...))
	if t.drops > 0 {
		w.Error("all values were dropped")
	}
}

func (w *watcher) expectLost(words ...string) {
	w.Helper()
	_, lost := w.take()
	w.refused(lost, append(words, "")...)
}

func (w *watcher) same(what string, got, want []doorlist.ID) {
	w.Helper()
	set := func(ids []doorlist.ID) []string {
		var all []string
		for _, id := range ids {
			all = append(all, fmt.Sprintf("%d%q", id.Int, id.Text))
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	if got, want := set(got), set(want); !slices.Equal(got, want) {
		w.Fatalf("%s: got %d keys %.300s, want %d keys %.300s", what, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// ids returns the IDs that a guard would look keys up by.
func (w *watcher) ids(keys ...string) []doorlist.ID {
	w.Helper()
	var ids []doorlist.ID
	for _, key := range keys {
		var id doorlist.ID
		var err error
		switch t := w.Table(); {
		case t.Kind == doorlist.Signed:
			_, err = fmt.Sscan(key, &id.Int)
		case t.Kind == doorlist.Unsigned:
			var n uint64
			_, err = fmt.Sscan(key, &n)
			id.Int = int64(n)
		case t.Identify == nil:
			id.Text = key
		default:
			var identity []byte
			identity, err = t.Identify(nil, key)
			id.Text = string(identity)
		}
		w.must(err)
		ids = append(ids, id)
	}
	return ids
}

func (w *watcher) scan() (ids []doorlist.ID) {
	w.Helper()
	w.must(w.Scan(w.ctx, func(chunk []doorlist.ID) error {
		for _, id := range chunk {
			ids = append(ids, doorlist.ID{Int: id.Int, Text: strings.Clone(id.Text)})
		}
		return nil
	}))
	return ids
}
