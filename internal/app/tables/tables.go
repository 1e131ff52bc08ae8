// Package tables is the tables that a server serves, and the lookups that its
// HTTP and Redis-protocol front ends share.
package tables

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/doorlist-go/doorlist"
)

// A Row is a JSON object, or for a list an array of them.
type Row = json.RawMessage

// A Guard guards a served table or one of its shards, whose keys are text.
type Guard = doorlist.Guard[string, Row]

// A Config describes a [Guard].
type Config = doorlist.Config[string, Row]

// A Result is a [Guard]'s answer to one lookup.
type Result = doorlist.Result[Row]

// A Served is a table under the names that clients use for it.
type Served struct {
	Name    string
	Aliases []string
	Shared  bool // it has a shared cache
	List    bool // a key has any number of rows

	// Shards has one, with no name, for a table that is not sharded.
	Shards []*Shard
	Guard  *Router

	meter *Meter
	width *width
}

// New returns a table whose lookups fail until [Shard.Start] has given it guards.
// meter is the one that all the process's tables share.
func New(name string, meter *Meter, shards ...string) *Served {
	t := &Served{Name: name, meter: meter, width: newWidth()}
	if len(shards) == 0 {
		shards = []string{""}
	}
	for _, shard := range shards {
		t.Shards = append(t.Shards, newShard(t, shard))
	}
	t.Guard = newRouter(t)
	return t
}

// Sharded reports whether the table's shards have names.
func (t *Served) Sharded() bool { return t.Shards[0].Name != "" }

// Shard returns the shard with the given name, which must be one of the table's.
func (t *Served) Shard(name string) *Shard {
	return t.Shards[slices.IndexFunc(t.Shards, func(s *Shard) bool { return s.Name == name })]
}

// KeyParts returns the number of the key's columns, or 0 until a shard has started.
func (t *Served) KeyParts() int {
	for _, shard := range t.Shards {
		if shard.guard.Load() != nil {
			return max(len(shard.described.Load().Parts), 1)
		}
	}
	return 0
}

// A Registry finds tables by name. It never changes, so it is safe for
// concurrent use. The zero Registry is empty.
type Registry struct {
	all     []*Served
	byName  map[string]*Served
	longest int // of the names
}

// NewRegistry returns a registry of tables, whose names and aliases must all differ.
func NewRegistry(tables ...*Served) (*Registry, error) {
	r := &Registry{all: tables, byName: make(map[string]*Served)}
	for _, t := range tables {
		for _, name := range append([]string{t.Name}, t.Aliases...) {
			if r.byName[name] != nil {
				return nil, fmt.Errorf("the name %q is given twice: each table and alias needs its own", name)
			}
			r.byName[name], r.longest = t, max(r.longest, len(name))
		}
	}
	return r, nil
}

// Find returns the table with the given name or alias, or nil.
func (r *Registry) Find(name string) *Served { return r.byName[name] }

// Split reads "table:key". Either part may hold colons, as the alias
// "shop:products" does; the longest name wins. The table is nil if none fits.
func (r *Registry) Split(name string) (table *Served, key string) {
	for i := min(len(name), r.longest+1); i > 0; {
		if i = strings.LastIndexByte(name[:i], ':'); i > 0 {
			if table := r.byName[name[:i]]; table != nil {
				return table, name[i+1:]
			}
		}
	}
	return nil, ""
}

// All returns the tables in the order they were given. Do not modify the slice.
func (r *Registry) All() []*Served { return r.all }
