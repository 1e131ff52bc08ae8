package main

import (
	"context"
	"database/sql"

	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

// A postgresServer has one empty database.
type postgresServer struct {
	*testserver.Process
	owner *sql.DB
	url   string
}

// withPostgres starts a server for work, if any of names is wanted.
func withPostgres(ctx context.Context, l *lab, names []string, work func(context.Context, *lab, postgresServer) error) error {
	if !l.Wants(names...) {
		return nil
	}
	server, err := testserver.StartPostgres(ctx)
	if err != nil {
		return err
	}
	defer server.Close()
	owner, err := server.CreateDatabase(ctx, "shop")
	if err != nil {
		return err
	}
	defer owner.Close()
	return work(ctx, l, postgresServer{server.Process, owner, server.URL("postgres", server.Addr(), "shop")})
}
