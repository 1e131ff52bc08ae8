package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/internal/app/database"
)

// otherFeeds measures a flood and cold reads of UUID keys on each feed, as
// "doorlist serve" runs them.
func otherFeeds(ctx context.Context, l *lab, postgres postgresServer) error {
	rows := l.rows / 10
	_, err := postgres.owner.ExecContext(ctx, `CREATE TABLE uuids (id uuid PRIMARY KEY, name text);
		INSERT INTO uuids SELECT gen_random_uuid(), 'product ' || n FROM generate_series(1, `+strconv.Itoa(rows)+`) n; ANALYZE uuids`)
	if err := errors.Join(err, l.create(ctx, "uuids", "UUID", "UUID()", rows)); err != nil {
		return err
	}

	for _, f := range []feed{
		{"MariaDB", "log", l.mariadb.AdminURL(), l.mariadb.Admin, "?"}, {"MariaDB", "triggers", l.mariadb.AdminURL(), l.mariadb.Admin, "?"},
		{"PostgreSQL", "log", postgres.url, postgres.owner, "$1"}, {"PostgreSQL", "triggers", postgres.url, postgres.owner, "$1"},
	} {
		if err := f.measure(ctx, l); err != nil {
			return fmt.Errorf("%s, %s: %w", f.server, f.kind, err)
		}
	}
	return nil
}

type feed struct {
	server, kind, url string
	direct            *sql.DB
	placeholder       string
}

func (f feed) measure(ctx context.Context, l *lab) error {
	db, err := database.Open(ctx, f.url, database.FeedKind(f.kind))
	if err != nil {
		return err
	}
	defer db.Close()
	err = install(ctx, db, "uuids")
	keys, keysErr := column[string](ctx, f.direct, "SELECT id FROM uuids")
	f.direct.SetMaxOpenConns(32)
	f.direct.SetMaxIdleConns(32)
	one, prepareErr := f.direct.PrepareContext(ctx, "SELECT name FROM uuids WHERE id = "+f.placeholder)
	if err := errors.Join(err, keysErr, prepareErr); err != nil {
		return err
	}
	defer one.Close()
	g, err := liveGuard(ctx, doorlist.Config[string, json.RawMessage]{Source: db.Table("uuids", "id"), Columns: []string{"name"}, CacheSize: 1})
	if err != nil {
		return err
	}
	defer g.Close()

	guarded := func(ctx context.Context, k string) (product, error) {
		row, err := g.Get(ctx, k)
		return product{Name: string(row)}, err
	}
	direct := func(ctx context.Context, k string) (p product, err error) {
		if err = one.QueryRowContext(ctx, k).Scan(&p.Name); errors.Is(err, sql.ErrNoRows) {
			err = doorlist.ErrNotFound
		}
		return p, err
	}
	flood := func(get getter[string]) report.Trial {
		return func() (float64, error) {
			return drive(1000, 1<<30, l.trial, func(int) error {
				return notFound(ctx, get, fmt.Sprintf("%08x-0000-4000-8000-%012x", rand.Uint32(), rand.Uint64()>>16))
			})
		}
	}
	cold := func(get getter[string]) report.Trial {
		return func() (float64, error) {
			return drive(1000, len(keys), l.trial, func(i int) error { return found(ctx, get, keys[i]) })
		}
	}
	name := "wide: UUID keys, " + f.server + " " + f.kind
	return errors.Join(l.versus(name+", flood", "a query each", flood(guarded), flood(direct)),
		l.versus(name+", cold", "a query each", cold(guarded), cold(direct)))
}
