package doorlisttest

import (
	"context"
	"database/sql"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A SQLTable is an empty SQL table with a key column k and a text column v,
// or for [SQLItemStore] with the columns of an [Item].
type SQLTable struct {
	// Name is the table's name, quoted if it must be.
	Name string
	// Reader serves Load, and Writer the writes. They may be the same.
	Reader, Writer *sql.DB
	// Placeholder returns the SQL for the nth argument, from 1. Nil means "?".
	Placeholder func(n int) string
}

// SQLStore returns the store for a source that follows table.
func SQLStore[K doorlist.Key](source doorlist.Source[K], table SQLTable) Store[K] {
	return Store[K]{
		Source: source,
		Load:   func(ctx context.Context, keys []K) (map[K]string, error) { return loadSQL(ctx, table, keys) },
		Insert: func(ctx context.Context, value string, keys ...K) error {
			var args []any
			for _, key := range keys {
				args = append(args, key, value)
			}
			return table.exec(ctx, "INSERT INTO {} (k, v) VALUES "+list("(?, ?)", len(keys)), args...)
		},
		Update: func(ctx context.Context, key K, value string) error {
			return table.exec(ctx, "UPDATE {} SET v = ? WHERE k = ?", value, key)
		},
		Delete: func(ctx context.Context, key K) error {
			return table.exec(ctx, "DELETE FROM {} WHERE k = ?", key)
		},
		Rename: func(ctx context.Context, from, to K) error {
			return table.exec(ctx, "UPDATE {} SET k = ? WHERE k = ?", to, from)
		},
	}
}

// SQLItemStore returns the store for sources that follow table.
func SQLItemStore(source func(doorlist.Lookup) doorlist.Source[string], table SQLTable) ItemStore {
	write := func(template string) func(context.Context, Item) error {
		return func(ctx context.Context, i Item) error {
			return table.exec(ctx, template, i.Tenant, i.Code, i.Value, i.Hidden, i.ID)
		}
	}
	return ItemStore{
		Source: source,
		Items: func(ctx context.Context) ([]Item, error) {
			fields := func(i *Item) []any { return []any{&i.ID, &i.Tenant, &i.Code, &i.Value, &i.Hidden} }
			return sqldb.Collect(ctx, table.Reader, fields, table.sql("SELECT id, tenant, code, v, hidden FROM {} ORDER BY id"))
		},
		Insert: write("INSERT INTO {} (tenant, code, v, hidden, id) VALUES (?, ?, ?, ?, ?)"),
		Update: write("UPDATE {} SET tenant = ?, code = ?, v = ?, hidden = ? WHERE id = ?"),
		Delete: func(ctx context.Context, i Item) error { return table.exec(ctx, "DELETE FROM {} WHERE id = ?", i.ID) },
	}
}

func loadSQL[K doorlist.Key](ctx context.Context, table SQLTable, keys []K) (map[K]string, error) {
	args := make([]any, len(keys))
	for i, key := range keys {
		args[i] = key
	}
	rows, err := table.Reader.QueryContext(ctx, table.sql("SELECT k, v FROM {} WHERE k IN ("+list("?", len(keys))+")"), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := map[K]string{}
	for rows.Next() {
		var key K
		var value string
		if err := rows.Scan(&key, &value); err != nil {
			return nil, err
		}
		values[key] = value
	}
	return values, rows.Err()
}

func list(item string, n int) string { return item + strings.Repeat(", "+item, n-1) }

func (t SQLTable) exec(ctx context.Context, template string, args ...any) error {
	_, err := t.Writer.ExecContext(ctx, t.sql(template), args...)
	return err
}

// sql puts the table's name in place of {}, and its placeholders in place of ?.
func (t SQLTable) sql(template string) string {
	if t.Placeholder != nil {
		parts := strings.Split(template, "?")
		for n := 1; n < len(parts); n++ {
			parts[n] = t.Placeholder(n) + parts[n]
		}
		template = strings.Join(parts, "")
	}
	return strings.Replace(template, "{}", t.Name, 1)
}
