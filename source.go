package doorlist

import "context"

// A Source is one table, looked up by keys of type K. Packages mysql, postgres
// and sqlite provide sources; package doorlisttest checks a new one.
type Source[K Key] interface {
	// Database returns the barrier and the budget that the table shares with
	// the other tables on its feed. It is the same on every call.
	Database() *Database

	// Follow checks that the table can be guarded and starts to deliver its
	// changes to sink. Each commit is either delivered, or visible to reads once
	// a later [Feed.Settle] has returned. ctx bounds the call alone.
	//
	// After [Sink.Lost] the guard closes the subscription and calls Follow again,
	// with a new sink, until it succeeds.
	Follow(ctx context.Context, sink Sink) (Subscription, error)
}

// A Describer is a [Source] that can describe its table without following it.
// Its guard serves the table, open, while Follow fails, and calls Follow again
// about once a second. Only a [setup.RefusalError] that is server-wide makes
// [New] fail.
//
// So its Follow does not wait for others. Behind a transaction, a lock or a lack
// of slots it returns within about a second, with an error that gives the cause
// and the fix, and keeps whatever progress it has made for the next call.
type Describer interface {
	// Describe needs only the right to read the table. It fails if the table or
	// its key is wrong, or if the server's rows cannot be trusted, as a replica's.
	// A guard whose table it comes to refuse fails its loads.
	Describe(ctx context.Context) (Table, error)
}

// A Subscription is a table as it stood when [Source.Follow] was called.
type Subscription interface {
	// Table describes the table. It makes no query.
	Table() Table

	// Scan passes emit the key of every row that is not written during the call, a
	// chunk at a time. It may repeat one, and pass any other that is there at some
	// time. It runs one query at a time and holds no lock between queries. emit keeps
	// neither the slice nor its strings, and is prompt unless the table has [Table.PausableScan].
	Scan(ctx context.Context, emit func(ids []ID) error) error

	// Close stops the delivery of changes.
	Close()
}

// Table is what a guard must know of a table.
type Table struct {
	// Name labels the table in logs, errors and [Stats].
	Name string

	// Scope names the database and the lookup the same way in every
	// process that reaches them, and differently from any other. It keeps the
	// entries of a shared [Cache] apart, and holds no password.
	Scope string

	// Rows estimates the number of rows. It may be far off, or zero.
	Rows int64

	// Kind is the type of the key column. A composite key is [Text], spelled as by
	// [JoinKey], and Parts has the types of its columns.
	Kind  Kind
	Parts []Kind

	// Binary are the [Text] columns that hold bytes. A [16]byte is then those
	// bytes, and otherwise the text of a UUID in lower case, with hyphens.
	Binary PartSet

	// Variant is set by the guard, for a [Cache]. It names the columns that the
	// source reads into a value, and is empty if a Load of the user's reads it.
	Variant string

	// Identify, for a [Text] column, appends key's identity to dst. An identity
	// may be too coarse, never too fine: a key that can find a row has the identity
	// of that row's key. It serves to reject keys and to drop what is cached, not to
	// answer. Nil means that keys are equal when their bytes are.
	//
	// It returns [ErrUnjudged] for a key that only the database can compare, and
	// an error that wraps [ErrInvalidKey] for one that the column cannot hold,
	// which might make a whole batched query fail. It runs on every lookup, so
	// it must be quick, safe for concurrent use, and make no query.
	Identify func(dst []byte, key string) ([]byte, error)

	// Exact reports whether equality is proven for a key that Identify accepts:
	// all exact keys of one identity find the same row, under any query plan and
	// any Load, or all find none. They share what is cached. Any other key is
	// answered only by what the database said of that very spelling. Nil means
	// that no key is exact. The same conditions hold for it as for Identify.
	Exact func(key string) bool

	// Fingerprint differs whenever Identify or Exact might, among the tables of one
	// database. Guards share a filter only if theirs are equal.
	Fingerprint string

	// PausableScan says that Scan holds no connection, lock or snapshot while emit
	// runs. A sweep for writes that bypass the feed then rests between chunks,
	// rather than between whole scans.
	PausableScan bool

	// Filter, if set, stands in for the filter that the guard would build in
	// its own memory. The guard then never calls Scan.
	Filter RemoteFilter
}

// A RemoteFilter is a filter that a source keeps outside the process.
type RemoteFilter interface {
	// Prepare returns once the filter holds every key. It builds the filter if
	// there is none, or if rebuild is set.
	Prepare(ctx context.Context, rebuild bool) error

	// Has sets found[i] for ids[i]. The barrier comes before it, so a false must
	// hold for every key that was delivered or held before the call. On an error
	// the guard asks the database; [Sink.Lost] makes it call Prepare again.
	Has(ctx context.Context, ids []ID, found []bool) error
}

// Kind is the type of a key column.
type Kind uint8

// The kinds of key column.
const (
	Signed   Kind = iota + 1 // integers of any width
	Unsigned                 // the same, up to the largest uint64
	Text                     // anything looked up as a string: text, bytes, UUIDs
)

// An ID is a stored key as the database compares it.
type ID struct {
	// Int is the key of an integer column; an unsigned one keeps its bits.
	Int int64
	// Text is the identity of the key of a [Text] column: see [Table.Identify].
	Text string
}

// A Sink receives the changes to one table. Its methods are safe for concurrent
// use, make no query, never call back into the source, and do not keep a slice.
//
// A change may be delivered before it is visible to reads, provided that
// [Feed.Settle] waits for it, and may be delivered more than once.
type Sink interface {
	// Written reports keys that were inserted or whose rows were updated.
	Written(ids ...ID)

	// Deleted reports the keys of rows that were deleted, or updated to another key.
	// Other rows may still have them.
	Deleted(ids ...ID)

	// DropValues reports that any row may have been updated or deleted, as by
	// a foreign-key cascade, but that no key was added.
	DropValues()

	// Hold reports keys that are being written, by a commit that may come at any
	// time until release is called. In between they are neither rejected nor
	// cached. With no ids it reports an insert whose key is not known yet, and
	// nothing is rejected; pass that key to Written before the release.
	Hold(ids ...ID) (release func())

	// Lost reports that a change may have been missed, or that the table is no
	// longer as described. The guard drops what it knows and starts again.
	//
	// A source that merely cannot reach its database does not call Lost: its
	// [Feed.CatchUp] fails, and the guard keeps its values to serve as stale.
	// Once back, it resumes if it can prove that it missed nothing, or calls Lost.
	Lost(reason error)
}

// A Feed is the stream of changes of one database, shared by its tables.
// Neither method runs concurrently with itself.
type Feed interface {
	// CatchUp is the barrier. It returns nil once every commit that returned, or that
	// a read could see, before the call has been delivered, or its table's sink has been told
	// [Sink.Lost]. On an idle database it should cost one trivial query.
	CatchUp(ctx context.Context) error

	// Settle returns nil once every commit that the feed had passed before the
	// call, in any table, is visible to new reads. A database logs a commit
	// before it shows it, so a read made just after a change arrives can still
	// see the old row.
	Settle(ctx context.Context) error
}
