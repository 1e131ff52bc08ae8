// This program loads rows through GORM, and lets the guard cache them. A Load
// is for what the source cannot do by itself, such as GORM's hooks and scopes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/middleware"
	"github.com/doorlist-go/doorlist/mysql"
	"github.com/doorlist-go/doorlist/prom"
)

// A Product is a row of the table.
type Product struct {
	ID   int64  `json:"-"`
	Name string `json:"name"`
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to serve on")
	flag.Parse()
	ctx := context.Background()
	db, err := mysql.Open(ctx, os.Getenv("DOORLIST_DB"))
	if err != nil {
		log.Fatal(err)
	}
	// GORM borrows doorlist's pool, so that it reads the primary that the guard follows.
	orm, err := gorm.Open(gormmysql.New(gormmysql.Config{Conn: db.SQL()}))
	if err != nil {
		log.Fatal(err)
	}

	products, err := doorlist.New(ctx, doorlist.Config[int64, Product]{
		Source: mysql.Table[int64](db, "products", "id"),
		Load: func(ctx context.Context, ids []int64) (map[int64]Product, error) {
			rows, err := gorm.G[Product](orm).Where("id IN ?", ids).Find(ctx)
			found := make(map[int64]Product, len(rows))
			for _, p := range rows {
				found[p.ID] = p
			}
			return found, err
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Get rejects absent ids by itself. The middleware adds the rate limit.
	shield, err := middleware.New(products, middleware.Config{RateLimit: 20})
	if err != nil {
		log.Fatal(err)
	}
	prometheus.MustRegister(prom.NewCollector(products, "products"))

	http.Handle("GET /products/{id}", shield.Wrap("id", showProduct(products)))
	http.Handle("GET /metrics", promhttp.Handler())
	log.Fatal(http.ListenAndServe(*listen, nil))
}

func showProduct(products *doorlist.Guard[int64, Product]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // the middleware has checked it
		switch p, err := products.Get(r.Context(), id); {
		case errors.Is(err, doorlist.ErrNotFound):
			http.NotFound(w, r)
		case err != nil:
			log.Print(err)
			http.Error(w, "try again", http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(p)
		}
	}
}
