package rowstest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/core/keytext"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A row is what the shapes read of an item. Each write gives it a new V.
type row struct{ ID, V int64 }

// A shape is a guard, and the query that says what it should answer.
type shape struct {
	name    string
	keys    [][]string
	maxRows int
	// query selects the id and v of a key's rows, after the given first column.
	query func(first int, key []string) string
	// lookUp returns an answer for each key, as [spell] gives it.
	lookUp func() []string
	guard  interface {
		Sync(context.Context) error
		Rebuild(context.Context) error
		Stats() doorlist.Stats
	}
}

const tooMany = "too many rows"

func spell(rows ...row) string {
	if len(rows) == 0 {
		return ""
	}
	return fmt.Sprint(rows)
}

func spellOne(r row) string      { return spell(r) }
func spellList(r []row) string   { return spell(r...) }
func spellPointer(r *row) string { return spell(*r) }

func spellJSON(value json.RawMessage) string {
	var rows []row
	if value[0] == '{' {
		value = []byte("[" + string(value) + "]")
	}
	if err := json.Unmarshal(value, &rows); err != nil {
		return err.Error()
	}
	return spell(rows...)
}

// newShape sets a lookup up, and returns the function that starts its guard.
func newShape[K doorlist.Key, V any](d *database, lookup doorlist.Lookup, config doorlist.Config[K, V], spell func(V) string) func() *shape {
	d.Helper()
	d.setUp(lookup)
	columns := strings.Split(lookup.Key, "+")
	s := &shape{name: fmt.Sprintf("%+v by %T", lookup, *new(K)), keys: combinations(columns), maxRows: config.MaxRows}
	s.query = func(first int, key []string) string {
		condition := "1 = 1"
		if lookup.Where != "" {
			condition = "(" + lookup.Where + ")"
		}
		for i, column := range columns {
			condition += " AND " + column + " = " + literal(key[i])
		}
		return fmt.Sprintf("SELECT %d AS n, id, v FROM %s WHERE %s", first, lookup.Table, condition)
	}
	codec, err := keytext.CodecOf[K]()
	d.must(err)
	keys := make([]K, len(s.keys))
	for i, parts := range s.keys {
		keys[i], _ = codec.Parse(doorlist.JoinKey(parts...))
	}
	return func() *shape {
		config.Source, config.Where = sourceOf[K](d, lookup), lookup.Where
		g := start(d, config)
		s.guard, s.lookUp = g, func() []string {
			results, answers := make([]doorlist.Result[V], len(keys)), make([]string, len(keys))
			g.LookupMany(d.Context(), keys, results)
			for i, r := range results {
				switch {
				case r.Stale:
					answers[i] = stale
				case r.Err == nil:
					answers[i] = spell(r.Value)
				case errors.Is(r.Err, doorlist.ErrTooManyRows):
					answers[i] = tooMany
				case !errors.Is(r.Err, doorlist.ErrNotFound):
					answers[i] = r.Err.Error()
				}
			}
			return answers
		}
		return s
	}
}

// stale stands for an answer that a starved machine could not confirm in time.
const stale = "stale"

// truth returns the database's own answer for each key.
func (s *shape) truth(d *database) []string {
	queries := make([]string, len(s.keys))
	for i, key := range s.keys {
		queries[i] = s.query(i, key)
	}
	type numbered struct {
		n int
		row
	}
	found, err := sqldb.Collect(d.Context(), d.app, func(r *numbered) []any { return []any{&r.n, &r.ID, &r.V} },
		strings.Join(queries, " UNION ALL ")+" ORDER BY 1, 2")
	d.must(err)
	rows, answers := make([][]row, len(s.keys)), make([]string, len(s.keys))
	for _, r := range found {
		rows[r.n] = append(rows[r.n], r.row)
	}
	for i := range rows {
		if answers[i] = spell(rows[i]...); s.maxRows > 0 && len(rows[i]) > s.maxRows {
			answers[i] = tooMany
		}
	}
	return answers
}

// domains has the values that are written to each column, and looked up.
var domains = map[string][]string{
	"id":       {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12"},
	"tenant":   {"-1", "1", "11"},
	"sku":      {"a", "a:b", "1:a", "门"},
	"slug":     {"s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8"},
	"tag":      {"b", "red", "RED", "Red", "b:red"},
	"day":      {"1999-12-31", "2024-02-29"},
	"amount":   {"-5", "0", "9999999999"},
	"state":    {"new", "paid", "it's"},
	"token":    {"0a1b2c3d-4e5f-4071-8293-a4b5c6d7e8f9", "ffffffff-0000-4000-8000-3a5c3a5c0000"},
	"brand_id": {"1", "2", "3"},
	"gone":     {"NULL", "NULL", "7"},
	"active":   {"TRUE", "TRUE", "FALSE"},
}

func combinations(columns []string) [][]string {
	if len(columns) == 0 {
		return [][]string{nil}
	}
	var all [][]string
	for _, rest := range combinations(columns[1:]) {
		for _, value := range domains[columns[0]] {
			all = append(all, append([]string{value}, rest...))
		}
	}
	return all
}

func literal(value string) string {
	if _, err := strconv.ParseInt(value, 10, 64); err == nil || value == "NULL" || value == "TRUE" || value == "FALSE" {
		return value
	}
	return sqldb.Quote("'", value)
}
