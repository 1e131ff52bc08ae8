package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/bench/internal/report"
	"github.com/doorlist-go/doorlist/mysql"
)

// An item is a composite key.
type item struct {
	Tenant int64
	SKU    string
}

// compositeReads is warmReads for keys of an integer and a string.
func compositeReads(ctx context.Context, l *lab) error {
	const name = "warm reads, composite keys"
	if !l.Wants(name) {
		return nil
	}
	_, err := l.mariadb.Admin.ExecContext(ctx, fmt.Sprintf(`CREATE TABLE items
		(tenant BIGINT, sku VARCHAR(32), name TEXT NOT NULL, price BIGINT NOT NULL, PRIMARY KEY (tenant, sku))
		SELECT seq %% 1000 AS tenant, CONCAT('AB-', seq) AS sku, CONCAT('product ', seq) AS name, seq AS price FROM seq_1_to_%d ORDER BY 1, 2`, l.rows))
	if err != nil {
		return err
	}
	t := &table[item]{lab: l, keyShape: keyShape[item]{table: "items"}, match: "tenant = ? AND sku = ?"}
	for _, i := range rand.Perm(l.rows) {
		t.keys = append(t.keys, item{int64(i+1) % 1000, fmt.Sprint("AB-", i+1)})
	}
	return t.use(ctx, func() error {
		g, err := liveGuard(ctx, config[item]{Source: mysql.Table[item](t.db, t.table), CacheSize: cacheSize})
		if err != nil {
			return err
		}
		defer g.Close()
		return t.warmReadsOf(ctx, g, name)
	})
}

const listRows = 10

// coldLists reads the lists of the table's rows, ten apiece and scattered over it.
func coldLists(ctx context.Context, t *table[int64], name string) error {
	lists := t.rows / listRows
	_, err := t.mariadb.Admin.ExecContext(ctx, fmt.Sprintf(`CREATE TABLE lists (PRIMARY KEY (id), KEY (owner))
		SELECT *, price %% %d AS owner FROM %s; ANALYZE TABLE lists`, lists, t.table))
	if err != nil {
		return err
	}
	g, err := liveGuard(ctx, doorlist.Config[int64, []product]{Source: mysql.List[int64](t.db, "lists", "owner"), CacheSize: cacheSize})
	if err != nil {
		return err
	}
	defer g.Close()
	one, err := t.pool.PrepareContext(ctx, "SELECT name, price FROM lists WHERE owner = ? ORDER BY id")
	if err != nil {
		return err
	}
	defer one.Close()

	keys := make([]int64, lists/5)
	for i, owner := range rand.Perm(lists)[:len(keys)] {
		keys[i] = int64(owner)
	}
	cold := func(get func(context.Context, int64) ([]product, error)) report.Trial {
		return func() (float64, error) {
			g.Invalidate(keys...)
			return drive(1000, len(keys), untimed, func(i int) error {
				if list, err := get(ctx, keys[i]); err != nil || len(list) != listRows {
					return fmt.Errorf("list %d: got %d rows, %w", keys[i], len(list), err)
				}
				return nil
			})
		}
	}
	m, err := t.Medians(cold(g.Get), cold(func(ctx context.Context, owner int64) ([]product, error) { return queryList(ctx, one, owner) }))
	if err == nil {
		t.Compare(report.Row{Name: name, Unit: "lists/s", Ours: m[0], Peer: "a query each", Theirs: m[1]}, report.AtLeast(2))
	}
	return err
}

func queryList(ctx context.Context, query *sql.Stmt, owner int64) (list []product, _ error) {
	rows, err := query.QueryContext(ctx, owner)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var p product
		if err := rows.Scan(&p.Name, &p.Price); err != nil {
			return nil, err
		}
		list = append(list, p)
	}
	return list, rows.Err()
}

// shardFlood floods a table, and the same rows in 16 tables.
func shardFlood[K key](ctx context.Context, t *table[K], name string) error {
	const count = 16
	guards := make([]*doorlist.Guard[K, product], count)
	for i := range guards {
		shard := fmt.Sprintf("%s_%02d", t.table, i)
		_, err := t.mariadb.Admin.ExecContext(ctx, fmt.Sprintf(
			"CREATE TABLE %s LIKE %s; INSERT INTO %[1]s SELECT * FROM %[2]s WHERE price %% %d = %d; ANALYZE TABLE %[1]s", shard, t.table, count, i))
		if err != nil {
			return err
		}
		if guards[i], err = liveGuard(ctx, config[K]{Source: mysql.Table[K](t.db, shard)}); err != nil {
			return err
		}
	}
	shards, err := doorlist.NewShards(guards...)
	if err != nil {
		return err
	}
	defer shards.Close()
	whole, err := liveGuard(ctx, config[K]{Source: mysql.Table[K](t.db, t.table)})
	if err != nil {
		return err
	}
	defer whole.Close()
	trial := func(get getter[K]) report.Trial { return t.flood(ctx, get, t.trial) }
	return errors.Join(found(ctx, shards.Get, t.keys[0]), t.race(name, trial(shards.Get), []peer[K]{{"one table", whole.Get, report.AtLeast(0.5)}}, trial))
}

// lookups measures composite keys, lists and shards.
func lookups(ctx context.Context, l *lab) error {
	return errors.Join(
		compositeReads(ctx, l),
		measureOn(ctx, l, denseIDs(), "cold lists of 10 rows", coldLists),
		measureOn(ctx, l, sparseIDs(), "16 shards, sparse ids", shardFlood),
		measureOn(ctx, l, stringKeys(), "16 shards, string keys", shardFlood),
	)
}
