package doorlist

import "github.com/doorlist-go/doorlist/internal/core/keytext"

// A Lookup says how the rows of a table are found.
type Lookup struct {
	Table string
	// Key names up to 8 columns, joined by "+". Empty, it is the whole primary key.
	Key string
	// Many makes it a list: a key has any number of rows.
	Many bool
	// Where is [Config.Where].
	Where string
}

// An Address names a lookup to its database, or to another process that has that open.
type Address struct {
	// Database is the kind and name of the database. It outlasts a failover.
	Database string
	Lookup
	// UUIDs are the parts that the Go key has as 16 bytes, if that changes their identities.
	UUIDs PartSet
}

// A Relational is a [Source] that can make the source of any other lookup of its
// database. [Config.Where] and [Config.DependsOn] need one.
type Relational interface {
	// Address makes no query.
	Address() Address
	// Sibling returns a source on the same [Database]. It makes no query.
	Sibling(Address) Source[string]
}

// A PartSet has bit i set for the ith column of a key.
type PartSet uint8

// Has reports whether the ith column is in the set.
func (s PartSet) Has(i int) bool { return s&(1<<i) != 0 }

// JoinKey returns the string that stands for a composite key: its parts, joined by
// colons. In all but the last, a colon or a backslash gets a backslash before it.
func JoinKey(parts ...string) string { return keytext.Join(parts...) }
