// Products shows the library on a table of products. It needs no server:
//
//	go run ./examples/products
//
// For MySQL or PostgreSQL, use package mysql or postgres in place of sqlite.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/sqlite"
)

// A Product is a row of the table. Its fields name the columns to read.
type Product struct {
	ID   int64
	Name string
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "products-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := makeShop(ctx, filepath.Join(dir, "shop.db"))
	if err != nil {
		return err
	}
	defer db.Close()

	products, err := doorlist.New(ctx, doorlist.Config[int64, Product]{
		Source: sqlite.Table[int64](db, "products", "id"),
	})
	if err != nil {
		return err
	}
	defer products.Close()
	if err := products.Ready(ctx); err != nil { // optional: answers are right before it too
		return err
	}
	show := func(id int64) {
		switch r := products.Lookup(ctx, id); { // Get is the same, without the tier
		case r.Err == nil:
			fmt.Printf("%d: %s (%v)\n", id, r.Value.Name, r.Tier)
		case errors.Is(r.Err, doorlist.ErrNotFound):
			fmt.Printf("%d: no such product (%v)\n", id, r.Tier)
		default:
			fmt.Printf("%d: %v\n", id, r.Err)
		}
	}

	fmt.Println("A row is loaded once, and an absent key never:")
	show(1)
	show(1)
	show(3)

	fmt.Println("A new row is found at once, whoever inserts it:")
	if _, err := db.SQL().ExecContext(ctx, "INSERT INTO products VALUES (3, 'Chair')"); err != nil {
		return err
	}
	show(3)

	fmt.Println("An update drops the cached row, and Sync waits for that:")
	if _, err := db.SQL().ExecContext(ctx, "UPDATE products SET name = 'Torch' WHERE id = 1"); err != nil {
		return err
	}
	if err := products.Sync(ctx); err != nil {
		return err
	}
	show(1)
	return nil
}

// makeShop makes the table, and installs its triggers as "doorlist setup" would.
func makeShop(ctx context.Context, path string) (*sqlite.DB, error) {
	raw, err := sql.Open("sqlite", path)
	if err != nil {
		return nil, err
	}
	defer raw.Close()
	if _, err := raw.ExecContext(ctx, `
		PRAGMA journal_mode = WAL;
		CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
		INSERT INTO products VALUES (1, 'Lamp'), (2, 'Desk')`); err != nil {
		return nil, err
	}

	db, err := sqlite.Open(ctx, "sqlite:"+path)
	if err != nil {
		return nil, err
	}
	plan, err := db.PlanSetup(ctx, "products", "id")
	if err == nil {
		err = db.Apply(ctx, plan)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}
