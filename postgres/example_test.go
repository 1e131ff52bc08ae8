package postgres_test

import (
	"context"
	"fmt"
	"log"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/postgres"
)

func Example() {
	ctx := context.Background()
	db, err := postgres.Open(ctx, "postgres://doorlist:secret@localhost/shop")
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	type Product struct {
		Name  string
		Cents int `db:"price_in_cents"`
	}
	products, err := doorlist.New(ctx, doorlist.Config[int64, Product]{Source: postgres.Table[int64](db, "products", "id")})
	if err != nil {
		log.Print(err)
		return
	}
	defer products.Close()
	fmt.Println(products.Get(ctx, 42))
}

// The table's owner publishes it once, as "doorlist setup" does.
func ExampleDB_PlanSetup() {
	ctx := context.Background()
	db, err := postgres.Open(ctx, "postgres://owner:secret@localhost/shop")
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	plan, err := db.PlanSetup(ctx, "products", "id")
	if err == nil {
		fmt.Println(plan.Notes) // what it will cost writers
		err = db.Apply(ctx, plan)
	}
	if err != nil {
		log.Print(err)
	}
}
