// Page is a product page: by slug, in a tenant, with soft deletes, a brand and its
// reviews. The guards are in page.go, and this file writes to their tables. It needs no server:
//
//	go run ./examples/page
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

const schema = `
	PRAGMA journal_mode = WAL;
	CREATE TABLE brands (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
	CREATE TABLE products (id INTEGER PRIMARY KEY, tenant_id INTEGER NOT NULL, slug TEXT NOT NULL,
		name TEXT NOT NULL, brand_id INTEGER NOT NULL REFERENCES brands, deleted_at TEXT);
	CREATE UNIQUE INDEX slugs ON products (tenant_id, slug) WHERE deleted_at IS NULL;
	CREATE TABLE reviews (id INTEGER PRIMARY KEY, product_id INTEGER NOT NULL REFERENCES products,
		stars INTEGER NOT NULL, body TEXT NOT NULL);
	CREATE INDEX reviews_of ON reviews (product_id);
	INSERT INTO brands VALUES (1, 'Acme');
	INSERT INTO products VALUES (1, 7, 'lamp', 'Lamp', 1, NULL)`

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "page-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "shop.db")
	app, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(5000)")
	if err != nil {
		return err
	}
	defer app.Close()
	if _, err := app.ExecContext(ctx, schema); err != nil {
		return err
	}
	db, err := sqlite.Open(ctx, "sqlite:"+path)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := setUp(ctx, db); err != nil {
		return err
	}
	shop, err := newShop(ctx, db)
	if err != nil {
		return err
	}
	defer shop.Close()
	return tour(ctx, app, shop)
}

// setUp installs the triggers, as "doorlist setup" would.
func setUp(ctx context.Context, db *sqlite.DB) error {
	for _, lookup := range []doorlist.Lookup{
		{Table: "products", Key: "tenant_id+slug", Where: notDeleted}, {Table: "brands"}, {Table: "reviews", Key: "product_id", Many: true},
	} {
		plan, err := db.PlanLookupSetup(ctx, lookup)
		if err == nil {
			err = db.Apply(ctx, plan)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tour shows a page after each of some writes, none of which tells the guards anything.
func tour(ctx context.Context, app *sql.DB, shop *Shop) error {
	for _, step := range []struct{ what, write string }{
		{"At first", "SELECT 1"},
		{"Reviewed", "INSERT INTO reviews VALUES (1, 1, 5, 'Bright'), (2, 1, 2, 'Hot')"},
		{"Brand renamed", "UPDATE brands SET name = 'Apex' WHERE id = 1"},
		{"Soft-deleted", "UPDATE products SET deleted_at = datetime() WHERE id = 1"},
		{"Slug used by another tenant", "INSERT INTO products VALUES (2, 8, 'lamp', 'Lantern', 1, NULL)"},
		{"Slug used again", "INSERT INTO products VALUES (3, 7, 'lamp', 'Lamp II', 1, NULL)"},
	} {
		_, err := app.ExecContext(ctx, step.write)
		if err := errors.Join(err, shop.Sync(ctx)); err != nil {
			return err
		}
		page, err := shop.Page(ctx, Slug{7, "lamp"})
		if errors.Is(err, doorlist.ErrNotFound) {
			page = "404"
		} else if err != nil {
			return err
		}
		fmt.Printf("%s: %s\n", step.what, page)
	}
	return nil
}
