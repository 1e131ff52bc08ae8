package sqldb

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
)

// These are how much a read may take from the database: of several keys, and of one key's several rows.
const (
	maxBatchBytes = 4 << 20
	maxListBytes  = 16 << 20
)

// A Reader is the [doorlist.Reader] of a SQL table.
type Reader struct {
	// Layout describes the table. Unless fresh is set, it may return the latest
	// description that anyone has made.
	Layout func(ctx context.Context, fresh bool) (Layout, error)
	// Outdated reports whether a query may have failed because the table was altered.
	Outdated func(error) bool
}

// A Layout says how to read a table as it was described. Names and types come
// from each result, so it outlasts most changes to the table.
type Layout struct {
	Schema Schema
	Key    []KeyColumn
	// From is the table as SQL, and Where the row filter, if any.
	From, Where string
	// Order is set for a list. It is SQL that sorts the rows of one key by primary key.
	Order string
	// Select returns the select list for columns, or for all if that is nil, and
	// where to run it. A column that the driver parses into a time may come again
	// at the end of the list, as the text to use in JSON and in the key.
	Select func(columns []string, asJSON bool) (list string, db Querier)
	// Match returns the condition that finds keys, with no arguments if no row can have any.
	Match func(keys []string) (condition string, args []any)
	// Format says how to encode a column as JSON.
	Format func(*sql.ColumnType) Format
}

// A KeyColumn is one column of a key, as it is read.
type KeyColumn struct {
	Name string
	// Binary says that it holds bytes.
	Binary bool
	// Spell returns a stored value as text.
	Spell func(stored any) string
}

// Read implements [doorlist.Reader].
func (r Reader) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	checking := len(query.Keys) == 0
	layout, err := r.Layout(ctx, checking)
	if err != nil {
		return err
	}
	if checking {
		return layout.Schema.Has(query.Columns)
	}

	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	rows, err := layout.query(ctx, query)
	if err != nil && r.Outdated(err) {
		// A column that is known to be gone is not looked for again by every load.
		if layout.Schema.Has(query.Columns) == nil {
			if layout, err = r.Layout(ctx, true); err != nil {
				return err
			}
		}
		if err := layout.Schema.Has(query.Columns); err != nil {
			return fmt.Errorf("a served column has been dropped or renamed: %w: "+
				"restore it, or take it out of the served columns or the struct, and restart", err)
		}
		rows, err = layout.query(ctx, query)
	}
	if rows != nil {
		defer rows.Close()
		err = layout.deliver(rows, query, each, abandon)
	}
	if err != nil {
		return fmt.Errorf("loading rows of %s: %w", layout.From, err)
	}
	return nil
}

// query returns no rows and no error if the column can hold none of the keys.
func (l Layout) query(ctx context.Context, query doorlist.Query) (*sql.Rows, error) {
	condition, args := l.Match(l.spellUUIDs(query))
	if len(args) == 0 {
		return nil, nil
	}
	if l.Where != "" {
		condition += " AND (" + l.Where + ")"
	}
	columns := l.Schema.spell(query.Columns)
	for _, key := range l.Key {
		if !slices.Contains(columns, key.Name) {
			columns = append(columns, key.Name)
		}
	}
	if query.JSON {
		columns = l.Schema.inTableOrder(columns)
	}
	list, db := l.Select(columns, query.JSON)
	switch {
	case l.Order == "":
	case len(query.Columns) == 0 && !query.JSON:
		list = "DISTINCT " + list
	default:
		condition += " ORDER BY " + l.Order
	}
	if query.Limit > 0 {
		condition += " LIMIT " + strconv.Itoa(query.Limit)
	}
	return db.QueryContext(ctx, "SELECT "+list+" FROM "+l.From+" WHERE "+condition, args...)
}

// spellUUIDs returns the query's keys, with a UUID as text where its column holds no bytes.
func (l Layout) spellUUIDs(query doorlist.Query) []string {
	if query.UUIDs == 0 {
		return query.Keys
	}
	keys := make([]string, len(query.Keys))
	for k, key := range query.Keys {
		parts, _ := keytext.Split(key, len(l.Key))
		for i, column := range l.Key {
			if id, ok := keytext.ParseUUID(parts[i]); ok && query.UUIDs.Has(i) && !column.Binary {
				parts[i] = string(keytext.AppendUUID(nil, id))
			}
		}
		keys[k] = keytext.Join(parts[:len(l.Key)]...)
	}
	return keys
}

// deliver passes on the rows. abandon drops their connection.
func (l Layout) deliver(rows *sql.Rows, query doorlist.Query, each func(doorlist.Row) error, abandon func()) error {
	row, err := newRow(rows, l)
	if err != nil {
		return err
	}
	for total, count := 0, 1; rows.Next(); count++ {
		if err := row.measure(); err != nil {
			return err
		}
		if total += row.size; total > maxBatchBytes && len(query.Keys) > 1 {
			if len(query.Keys) > 2*count { // closing the rows would read all the rest
				abandon()
			}
			return doorlist.ErrBatchTooLarge
		}
		if total > maxListBytes && count > 1 {
			abandon()
			return fmt.Errorf("%w: the key's rows take more than %d MiB: serve fewer columns", doorlist.ErrTooManyRows, maxListBytes>>20)
		}
		if err := each(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// JSONLoader returns a Load that reads the key and columns as JSON objects, once
// it has checked them.
func JSONLoader(ctx context.Context, reader doorlist.Reader, columns []string) (doorlist.LoadFunc[string, json.RawMessage], error) {
	load := func(ctx context.Context, keys []string) (map[string]json.RawMessage, error) {
		found := make(map[string]json.RawMessage, len(keys))
		err := reader.Read(ctx, doorlist.Query{Keys: keys, Columns: columns, JSON: true}, func(row doorlist.Row) (err error) {
			found[row.Key()], err = row.JSON()
			return err
		})
		if err != nil {
			return nil, err
		}
		return found, nil
	}
	if _, err := load(ctx, nil); err != nil {
		return nil, err
	}
	return load, nil
}

// Spell returns a driver's value as text.
func Spell(value any) string {
	switch v := value.(type) {
	case []byte:
		return string(v)
	case string:
		return v
	case int64:
		return strconv.FormatInt(v, 10)
	}
	return fmt.Sprint(value)
}
