package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/setup"
)

// Describe implements [doorlist.Describer].
func (s source) Describe(ctx context.Context) (doorlist.Table, error) {
	if err := s.db.requirePrimary(ctx); err != nil {
		return doorlist.Table{}, err
	}
	server := s.db.server
	t, err := server.describe(ctx, server.follows, s.name, s.key)
	if err != nil {
		return doorlist.Table{}, err
	}
	if t.codec, err = server.newCodec(ctx, server.follows, t); err != nil {
		return doorlist.Table{}, err
	}
	return t.public(server.primary.tenure().identity), nil
}

// requirePrimary refuses a server that may lack rows, whatever its feed lacks.
func (db *DB) requirePrimary(ctx context.Context) error {
	var report sqldb.Report
	if err := db.checkServer(ctx, &report); len(report) == 0 {
		return err
	}
	return setup.Refusal(slices.DeleteFunc(report, func(f setup.Finding) bool { return f.Check != "server" }))
}

// public returns what a guard must know of t, on the server with the given identity.
func (t *table) public(server string) doorlist.Table {
	return doorlist.Table{
		Name:         t.name.table,
		Scope:        fmt.Sprintf("mysql:%s/%s.%s", server, t.name, quote(t.key.name)),
		Rows:         t.rows,
		Kind:         t.codec.kind,
		Identify:     t.codec.identify,
		Exact:        t.codec.exact,
		PausableScan: true,
	}
}
