// Package demo makes a SQLite shop, and compares ways of protecting it from a
// flood. Every figure that it reports is counted in the run.
package demo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	_ "modernc.org/sqlite" // the driver of the shop's own connection

	"github.com/doorlist-go/doorlist/internal/app/config"
	"github.com/doorlist-go/doorlist/internal/app/database"
)

// A table's rows are numbered from 1, and made by SQL from their numbers.
type table struct {
	name   string
	create string
	row    string // the values of row number n
	key    func(n int64) string

	rows int64        // at the start
	last atomic.Int64 // the number of the last row so far
}

// A Shop is a temporary database of products, whose dense ids get an exact
// bitmap, and of coupons, whose text codes get a Bloom filter.
type Shop struct {
	dir               string
	writer            *sql.DB // stands for another program: doorlist is not told what it does
	products, coupons *table
}

// NewShop makes a shop with empty tables, for the given number of products.
func NewShop(ctx context.Context, products int64) (*Shop, error) {
	dir, err := os.MkdirTemp("", "doorlist-demo-")
	if err != nil {
		return nil, fmt.Errorf("make the demo's folder: %w", err)
	}
	s := &Shop{
		dir: dir,
		products: &table{
			name: "products", rows: products,
			create: "(id INTEGER PRIMARY KEY, name TEXT, price REAL)",
			row:    "n, 'Product ' || n, (n * 7919 % 20000 + 99) / 100.0",
			key:    func(n int64) string { return strconv.FormatInt(n, 10) },
		},
		coupons: &table{
			name: "coupons", rows: products / 20,
			create: "(code TEXT PRIMARY KEY, percent_off INTEGER) WITHOUT ROWID",
			row:    "printf('SAVE-%06d', n), n % 8 * 5 + 5",
			key:    func(n int64) string { return fmt.Sprintf("SAVE-%06d", n) },
		},
	}
	if s.writer, err = sql.Open("sqlite", s.Path()); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s.writer.SetMaxOpenConns(1)
	schema := []string{"PRAGMA busy_timeout = 5000", "PRAGMA synchronous = OFF"}
	for _, t := range s.tables() {
		schema = append(schema, "CREATE TABLE "+t.name+" "+t.create)
	}
	if _, err := s.writer.ExecContext(ctx, strings.Join(schema, ";")); err != nil {
		return nil, errors.Join(fmt.Errorf("make the demo's tables: %w", err), s.Close())
	}
	return s, nil
}

// Path returns that of the database file.
func (s *Shop) Path() string { return filepath.Join(s.dir, "shop.db") }

// Configure points c at the shop's tables, and keeps BF.* filters in its folder.
func (s *Shop) Configure(c *config.Config) {
	c.DB, c.Data, c.Tables = s.url(), filepath.Join(s.dir, "filters"), nil
	for _, t := range s.tables() {
		c.Tables = append(c.Tables, config.TableSettings{Name: t.name, Columns: []string{"*"}})
	}
}

// Fill inserts the rows, and then does what "doorlist setup" does. It tells
// progress how many products it has just added.
func (s *Shop) Fill(ctx context.Context, progress func(rows int)) error {
	const chunk = 50_000
	for _, t := range s.tables() {
		for t.last.Load() < t.rows {
			n := min(chunk, t.rows-t.last.Load())
			last := t.last.Add(n)
			if err := s.insert(ctx, t, last-n+1, last); err != nil {
				return err
			}
			if t == s.products {
				progress(int(n))
			}
		}
	}
	if _, err := s.writer.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	db, err := database.Open(ctx, s.url(), database.Triggers)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, t := range s.tables() {
		plan, err := db.PlanSetup(ctx, t.name, "")
		if err != nil {
			return err
		}
		if err := db.Apply(ctx, plan); err != nil {
			return err
		}
	}
	return nil
}

// Close deletes the shop.
func (s *Shop) Close() error { return errors.Join(s.writer.Close(), os.RemoveAll(s.dir)) }

func (s *Shop) url() string { return "sqlite:" + s.Path() }

func (s *Shop) tables() []*table { return []*table{s.products, s.coupons} }

// insert commits the rows numbered first to last. It replaces any that the user has added.
func (s *Shop) insert(ctx context.Context, t *table, first, last int64) error {
	_, err := s.writer.ExecContext(ctx,
		"WITH RECURSIVE numbers(n) AS (SELECT ? UNION ALL SELECT n + 1 FROM numbers WHERE n < ?) "+
			"INSERT OR REPLACE INTO "+t.name+" SELECT "+t.row+" FROM numbers", first, last)
	if err != nil {
		return fmt.Errorf("insert into the demo's %s: %w", t.name, err)
	}
	return nil
}
