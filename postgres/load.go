package postgres

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// JSONLoader returns a guard's Load for rows as JSON objects. They hold the key
// and the given columns; "*" means all.
func (db *DB) JSONLoader(ctx context.Context, table, key string, columns []string) (doorlist.LoadFunc[string, json.RawMessage], error) {
	latest := &source{db: db, name: table, key: key}.history().table
	outdated := latest.Load()
	described, err := db.describe(ctx, table, key)
	if err != nil {
		return nil, err
	}
	chosen, err := described.schema.Select(described.key.name, columns)
	if err != nil {
		return nil, err
	}
	first := db.newLoader(described, chosen)
	return func(ctx context.Context, keys []string) (map[string]json.RawMessage, error) {
		// A guard follows its table anew after DDL, which may have changed the key.
		t := latest.Load()
		if t == outdated || t.key == described.key && t.lookup == described.lookup {
			return first.Load(ctx, keys)
		}
		chosen, err := t.schema.Select(t.key.name, columns)
		if err != nil {
			return nil, err
		}
		return db.newLoader(t, chosen).Load(ctx, keys)
	}, nil
}

func (db *DB) newLoader(t *table, columns []string) *sqldb.Loader {
	// A text key is left untyped, so that it is compared as the column's type is.
	cast := ""
	bind := func(key string) (any, bool) {
		_, err := t.keys.identify(nil, key)
		return key, !errors.Is(err, doorlist.ErrInvalidKey)
	}
	switch {
	case t.keys.kind == doorlist.Signed:
		cast, bind = "::int8", sqldb.BindSigned
	case t.keys.sql == byteaType:
		cast, bind = "::bytea", func(key string) (any, bool) { return `\x` + hex.EncodeToString([]byte(key)), true }
	}
	return &sqldb.Loader{
		DB:          unprepared{db.loads.DB},
		Select:      sqldb.SelectList(`"`, columns),
		Table:       t.lookup,
		Key:         quote(t.key.name),
		KeyName:     t.key.name,
		Placeholder: func(n int) string { return "$" + strconv.Itoa(n) + cast },
		Bind:        bind,
		Format:      format,
	}
}

// unprepared keeps no statements, each of which would fail once after an ALTER TABLE.
type unprepared struct{ *sql.DB }

func (u unprepared) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return u.DB.QueryContext(ctx, query, append([]any{pgx.QueryExecModeExec}, args...)...)
}

func format(column *sql.ColumnType) sqldb.Format {
	switch column.DatabaseTypeName() {
	case "BYTEA":
		return sqldb.Binary
	case "NUMERIC":
		return sqldb.Number
	case "FLOAT4":
		return sqldb.Float32
	case "JSON", "JSONB":
		return sqldb.JSON
	case "DATE":
		return sqldb.Date
	case "TIMESTAMP":
		return sqldb.LocalTime
	case "TIMESTAMPTZ":
		return sqldb.UTCTime
	}
	return sqldb.Text
}
