package mysql

import (
	"context"
	"database/sql"
	"strings"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// named runs a SHOW statement that returns names and values.
func named(ctx context.Context, db sqldb.Querier, query string) (map[string]string, error) {
	pairs, err := sqldb.Collect(ctx, db, func(p *[2]string) []any { return []any{&p[0], &p[1]} }, query)
	values := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		values[strings.ToLower(pair[0])] = pair[1]
	}
	return values, err
}

// nextRecord returns the next row by column name, or nil after the last. It suits
// SHOW statements, whose columns differ between versions.
func nextRecord(rows *sql.Rows) (map[string]string, error) {
	if !rows.Next() {
		return nil, rows.Err()
	}
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, dest := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		dest[i] = &values[i]
	}
	if err := rows.Scan(dest...); err != nil {
		return nil, err
	}
	record := make(map[string]string, len(names))
	for i, name := range names {
		record[name] = values[i].String
	}
	return record, nil
}

// firstRecord is [nextRecord] for a whole query.
func firstRecord(ctx context.Context, db sqldb.Querier, query string) (map[string]string, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return nextRecord(rows)
}
