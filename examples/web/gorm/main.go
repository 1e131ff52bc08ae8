// This program guards the table of a GORM model.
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
	doorgorm "github.com/doorlist-go/doorlist/gorm"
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
	// An application would keep its own pool. This one borrows doorlist's, to need only one URL.
	orm, err := gorm.Open(gormmysql.New(gormmysql.Config{Conn: db.SQL()}))
	if err != nil {
		log.Fatal(err)
	}

	// The model gives the table, its key and its columns.
	products, err := doorgorm.New(ctx, orm, doorlist.Config[int64, Product]{Source: mysql.Table[int64](db, "")})
	if err != nil {
		log.Fatal(err)
	}
	// From here on, Get reflects each write through orm once that has returned.
	if err := orm.Use(doorgorm.ReadYourWrites(products)); err != nil {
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
