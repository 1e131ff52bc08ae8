// Package doorlist shields a SQL table from floods of absent keys, from the
// stampede on an expired hot key, and from many keys expiring at once. It never
// says "not found" for a row that exists.
//
// A [Guard] follows the table's changes, so it knows which keys exist, and it
// caches their rows:
//
//	db, err := mysql.Open(ctx, url)
//	products, err := doorlist.New(ctx, doorlist.Config[int64, Product]{
//		Source: mysql.Table[int64](db, "products", "id"),
//	})
//	p, err := products.Get(ctx, 42)
//
// A lookup goes down these tiers until one answers:
//
//  1. The key [Rules] refuse a malformed key.
//  2. The local cache returns a row.
//  3. The filter, or a not-found marker, says that the key is absent. That
//     answer waits for the barrier: one query, shared by all waiting lookups,
//     which proves that no committed insert is still on its way.
//  4. The shared [Cache], if there is one, returns a row or a marker.
//  5. The source, or a Load of yours, reads the database: once per key, in
//     batches, inside the budget.
package doorlist
