package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
	"github.com/doorlist-go/doorlist/middleware"
)

func Example() {
	ctx := context.Background()
	products, err := doorlist.New(ctx, doorlist.Config[int64, string]{
		Source: faketable.Integers(100).NewFeed(), // in a real program, mysql.Table or its like
		Load:   func(context.Context, []int64) (map[int64]string, error) { return nil, nil },
		Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Fatal(err)
	}
	shield, err := middleware.New(products, middleware.Config{RateLimit: 20})
	if err := errors.Join(err, products.Ready(ctx)); err != nil {
		log.Fatal(err)
	}
	defer products.Close()

	mux := http.NewServeMux()
	mux.Handle("GET /products/{id}", shield.Wrap("id", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "the product's page")
	})))
	for _, path := range []string{"/products/42", "/products/4200", "/products/abc"} {
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 200 the product's page
	// 404 Not Found
	// 400 Bad Request
}
