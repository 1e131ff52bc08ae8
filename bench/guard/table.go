package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/mysql"
)

type key interface{ int64 | string | item }

type product struct {
	Name  string
	Price int64
}

// A keyShape is one way to number a table's rows.
type keyShape[K key] struct {
	name, table string
	column      string // the key's SQL type
	expression  string // the key of row number seq

	// absent returns the i-th of n keys that no table has and no other call returns.
	absent func(n int) func(i int) K
}

func absentIntegers(int) func(int) int64 {
	first := 1<<61 + rand.Int64N(1<<60)
	return func(i int) int64 { return first + int64(i) }
}

// denseIDs are 80% dense. Their flood is of ids just above the table's.
func denseIDs() keyShape[int64] {
	next := int64(1 << 25)
	return keyShape[int64]{"dense ids", "dense", "BIGINT", "seq * 5 DIV 4", func(n int) func(int) int64 {
		first := next
		next += int64(n)
		return func(i int) int64 { return first + int64(i) }
	}}
}

func sparseIDs() keyShape[int64] {
	return keyShape[int64]{"sparse ids", "sparse", "BIGINT", "CAST(CONV(LEFT(MD5(seq), 15), 16, 10) AS SIGNED)", absentIntegers}
}

// stringKeys are 16 hexadecimal digits under the default collation.
func stringKeys() keyShape[string] {
	return keyShape[string]{"string keys", "strings", "VARCHAR(32)", "LEFT(MD5(seq), 16)", func(n int) func(int) string {
		random := make([]byte, 0, n/2+24)
		for len(random) < n/2+16 {
			random = binary.LittleEndian.AppendUint64(random, rand.Uint64())
		}
		text := hex.EncodeToString(random)
		return func(i int) string { return text[i : i+16] }
	}}
}

// A table is a filled table, and the application's way to read it.
type table[K key] struct {
	keyShape[K]
	*lab
	db    *mysql.DB
	pool  *sql.DB // the application's, for the peers and for Load alike
	one   *sql.Stmt
	keys  []K    // in random order
	match string // finds the row of a composite key
}

func (l *lab) create(ctx context.Context, name, column, expression string, rows int) error {
	_, err := l.mariadb.Admin.ExecContext(ctx, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (id %s PRIMARY KEY, name MEDIUMTEXT NOT NULL, price BIGINT NOT NULL)
		SELECT %s AS id, CONCAT('product ', seq) AS name, seq AS price FROM seq_1_to_%d ORDER BY 1; ANALYZE TABLE %[1]s`, name, column, expression, rows))
	return err
}

// withTable runs work on a table of the given shape, if any of names is wanted.
func withTable[K key](ctx context.Context, l *lab, shape keyShape[K], names []string, work func(context.Context, *table[K]) error) error {
	if !l.Wants(names...) {
		return nil
	}
	if err := l.create(ctx, shape.table, shape.column, shape.expression, l.rows); err != nil {
		return err
	}
	t := &table[K]{keyShape: shape, lab: l}
	return t.use(ctx, func() (err error) {
		if t.keys, err = column[K](ctx, t.pool, "SELECT id FROM "+shape.table); err != nil {
			return err
		}
		rand.Shuffle(len(t.keys), func(i, j int) { t.keys[i], t.keys[j] = t.keys[j], t.keys[i] })
		return work(ctx, t)
	})
}

// use connects to the table for the time of work.
func (t *table[K]) use(ctx context.Context, work func() error) (err error) {
	if t.db, err = mysql.Open(ctx, t.mariadb.URL()); err != nil {
		return err
	}
	defer t.db.Close()
	if err := t.connect(ctx, t.mariadb.DSN()); err != nil {
		return err
	}
	defer t.pool.Close()
	return work()
}

func (t *table[K]) connect(ctx context.Context, dsn string) (err error) {
	if t.pool, err = sql.Open("mysql", dsn+"?interpolateParams=true"); err != nil {
		return err
	}
	t.pool.SetMaxOpenConns(32)
	t.pool.SetMaxIdleConns(32)
	t.one, err = t.pool.PrepareContext(ctx, "SELECT name, price FROM "+t.table+" WHERE "+cmp.Or(t.match, "id = ?"))
	return err
}

func column[T any](ctx context.Context, pool *sql.DB, query string) (values []T, err error) {
	rows, err := pool.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var v T
		if err := rows.Scan(&v); err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, rows.Err()
}

// query reads one row with a prepared statement.
func (t *table[K]) query(ctx context.Context, k K) (p product, err error) {
	args := []any{k}
	if pair, ok := args[0].(item); ok {
		args = []any{pair.Tenant, pair.SKU}
	}
	if err = t.one.QueryRowContext(ctx, args...).Scan(&p.Name, &p.Price); errors.Is(err, sql.ErrNoRows) {
		err = doorlist.ErrNotFound
	}
	return p, err
}

func (t *table[K]) load(ctx context.Context, keys []K) (map[K]product, error) {
	args := make([]any, len(keys))
	for i, k := range keys {
		args[i] = k
	}
	rows, err := t.pool.QueryContext(ctx, "SELECT id, name, price FROM "+t.table+" WHERE id IN (?"+strings.Repeat(",?", len(keys)-1)+")", args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	found := make(map[K]product, len(keys))
	var k K
	var p product
	for rows.Next() {
		if err := rows.Scan(&k, &p.Name, &p.Price); err != nil {
			return nil, err
		}
		found[k] = p
	}
	return found, rows.Err()
}

type config[K key] = doorlist.Config[K, product]

// guard returns a live guard of the table, with defaults but for what c sets.
func (t *table[K]) guard(ctx context.Context, c config[K]) (*doorlist.Guard[K, product], error) {
	if c.Source == nil {
		c.Source = mysql.Table[K](t.db, t.table, "id")
	}
	c.Load = t.load
	return liveGuard(ctx, c)
}

func liveGuard[K doorlist.Key, V any](ctx context.Context, c doorlist.Config[K, V]) (*doorlist.Guard[K, V], error) {
	g, err := doorlist.New(ctx, c)
	if err != nil {
		return nil, err
	}
	return g, g.Ready(ctx)
}

// queries returns how many statements the server has run, by its own count.
func (l *lab) queries(ctx context.Context) (n float64, err error) {
	var name string
	err = l.mariadb.Admin.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Questions'").Scan(&name, &n)
	return n, err
}
