package rowstest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/doorlisttest"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// A shop is three tables, whose names stand in statements as @t, @t_brands and @t_prices.
type shop struct {
	*database
	items  string
	random *rand.Rand
	writes int
}

func newShop(d *database) *shop {
	s := &shop{database: d, items: newName(), random: rand.New(rand.NewPCG(15, 1))}
	if d.kind == "postgres" {
		settingUp.Lock()
		_, err := d.app.Exec("CREATE EXTENSION IF NOT EXISTS citext")
		settingUp.Unlock()
		d.must(err)
		d.exec(s.items, "CREATE TYPE @t_state AS ENUM ('new', 'paid', 'it''s')")
	}
	d.exec(s.items, fmt.Sprintf(`CREATE TABLE @t (sku VARCHAR(20), tenant INT, id BIGINT PRIMARY KEY, slug VARCHAR(20), tag %s, day DATE,
		amount DECIMAL(10, 0), state %s, token UUID, brand_id INT, gone INT, active BOOLEAN, v BIGINT, UNIQUE (tenant, sku))%s`,
		d.pick("VARCHAR(20)", "citext", "TEXT COLLATE NOCASE"), d.pick("ENUM('new', 'paid', 'it''s')", "@t_state", "TEXT"), d.pick(" CHARSET utf8mb4", "", "")))
	d.exec(s.items, "CREATE INDEX @t_tag ON @t (tag)")
	if d.kind != "mariadb" {
		d.exec(s.items, "CREATE UNIQUE INDEX @t_slug ON @t (slug) WHERE gone IS NULL AND state IN ('new', 'paid')")
	}
	d.exec(s.items, "CREATE TABLE @t_brands (id INT PRIMARY KEY, v BIGINT)")
	d.exec(s.items, "CREATE TABLE @t_prices (id INT PRIMARY KEY, item_id BIGINT, v BIGINT)")
	return s
}

func (s *shop) shapes() (shapes []*shape) {
	type (
		item struct {
			Tenant int32
			SKU    string
		}
		texts  struct{ SKU, Tag string }
		tokens struct {
			Token  [16]byte
			Tenant int64
		}
	)
	one := func(key, where string) doorlist.Lookup {
		return doorlist.Lookup{Table: s.items, Key: key, Where: where}
	}
	many := func(key, where string) doorlist.Lookup {
		return doorlist.Lookup{Table: s.items, Key: key, Where: where, Many: true}
	}
	d, asJSON := s.database, doorlist.Config[string, json.RawMessage]{Columns: []string{"id", "v"}}
	starts := []func() *shape{
		newShape(d, one("id", "gone IS NULL"), doorlist.Config[int64, *row]{}, spellPointer),
		newShape(d, one("tenant+sku", ""), doorlist.Config[item, row]{}, spellOne),
		newShape(d, one("sku+tenant", "active AND NOT (state = 'it''s' OR amount < 0)"), asJSON, spellJSON),
		newShape(d, many("tenant", ""), doorlist.Config[int64, []row]{MaxRows: 2}, spellList),
		newShape(d, many("tenant", "gone IS NULL OR day >= '2000-01-01'"), asJSON, spellJSON),
		newShape(d, many("tag", ""), doorlist.Config[string, []row]{MaxRows: 4}, spellList),
		newShape(d, many("tag", "tag <> 'B'"), asJSON, spellJSON),
		newShape(d, many("sku+tag", ""), doorlist.Config[texts, []row]{}, spellList),
		newShape(d, many("token+tenant", ""), doorlist.Config[tokens, []row]{}, spellList),
		newShape(d, many("amount", ""), doorlist.Config[int64, []row]{}, spellList),
		newShape(d, many("day", ""), doorlist.Config[string, []row]{}, spellList),
		newShape(d, many("state+day+amount", ""), asJSON, spellJSON),
		s.joined(),
	}
	if d.kind != "mariadb" {
		starts = append(starts, newShape(d, one("slug", "state IN ('paid', 'new') AND gone IS NULL"), doorlist.Config[string, row]{}, spellOne))
	}
	for _, start := range starts {
		shapes = append(shapes, start())
	}
	return shapes
}

// joined is an item by id, whose v takes in those of its brand and its prices.
func (s *shop) joined() func() *shape {
	type page struct {
		row
		brand int64
	}
	const from = `i.id, i.v + coalesce(b.v, 0) * 1000 + coalesce((SELECT sum(p.v) FROM @t_prices p WHERE p.item_id = i.id), 0) * 1000000 AS v%s
		FROM @t i LEFT JOIN @t_brands b ON b.id = i.brand_id WHERE i.id IN (%s)`
	query := func(more, ids string) string { return strings.ReplaceAll(fmt.Sprintf(from, more, ids), "@t", s.items) }
	s.setUp(doorlist.Lookup{Table: s.items + "_brands", Key: "id", Many: true})
	s.setUp(doorlist.Lookup{Table: s.items + "_prices", Key: "item_id", Many: true})
	start := newShape(s.database, doorlist.Lookup{Table: s.items, Key: "id"}, doorlist.Config[int64, page]{
		DependsOn: []doorlist.Dependency[page]{
			doorlist.ByKey[page](s.items+"_prices", "item_id"),
			doorlist.ByValue(s.items+"_brands", "id", func(p page) []int64 { return []int64{p.brand} }),
		},
		Load: func(ctx context.Context, ids []int64) (map[int64]page, error) {
			list := strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
			pages, err := sqldb.Collect(ctx, s.db.SQL(), func(p *page) []any { return []any{&p.ID, &p.V, &p.brand} },
				"SELECT "+query(", coalesce(i.brand_id, 0)", list))
			found := map[int64]page{}
			for _, p := range pages {
				found[p.ID] = p
			}
			return found, err
		},
	}, func(p page) string { return spell(p.row) })
	return func() *shape {
		shape := start()
		shape.query = func(first int, key []string) string {
			return fmt.Sprintf("SELECT %d AS n, %s", first, query("", key[0]))
		}
		return shape
	}
}

