package postgres

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// JSONLoader returns a guard's Load for rows as JSON objects. They hold the key
// and the given columns; "*" means all.
func (db *DB) JSONLoader(ctx context.Context, table, key string, columns []string) (doorlist.LoadFunc[string, json.RawMessage], error) {
	return sqldb.JSONLoader(ctx, source{db, doorlist.Lookup{Table: table, Key: key}}, columns)
}

// Read implements [doorlist.Reader].
func (src source) Read(ctx context.Context, query doorlist.Query, each func(doorlist.Row) error) error {
	return sqldb.Reader{Layout: src.layout, Outdated: outdated}.Read(ctx, query, each)
}

// outdated reports whether a column is gone, or the key's type has changed.
func outdated(err error) bool {
	const undefinedColumn, undefinedOperator = "42703", "42883"
	state := sqlState(err)
	return state == undefinedColumn || state == undefinedOperator
}

func (src source) layout(ctx context.Context, fresh bool) (_ sqldb.Layout, err error) {
	// DDL can change the key's type, and a guard then describes the table again.
	t := src.history().table.Load()
	if fresh || t == nil {
		if t, err = src.db.describe(ctx, src.lookup); err != nil {
			return sqldb.Layout{}, err
		}
		src.history().table.Store(t)
	}
	return sqldb.Layout{
		Schema: t.schema, Key: []sqldb.KeyColumn{{Name: t.key.name, Binary: t.keys.sql == byteaType, Spell: sqldb.Spell}}, From: t.lookup,
		Select: func(columns []string, _ bool) (string, sqldb.Querier) {
			return sqldb.SelectList(`"`, columns), unprepared{src.db.loads.DB}
		},
		Match: t.matchKeys, Format: format,
	}, nil
}

// matchKeys is [sqldb.Layout.Match]. One array is quicker to plan than a list.
func (t *table) matchKeys(keys []string) (condition string, args []any) {
	// A text key is left untyped, so that it is compared as the column's type is.
	cast, elements := "", make([]string, 0, len(keys))
	for _, key := range keys {
		var valid bool
		switch {
		case t.keys.kind == doorlist.Signed:
			_, err := strconv.ParseInt(key, 10, 64)
			cast, valid = "::int8[]", err == nil
		case t.keys.sql == byteaType:
			cast, valid, key = "::bytea[]", true, `\x`+hex.EncodeToString([]byte(key))
		default:
			_, err := t.keys.identify(nil, key)
			valid = !errors.Is(err, doorlist.ErrInvalidKey)
		}
		if valid {
			elements = append(elements, key)
		}
	}
	if len(elements) == 0 {
		return "", nil
	}
	condition = quote(t.key.name) + " = ANY ($1" + cast + ")"
	if t.keys.kind == doorlist.Signed { // digits need none of the driver's slow quoting
		return condition, []any{"{" + strings.Join(elements, ",") + "}"}
	}
	return condition, []any{elements}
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
