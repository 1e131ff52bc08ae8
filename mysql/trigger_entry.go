package mysql

import (
	"database/sql"
	"fmt"

	"github.com/doorlist-go/doorlist/internal/sql/changetable"
)

// An entry is a row of the change table. Entries are compared whole, since a
// trigger can replace one that came from a server whose clock was ahead.
type entry struct {
	id     int64
	writer uint64 // its connection
	source string
	op     changetable.Op
	key    sql.NullString
}

func (s *server) selectEntries(where string) string {
	return fmt.Sprintf("SELECT id, writer, source, op, k FROM %s FORCE INDEX (PRIMARY) WHERE %s", s.qualify(changeTable), where)
}

func (s *server) selectIDs(ids ...int64) string {
	return s.selectEntries("id IN (" + joinIDs(ids, ",") + ")")
}

// entries reads the next result, which is of [server.selectEntries].
func (r *results) entries(got func(entry)) {
	var e entry
	r.each(func() { got(e) }, &e.id, &e.writer, &e.source, &e.op, &e.key)
}

// hasEntry reports whether the next result has any.
func (r *results) hasEntry() (has bool) {
	r.entries(func(entry) { has = true })
	return has
}

// fates tell what has become of some entries.
type fates struct{ committed, present map[entry]bool }

// fates reads the results of a query, and then of the same one [uncommitted]. In
// the other order, a committed entry that was pruned in between would seem open.
func (r *results) fates() fates {
	f := fates{map[entry]bool{}, map[entry]bool{}}
	r.entries(func(e entry) { f.committed[e] = true })
	r.entries(func(e entry) { f.present[e] = true })
	return f
}

func (f fates) isOpen(e entry) bool { return !f.committed[e] && f.present[e] }
