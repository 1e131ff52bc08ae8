package main

import (
	"bufio"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	_ "modernc.org/sqlite"

	"github.com/doorlist-go/doorlist/internal/app/resp/wire"
	"github.com/doorlist-go/doorlist/internal/testing/testredis"
	"github.com/doorlist-go/doorlist/internal/testing/testserver"
)

const tableRows = 50_000

// A row is a key, and the two lines of its reply.
type row struct{ key, header, body string }

// rows compares GET of a cached row with Redis's GET of the same bytes.
func (b bench) rows(ctx context.Context) error {
	const name = "GET of a warm row, pipeline 64"
	if !b.Wants(name) {
		return nil
	}
	redis, err := testredis.StartRedis(ctx, testredis.Redis7)
	if errors.Is(err, testserver.ErrMissing) {
		b.Skip(name, err.Error())
		return nil
	} else if err != nil {
		return err
	}
	defer redis.Close()
	peer := &server{redis.Admin, "Redis " + redis.Admin.InfoMap(ctx, "server").Item("Server", "redis_version")}

	table := []string{"--db", "sqlite:" + b.dir.Join("shop.db"), "--table", "products"}
	if err := cmp.Or(makeTable(ctx, b.dir.Join("shop.db")), b.dir.Run(ctx, b.binary, append([]string{"setup"}, table...)...)); err != nil {
		return err
	}
	ours, stop, err := b.serve(ctx, append(table, "--columns", "*")...)
	if err != nil {
		return err
	}
	defer stop()
	rows, err := copyRows(ctx, ours, peer)
	if err != nil {
		return err
	}

	pick := func(request int) *row { return &rows[request*7919%len(rows)] }
	l := load{
		depth: 64, rounds: b.rounds(400), unit: cpuUnit,
		write: func(w *wire.Replies, request int) { w.Texts("GET", pick(request).key) },
		check: func(r *bufio.Reader, request int) error {
			return cmp.Or(expectLine(r, pick(request).header), expectLine(r, pick(request).body))
		},
	}
	return b.compare(name, cpuUnit, 1.5, ours, peer, func(s *server) (float64, error) { return l.run(ctx, s) })
}

func makeTable(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, fmt.Sprintf(`PRAGMA journal_mode=WAL;
		CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, price INTEGER);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < %d)
		INSERT INTO products SELECT i, 'product ' || hex(randomblob(24)), i %% 1000 FROM n`, tableRows))
	return err
}

// copyRows reads every row through doorlist, which warms it, and stores it in the peer.
func copyRows(ctx context.Context, ours, peer *server) (rows []row, err error) {
	const batch = 500
	for len(rows) < tableRows {
		keys := make([]string, batch)
		for i := range keys {
			keys[i] = fmt.Sprint("products:", len(rows)+i+1)
		}
		values, err := ours.MGet(ctx, keys...).Result()
		if err != nil {
			return nil, err
		}
		pairs := make(map[string]string)
		for i, value := range values {
			text, found := value.(string)
			if !found {
				return nil, fmt.Errorf("%s was not found", keys[i])
			}
			pairs[keys[i]] = text
			rows = append(rows, row{keys[i], fmt.Sprintf("$%d\r\n", len(text)), text + "\r\n"})
		}
		if err := peer.MSet(ctx, pairs).Err(); err != nil {
			return nil, err
		}
	}
	return rows, nil
}