var collided = regexp.MustCompile(`(?i)unique|duplicate`)

// write runs one random statement, and returns it.
func (s *shop) write() string {
	s.writes++
	columns := slices.Sorted(maps.Keys(domains))
	value := func(column string) string {
		if column != "id" && s.random.IntN(12) == 0 {
			return "NULL"
		}
		return literal(domains[column][s.random.IntN(len(domains[column]))])
	}
	var values []string
	for _, column := range columns {
		values = append(values, value(column))
	}
	insert := fmt.Sprintf("INTO @t (%s, v) VALUES (%s, @v)", strings.Join(columns, ", "), strings.Join(values, ", "))
	column, id, small := columns[s.random.IntN(len(columns))], value("id"), fmt.Sprint(1+s.random.IntN(3))
	update := fmt.Sprintf("UPDATE @t SET %s = %s, v = @v WHERE ", column, value(column))
	statements := []string{
		"INSERT " + insert, "INSERT " + insert, "INSERT " + insert, s.pick("REPLACE ", "INSERT ", "REPLACE ") + insert,
		update + "id = " + id, update + "id = " + id, update + "id > " + id, update + "tenant = " + value("tenant"),
		s.pick(update, update, "UPDATE OR REPLACE"+update[len("UPDATE"):]) + "id = " + id,
		"UPDATE @t SET gone = " + value("gone") + " WHERE id <= " + id,
		"DELETE FROM @t WHERE id = " + id,
		"INSERT INTO @t_brands VALUES (" + small + ", @v)", "UPDATE @t_brands SET v = @v WHERE id = " + small,
		"INSERT INTO @t_prices VALUES (@v, " + id + ", @v)", "UPDATE @t_prices SET item_id = " + id + " WHERE item_id = " + value("id"),
	}
	statement := strings.NewReplacer("@t", s.items, "@v", fmt.Sprint(s.writes)).Replace(statements[s.random.IntN(len(statements))])
	if _, err := s.app.ExecContext(s.Context(), statement); err != nil && !collided.MatchString(err.Error()) {
		s.Errorf("%s: %v", statement, err)
	}
	return statement
}

func TestEveryShapeAgreesWithTheDatabase(t *testing.T) {
	onEachFeed(t, func(t *testing.T, kind string) {
		s := newShop(open(t, kind))
		for range 30 {
			s.write()
		}
		shapes := s.shapes()
		for round := 0; round < 16 && !t.Failed(); round++ {
			var statements []string
			var writer sync.WaitGroup
			writer.Go(func() {
				for range 8 {
					statements = append(statements, s.write())
				}
			})
			if round%2 == 0 { // loads race the writes
				for _, shape := range shapes {
					shape.lookUp()
				}
			}
			writer.Wait()
			for i := range shapes {
				shape := shapes[(round+i)%len(shapes)] // only the first has passed no barrier
				s.compare(shape, statements)
				if round == 8 {
					s.must(shape.guard.Rebuild(t.Context()))
				}
			}
		}
		for _, shape := range shapes {
			if stats := shape.guard.Stats(); stats.State != doorlist.Live || stats.AuditMismatches > 0 || stats.Answers[doorlist.TierLocal] == 0 {
				t.Errorf("%s: %+v", shape.name, stats)
			}
		}
	})
}

// compare checks that no row is hidden at once, and that every answer is right after a barrier.
func (s *shop) compare(shape *shape, statements []string) {
	early, want := shape.lookUp(), shape.truth(s.database)
	s.must(shape.guard.Sync(s.Context()))
	for i, got := range shape.lookUp() {
		if got != want[i] && got != stale || early[i] == "" && want[i] != "" {
			s.Errorf("%s, key %q: got %q and then %q, want %q, after\n%s", shape.name, shape.keys[i], early[i], got, want[i], strings.Join(statements, "\n"))
			return
		}
	}
}

func TestConformanceOfLookups(t *testing.T) {
	onEachFeed(t, func(t *testing.T, kind string) {
		opened := open(t, kind)
		doorlisttest.RunLookups(t, func(t *testing.T) doorlisttest.ItemStore {
			d := *opened
			d.TB = t
			table := doorlisttest.SQLTable{Name: newName(), Reader: d.db.SQL(), Writer: d.app}
			if d.kind == "postgres" {
				table.Placeholder = func(n int) string { return fmt.Sprint("$", n) }
			}
			d.exec(table.Name, "CREATE TABLE @t (id BIGINT PRIMARY KEY, tenant INT, code VARCHAR(20), v TEXT, hidden INT, UNIQUE (tenant, code))")
			return doorlisttest.SQLItemStore(func(lookup doorlist.Lookup) doorlist.Source[string] {
				lookup.Table = table.Name
				d.setUp(lookup)
				source := sourceOf[string](&d, lookup).(doorlist.Relational)
				return source.Sibling(doorlist.Address{Lookup: lookup})
			}, table)
		})
	})
}
