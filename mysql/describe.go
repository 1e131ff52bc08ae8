package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist"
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
	if err := server.readCodecs(ctx, server.follows, t); err != nil {
		return doorlist.Table{}, err
	}
	return t.public(server.primary.term().identity), nil
}

// public returns what a guard must know of t, on the server with the given identity.
func (t *table) public(server string) doorlist.Table {
	key := make([]string, len(t.key))
	for i, c := range t.key {
		key[i] = c.sql()
	}
	return t.keyTypes().Describe(doorlist.Table{
		Name:         t.name.table,
		Scope:        fmt.Sprintf("mysql:%s/%s.%s", server, t.name, strings.Join(key, "+")),
		Rows:         t.rows,
		PausableScan: true,
	}, t.lookup)
}
