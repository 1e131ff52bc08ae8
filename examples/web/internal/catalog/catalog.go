// Package catalog is the part that the web examples share: a guard on the table
// products, for handlers that keep their own queries.
package catalog

import (
	"context"
	"errors"
	"os"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/mysql"
)

// Open connects to $DOORLIST_DB and guards its products. Both last as long as the process.
func Open(ctx context.Context) (*mysql.DB, *doorlist.Guard[int64, struct{}], error) {
	db, err := mysql.Open(ctx, os.Getenv("DOORLIST_DB"))
	if err != nil {
		return nil, nil, err
	}
	// The middleware needs no values, and an empty struct reads the key alone.
	guard, err := doorlist.New(ctx, doorlist.Config[int64, struct{}]{Source: mysql.Table[int64](db, "products", "id")})
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return db, guard, nil
}
