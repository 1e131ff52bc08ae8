package doorlist

import (
	"math"
	"strings"

	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/core/store"
)

// A Dependency is another table that a Load reads: see [Config.DependsOn].
type Dependency[V any] struct {
	lookup Lookup
	uuids  PartSet
	// bind is nil if the table's key is the guard's own.
	bind func(table Table, seed uint64) (rowsOf[V], error)
}

// A rowsOf adds to uses the rows of one table that went into a value.
type rowsOf[V any] func(value V, uses *store.Uses)

// ByKey names a table whose columns hold the guard's own key, as prices do a
// product's id. A change to one of its rows drops that key.
func ByKey[V any](table string, columns ...string) Dependency[V] {
	return Dependency[V]{lookup: Lookup{Table: table, Key: strings.Join(columns, "+"), Many: true}}
}

// ByValue names a table whose rows a value tells, as a product does its brand. keys
// returns what Load looked for in the columns of key, which are joined by "+",
// whether or not it found any row. A change to such a row drops the value.
//
// Which values use a row is known only to the processes that hold them. So any change
// to the table also drops the guard's not-found markers, and its entries in a shared [Cache].
func ByValue[V any, D Key](table, key string, keys func(V) []D) Dependency[V] {
	codec, _ := keytext.CodecOf[D]() // bind reports it
	bind := func(table Table, seed uint64) (rowsOf[V], error) {
		reader, err := newKeyReader[D](table, Rules{MaxLength: math.MaxInt}, seed)
		return func(value V, uses *store.Uses) {
			for _, key := range keys(value) {
				switch id, err := reader.identify(key); {
				case err != nil: // a join may be less strict than a lookup
					uses.All = true
				case id.Unjudged: // the feed may not report its row
					uses.All, uses.AsOf = true, 0
				default:
					uses.Rows = append(uses.Rows, id.Hash^seed)
				}
			}
		}, err
	}
	return Dependency[V]{Lookup{Table: table, Key: key, Many: true}, PartSet(codec.UUIDs()), bind}
}

// source returns the dependency's table, on the database of a guard's source.
func (d Dependency[V]) source(of Relational) Source[string] {
	address := of.Address()
	if address.Lookup = d.lookup; d.bind != nil {
		address.UUIDs = d.uuids
	}
	return of.Sibling(address)
}
