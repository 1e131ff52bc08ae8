package doorlist

import "errors"

// The errors of a lookup, apart from those of Load and of the caller's context.
// Test for them with [errors.Is].
var (
	// ErrNotFound means that the table has no such row. It is never a guess.
	ErrNotFound = errors.New("not found")

	// ErrInvalidKey means that the key breaks the [Rules], or cannot be a key of
	// the column. It costs no query.
	ErrInvalidKey = errors.New("invalid key")

	// ErrTooManyRows means that a key's list is longer than [Config.MaxRows] or
	// takes over 16 MiB, or that a key which should be unique has several rows.
	ErrTooManyRows = errors.New("too many rows")

	// ErrOverloaded means that the database's budget is spent and its queue full.
	ErrOverloaded = errors.New("overloaded: the database's budget is spent")

	// ErrClosed means that the guard was closed.
	ErrClosed = errors.New("the guard is closed")
)

// ErrUnjudged is how [Table.Identify] says that only the database can compare
// a key. Such a key always goes to the database, and is never cached.
var ErrUnjudged = errors.New("only the database can compare this key")

// ErrBatchTooLarge is how a load of several keys says that their rows would take
// too much memory at once. The guard asks for them again, fewer at a time.
var ErrBatchTooLarge = errors.New("the rows of these keys are too large to load together")
