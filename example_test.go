package doorlist_test

import (
	"context"
	"fmt"
	"log"

	"github.com/doorlist-go/doorlist"
)

// A Product is a row. Its fields name the columns to read.
type Product struct {
	ID   int64
	Name string
}

// A guard needs only a table. It hears of every write, whoever makes it.
func Example() {
	ctx := context.Background()
	table := newShop() // stands for mysql.Table[int64](db, "products", "id"), or postgres's or sqlite's

	products, err := doorlist.New(ctx, doorlist.Config[int64, Product]{Source: table})
	if err != nil {
		log.Panic(err)
	}
	defer products.Close()

	_, err = products.Get(ctx, 3)
	fmt.Println(err)
	table.Put("3", "rug") // an INSERT
	fmt.Println(products.Get(ctx, 3))
	// Output:
	// not found
	// {3 rug} <nil>
}

func ExampleGuard_Lookup() {
	ctx := context.Background()
	products, _ := guardShop(doorlist.Rules{Min: new(int64(1))})
	defer products.Close()

	for _, id := range []int64{1, 1, 99, -5} {
		r := products.Lookup(ctx, id)
		fmt.Printf("%d: %q, %v, from %v\n", id, r.Value.Name, r.Err, r.Tier)
	}
	// Output:
	// 1: "lamp", <nil>, from database
	// 1: "lamp", <nil>, from local
	// 99: "", not found, from filter
	// -5: "", invalid key: out of range, from rules
}

// Absent keys in a loop would each wait for a barrier. A batch shares one.
func ExampleGuard_GetMany() {
	products, _ := guardShop(doorlist.Rules{})
	defer products.Close()

	fmt.Println(products.GetMany(context.Background(), []int64{1, 2, 98, 99}))
	// Output: map[1:{1 lamp} 2:{2 desk}] <nil>
}

// An insert is found at once. An update reaches the cache a moment after its
// commit, so a request that must read its own write waits for that.
func ExampleGuard_Sync() {
	ctx := context.Background()
	products, table := guardShop(doorlist.Rules{})
	defer products.Close()

	fmt.Println(products.Get(ctx, 1))
	table.Put("1", "floor lamp") // an UPDATE
	if err := products.Sync(ctx); err != nil {
		products.Invalidate(1)
	}
	fmt.Println(products.Get(ctx, 1))
	// Output:
	// {1 lamp} <nil>
	// {1 floor lamp} <nil>
}

// A program that has its own cache can use the filter alone.
func ExampleGuard_MayExist() {
	ctx := context.Background()
	products, _ := guardShop(doorlist.Rules{})
	defer products.Close()

	fmt.Println(products.MayExist(ctx, 1))
	fmt.Println(products.MayExist(ctx, 99))
	// Output:
	// true <nil>
	// false <nil>
}
