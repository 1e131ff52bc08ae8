package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
	"github.com/doorlist-go/doorlist/setup"
)

// A feed reads the change table.
type feed struct {
	*changetable.Feed[*subscription]
	file file
	pool *sql.DB

	watcher *watcher // nil until needed, and after an error
	opened  os.FileInfo
	catalog catalog
	cursor  changetable.Cursor
}

// A watcher is a connection that never writes, so that its data_version changes
// with every commit to the database.
type watcher struct {
	conn    *sql.Conn
	version *sql.Stmt
	applied sql.Null[int64] // the data_version at which the last whole poll began
}

func newFeed(file file, pool *sql.DB) *feed {
	f := &feed{file: file, pool: pool}
	f.Feed = changetable.NewFeed[*subscription](f.catchUp)
	return f
}

func (f *feed) catchUp(ctx context.Context) error {
	if !f.file.is(f.opened) {
		f.LoseAll(fmt.Errorf("the file %s was replaced or removed", f.file.path))
		return nil
	}
	if err := f.poll(ctx); err != nil {
		f.dropWatcher()
		return fmt.Errorf("reading the changes to %s: %w", f.file.path, err)
	}
	return nil
}

func (f *feed) poll(ctx context.Context) error {
	w, err := f.watch(ctx)
	if err != nil {
		return err
	}
	var version sql.Null[int64]
	if err := w.version.QueryRowContext(ctx).Scan(&version); err != nil || version == w.applied {
		return err
	}
	if err := f.checkSchema(ctx, w.conn); err != nil || len(f.Members()) == 0 {
		return err
	}
	if err := changetable.Poll(ctx, w.conn, changes, &f.cursor, f.deliver); err != nil {
		return err
	}
	w.applied = version
	return nil
}

func (f *feed) deliver(entries []changetable.Entry[any]) error {
	bySource := map[string][]changetable.Entry[any]{}
	for _, e := range entries {
		bySource[e.Source] = append(bySource[e.Source], e)
	}
	for _, sub := range f.Members() {
		if err := sub.deliver(bySource[sub.label]); err != nil {
			f.Lose(sub, err)
		}
	}
	return nil
}

// checkSchema ends the subscriptions whose table or triggers have changed.
func (f *feed) checkSchema(ctx context.Context, conn *sql.Conn) error {
	if version, err := schemaVersion(ctx, conn); err != nil || version == f.catalog.version {
		return err
	}
	now, err := inSnapshot(ctx, conn, func(tx *sql.Tx) (catalog, error) { return readCatalog(ctx, tx) })
	if err != nil {
		return err
	}
	gap := now.mayHideGap(f.catalog)
	for _, sub := range f.Members() {
		switch {
		case !slices.Equal(now.of(sub.lookup.Table), sub.definition):
			f.Lose(sub, fmt.Errorf("the definition or the triggers of table %q changed", sub.lookup.Table))
		case gap:
			f.Lose(sub, errors.New("the schema changed in steps that may have dropped a trigger and put it back"))
		}
	}
	f.catalog = now
	return nil
}

// prepare checks a table and describes it in sub. The feed's only subscription
// also sets where the feed starts.
func (f *feed) prepare(ctx context.Context, sub *subscription, s *source, only bool) (err error) {
	if only {
		f.dropWatcher()
		f.catalog = catalog{} // the file may be another
		if f.opened, err = os.Stat(f.file.path); err != nil {
			return err
		}
	}
	_, err = inSnapshot(ctx, f.pool, func(tx *sql.Tx) (*inspection, error) {
		found, err := inspect(ctx, tx, s.lookup, s.uuids, f.catalog)
		if err != nil {
			return nil, err
		}
		if err := setup.Refusal(found.Report); err != nil {
			return nil, err
		}
		sub.lookup, sub.definition = found.lookup, found.catalog.of(found.lookup.Table)
		sub.label, sub.width = found.recorder.label(), len(found.recorder.columns)
		for _, c := range sub.lookup.key {
			sub.places = append(sub.places, slices.Index(columnNames(found.recorder.columns), c.name))
		}
		if only {
			f.catalog = found.catalog
			f.cursor, err = changetable.Last(ctx, tx, changes)
		}
		return found, err
	})
	return err
}

func (f *feed) watch(ctx context.Context) (*watcher, error) {
	if f.watcher != nil {
		return f.watcher, nil
	}
	conn, err := f.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	version, err := conn.PrepareContext(ctx, "PRAGMA data_version")
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	f.watcher = &watcher{conn: conn, version: version}
	return f.watcher, nil
}

func (f *feed) dropWatcher() {
	if f.watcher != nil {
		f.watcher.version.Close()
		f.watcher.conn.Close()
		f.watcher = nil
	}
}

func (f *feed) close() {
	f.Close() // after which no poll uses the watcher
	f.dropWatcher()
}
