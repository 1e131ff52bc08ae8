package mysql

import (
	"context"
	"fmt"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// Describe implements [doorlist.Describer].
func (s source) Describe(ctx context.Context) (doorlist.Table, error) {
	if err := s.db.isPrimary.run(ctx); err != nil {
		return doorlist.Table{}, err
	}
	server := s.db.server
	t, err := server.describe(ctx, server.follows, s.lookup)
	if err != nil {
		return doorlist.Table{}, err
	}
	if t.codec, err = server.newCodec(ctx, server.follows, t); err != nil {
		return doorlist.Table{}, err
	}
	return t.public(server.primary.term().identity), nil
}

// public returns what a guard must know of t, on the server with the given identity.
func (t *table) public(server string) doorlist.Table {
	key := sqldb.KeyTypes{{Kind: t.codec.kind, Binary: t.key.holdsUUIDBytes(), Identify: t.codec.identify, Exact: t.codec.exact,
		Fingerprint: t.key.fullType + " " + t.key.collation}}
	return key.Describe(doorlist.Table{
		Name:         t.name.table,
		Scope:        fmt.Sprintf("mysql:%s/%s.%s", server, t.name, quote(t.key.name)),
		Rows:         t.rows,
		PausableScan: true,
	}, t.lookup)
}
