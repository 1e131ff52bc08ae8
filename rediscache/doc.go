// Package rediscache lets the guards of many processes share values and not-found markers
// in Redis or Valkey: one server, Sentinel or Cluster.
//
//	products, err := doorlist.New(ctx, doorlist.Config[int64, Product]{
//		Source: mysql.Table[int64](db, "products", "id"),
//		Cache:  rediscache.New(client, rediscache.Options[Product]{}),
//	})
//
// A key is loaded once for all, and a new process is served from
// Redis. Redis may die, hang, evict, be flushed or go back in time: lookups then
// go to the database, inside its budget, and no answer is wrong.
//
// # Why no stale value survives
//
// A table's entries are split into shards, each in one hash slot with a record
// of every guard that uses it. A guard removes each changed key once the change
// is visible, and in the same script writes in its record how far it has come.
// It takes an entry only as of that record. If Redis goes back, the record goes
// back with the entries; a guard that finds a gap starts a new generation, which
// voids them all.
//
// In a [github.com/doorlist-go/doorlist/fleet], the guards of one reader get the same
// changes under the same numbers. Whoever removes them records that number too, and
// a member moves its own record past them, with no removal, in a script that finds
// the number still there.
//
// Only the holder of a lease may store an entry. The lease is granted before the
// load and removed with the key, so a load that raced a change stores nothing.
//
// A new guard has removed nothing. It takes no entry until a running one has
// seen it, passed a barrier, removed what that brought, and admitted it. With
// nobody to admit it, it starts a new generation.
package rediscache
