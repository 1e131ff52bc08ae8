// Package announce guards a store that has no change feed, such as a document
// database or another team's service. The application lists the keys, and
// wraps each write, which announces the key before and after the commit:
//
//	store, err := announce.Open(announce.Options{})
//	users, err := announce.NewTable(store, announce.Config[string]{Name: "users", Keys: listUsers})
//	guard, err := doorlist.New(ctx, doorlist.Config[string, User]{Source: users, Load: loadUsers})
//	err = users.Write(ctx, "ada", func(ctx context.Context) error { return save(ctx, ada) })
//
// Between its announcements a key is pending: never rejected, never cached, and
// part of any rebuild. So a writer that crashes after its commit hides nothing.
//
// Choosing this package is your statement that every write is announced. A row
// written any other way is "not found" until [Table.Rescan], a rebuild, or the
// guard's next sweep, for which it calls [Config.Keys] now and then.
//
// Alone, a [Store] serves one process. With a [Feed], such as that of package
// redisfeed, it serves a fleet.
package announce
