// Package fleet lets many processes guard a database at the cost of two.
//
//	f, err := fleet.New(client, fleet.Options{})
//	products, err := doorlist.New(ctx, doorlist.Config[int64, Product]{
//		Source: fleet.Table(f, mysql.Table[int64](db, "products", "id")),
//	})
//
// Two processes are readers: they follow the log, scan and sweep. The others are
// members, which get changes, filters and barriers from a reader through Redis,
// and need only the right to read rows.
//
// # Why Redis cannot make an answer wrong
//
//  1. A reader puts changes, losses and answers in one numbered stream (stream.go).
//     A member trusts one unbroken run of one reader's numbers. At a gap, or a
//     frame that it cannot read, its guards drop all they know (session.go).
//  2. A member's barrier is a fresh nonce. The reader begins a barrier of its own
//     after it has received the nonce, and then answers in the stream. So the answer
//     comes after every change that it covers, and no old answer fits (reader.go).
//  3. A subscription begins at an answer in the stream. The filter is copied later,
//     and only grows, so the copy and the stream together have every key (copy.go).
//
// Leases, beacons and timers only decide who reads for whom. If they go wrong,
// work is wasted or guards are open.
package fleet
