package mysql

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A scan is the query that goes through a table's keys, and its place among them.
type scan struct {
	from       string
	selected   []string // it begins with the key
	keyColumns int
	passesAt   int // where a row says whether it passes the row filter; 0 if all do
	conditions []string
	order      []orderColumn
	fussy      bool // not every row can be gone on from
	started    bool
}

// An orderColumn is one of those that a scan is in order of.
type orderColumn struct {
	column
	term string // with its table, so that the select list does not hide it
	// at is its place in a row, and textAt that of its UTF-8 if it is misordered.
	at, textAt int
	misordered bool   // see [server.padsInIndexOnly]
	last       []byte // its value in the row that the next chunk follows
}

// newScan plans a scan that selects each of the key's columns as keySQL has it.
func (s *server) newScan(t *table, keySQL func(column) string) *scan {
	plan := &scan{from: t.name.String(), keyColumns: len(t.key)}
	for _, c := range t.key {
		plan.selected = append(plan.selected, keySQL(c))
	}
	paging := s.paging(t)
	for _, c := range t.columnsNamed(paging) {
		o := orderColumn{column: c, term: plan.from + "." + c.sql(), at: plan.place(c.storedSQL())}
		if c.nullable {
			plan.conditions = append(plan.conditions, o.term+" IS NOT NULL")
		}
		if o.misordered = s.padsInIndexOnly(c); o.misordered && len(paging) > 1 {
			// Values that are equal but apart in order would hide the later columns' rows.
			o.term, o.charset, o.misordered = "CAST("+o.term+" AS BINARY)", "", false
		} else if o.misordered {
			o.textAt = plan.place(c.sql())
		}
		plan.order, plan.fussy = append(plan.order, o), plan.fussy || o.misordered || o.charset == "ascii"
	}
	// As a condition, a filter that few rows pass makes one long query of the whole
	// table. But it must be one if a chunk can end among rows that are equal in order.
	// And only there does IS NULL match the zero date in a column that is NOT NULL.
	zeroDates := slices.ContainsFunc(t.columnsNamed(t.filter.Columns()), func(c column) bool { return c.isTime() && !c.nullable })
	switch where := t.whereSQL(); {
	case where == "":
	case slices.Equal(paging, t.schema.Primary) && !s.padsInIndexOnly(plan.order[0].column) && !zeroDates:
		plan.passesAt = plan.place("(" + where + ") IS TRUE")
	default:
		plan.conditions = append(plan.conditions, "("+where+")")
	}
	return plan
}

// paging returns the columns that t is scanned in order of. A row filter needs the
// whole row, which is cheapest in the order of the primary key.
func (s *server) paging(t *table) []string {
	key := t.keyNames()
	// Equal values of a misordered column are one key, unless the key has others.
	unfit := func(name string) bool {
		c := t.columnsNamed([]string{name})[0]
		return !c.canBeKey() || s.padsInIndexOnly(c) && !slices.Equal(key, []string{name})
	}
	ordered := t.ordered
	if slices.ContainsFunc(ordered.Primary, unfit) {
		ordered.Primary = nil
	}
	if len(ordered.Primary) > 0 && len(t.filter.Columns()) > 0 {
		return ordered.Primary
	}
	if paging := ordered.Paging(key); len(ordered.Primary) == 0 || !slices.ContainsFunc(paging, unfit) {
		return paging
	}
	return ordered.Primary
}

// revealingColumns returns the columns whose change can bring to light a key that
// stays the same: those that the row filter tests, and those by which a row can
// move from ahead of a scan to behind it.
func (s *server) revealingColumns(t *table) []column {
	key := t.keyNames()
	paging := slices.DeleteFunc(slices.Clone(s.paging(t)), func(name string) bool { return slices.Contains(key, name) })
	return t.columnsNamed(slices.Concat(t.filter.Columns(), paging))
}

// place returns where a row has an expression, which it adds if need be.
func (s *scan) place(expression string) int {
	if !slices.Contains(s.selected, expression) {
		s.selected = append(s.selected, expression)
	}
	return slices.Index(s.selected, expression)
}

// query returns that of the next chunk.
func (s *scan) query() string {
	conditions, terms := slices.Clone(s.conditions), make([]string, len(s.order))
	for i, o := range s.order {
		terms[i] = o.term
	}
	if s.started {
		conditions = append(conditions, after(s.order))
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s LIMIT %d", strings.Join(s.selected, ", "), s.from,
		cmp.Or(strings.Join(conditions, " AND "), "TRUE"), strings.Join(terms, ", "), sqldb.ChunkRows)
}

// after returns the condition for the rows that follow the last. The server would
// use no index to compare rows whole.
func after(order []orderColumn) string {
	o := order[0]
	last := o.literal(string(o.last))
	greater := o.term + " > " + last
	if n, err := strconv.Atoi(last); err == nil && o.labels != nil { // only equality uses the index of an ENUM
		var later []string
		for n++; n < len(o.labels); n++ {
			later = append(later, strconv.Itoa(n))
		}
		if greater = "FALSE"; later != nil {
			greater = o.term + " IN (" + strings.Join(later, ", ") + ")"
		}
	}
	if len(order) == 1 {
		return greater
	}
	return fmt.Sprintf("(%s OR %s = %s AND %s)", greater, o.term, last, after(order[1:]))
}

// moveTo makes the next chunk follow row, if the rows that are greater than it are
// just those that come after it. Only what is unprintable sorts below a space. An
// ascii column can hold other bytes, but no literal can.
func (s *scan) moveTo(row []driver.Value) bool {
	for i := range s.order {
		o := &s.order[i]
		stored, _ := row[o.at].([]byte)
		text, _ := row[o.textAt].([]byte)
		if o.charset == "ascii" && !isASCII(borrow(stored)) || o.misordered && strings.ContainsFunc(borrow(text), unprintable) {
			return false
		}
	}
	for i := range s.order {
		o := &s.order[i]
		if stored, ok := row[o.at].([]byte); ok {
			o.last = append(o.last[:0], stored...)
		} else {
			o.last = fmt.Append(o.last[:0], row[o.at])
		}
	}
	s.started = true
	return true
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }
