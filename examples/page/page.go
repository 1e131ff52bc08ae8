package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/sqlite"
)

// A Slug is what a visitor types. Its fields are in the order of the key's columns.
type Slug struct {
	Tenant int64
	Slug   string
}

// A Product is a row of products, joined with its brand.
type Product struct {
	ID, BrandID int64
	Name, Brand string
}

// A Review is a row of reviews. Its fields name the columns to read.
type Review struct {
	Stars int
	Body  string
}

// A Shop renders product pages.
type Shop struct {
	products *doorlist.Guard[Slug, Product]
	reviews  *doorlist.Guard[int64, []Review]
}

const notDeleted = "deleted_at IS NULL"

func newShop(ctx context.Context, db *sqlite.DB) (*Shop, error) {
	products, err := doorlist.New(ctx, doorlist.Config[Slug, Product]{
		Source: sqlite.Table[Slug](db, "products", "tenant_id", "slug"),
		Where:  notDeleted,
		Load:   loadProducts(db.SQL()),
		DependsOn: []doorlist.Dependency[Product]{
			doorlist.ByValue("brands", "id", func(p Product) []int64 { return []int64{p.BrandID} }),
		},
	})
	if err != nil {
		return nil, err
	}
	// Reviews are a list of their own: they need no SQL, and a new one leaves the product cached.
	reviews, err := doorlist.New(ctx, doorlist.Config[int64, []Review]{Source: sqlite.List[int64](db, "reviews", "product_id")})
	if err != nil {
		return nil, errors.Join(err, products.Close())
	}
	return &Shop{products, reviews}, nil
}

func loadProducts(db *sql.DB) doorlist.LoadFunc[Slug, Product] {
	return func(ctx context.Context, slugs []Slug) (map[Slug]Product, error) {
		var args []any
		for _, s := range slugs {
			args = append(args, s.Tenant, s.Slug)
		}
		rows, err := db.QueryContext(ctx, `
			SELECT tenant_id, slug, p.id, brand_id, p.name, b.name FROM products p JOIN brands b ON b.id = brand_id
			WHERE `+notDeleted+` AND (tenant_id, slug) IN (VALUES (?, ?)`+strings.Repeat(", (?, ?)", len(slugs)-1)+")", args...)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		found := map[Slug]Product{}
		for rows.Next() {
			var s Slug
			var p Product
			if err := rows.Scan(&s.Tenant, &s.Slug, &p.ID, &p.BrandID, &p.Name, &p.Brand); err != nil {
				return nil, err
			}
			found[s] = p
		}
		return found, rows.Err()
	}
}

// Page returns a product's page, or [doorlist.ErrNotFound].
func (s *Shop) Page(ctx context.Context, slug Slug) (string, error) {
	p, err := s.products.Get(ctx, slug)
	if err != nil {
		return "", err
	}
	reviews, err := s.reviews.Get(ctx, p.ID)
	if err != nil && !errors.Is(err, doorlist.ErrNotFound) { // an empty list is "not found"
		return "", err
	}
	return fmt.Sprintf("%s by %s, reviews %v", p.Name, p.Brand, reviews), nil
}

// Sync waits until pages reflect the writes so far.
func (s *Shop) Sync(ctx context.Context) error {
	return errors.Join(s.products.Sync(ctx), s.reviews.Sync(ctx))
}

// Close stops the guards.
func (s *Shop) Close() error { return errors.Join(s.products.Close(), s.reviews.Close()) }
