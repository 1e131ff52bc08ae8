package sqlite_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/sqlite"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "shop")
	check(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "shop.db")

	// The application's own connection, which knows nothing of the guard.
	app, err := sql.Open("sqlite", path)
	check(err)
	defer app.Close()
	_, err = app.Exec("PRAGMA journal_mode = WAL; CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT)")
	check(err)

	db, err := sqlite.Open(ctx, "sqlite:"+path)
	check(err)
	defer db.Close()
	plan, err := db.PlanSetup(ctx, "products", "id") // once, as "doorlist setup" does
	check(err)
	check(db.Apply(ctx, plan))

	products, err := doorlist.New(ctx, doorlist.Config[string, json.RawMessage]{
		Source:  sqlite.Table[string](db, "products", "id"),
		Columns: []string{"name"},
	})
	check(err)
	defer products.Close()

	_, err = products.Get(ctx, "42")
	fmt.Println(errors.Is(err, doorlist.ErrNotFound))

	_, err = app.Exec("INSERT INTO products VALUES (42, 'lamp')")
	check(err)
	row, err := products.Get(ctx, "42")
	fmt.Println(string(row), err)
	// Output:
	// true
	// {"id":42,"name":"lamp"} <nil>
}
