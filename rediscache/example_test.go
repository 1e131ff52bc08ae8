package rediscache_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/rediscache"
)

type Product struct {
	Name  string
	Cents int
}

func Example() {
	ctx := context.Background()
	var table doorlist.Source[int64] // such as mysql.Table[int64](db, "products", "id")
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379", ContextTimeoutEnabled: true})
	products, err := doorlist.New(ctx, doorlist.Config[int64, Product]{
		Source: table,
		Cache:  rediscache.New(client, rediscache.Options[Product]{}),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	defer products.Close()

	// If another process has loaded the row, it comes from Redis.
	result := products.Lookup(ctx, 42)
	fmt.Println(result.Value.Name, result.Tier)
}
