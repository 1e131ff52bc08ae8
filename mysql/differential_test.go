package mysql_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	sqldriver "github.com/go-sql-driver/mysql"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
	"github.com/doorlist-go/doorlist/mysql"
)

var (
	long = flag.Bool("long", false, "compare keys with the server in every collation, which takes minutes")
	seed = flag.Uint64("seed", 1, "the seed of those comparisons")
)

// collations returns a collation of each kind, or with -long all of them.
func (r *rig) collations() []string {
	if !*long {
		return strings.Fields("utf8mb4_bin latin1_swedish_ci gbk_chinese_ci utf8mb4_czech_ci " + r.pick(
			"utf8mb4_unicode_nopad_ci utf8mb4_uca1400_as_cs big5_chinese_ci utf16_general_ci",
			"utf8mb4_0900_ai_ci utf8mb4_0900_as_ci utf8mb4_0900_as_cs gb18030_chinese_ci euckr_korean_ci"))
	}
	names, err := sqldb.Collect(r.ctx, r.admin, sqldb.One[string], "SELECT "+r.pick("full_collation_name", "collation_name")+
		" FROM information_schema.collation_character_set_applicability WHERE character_set_name <> 'binary' ORDER BY 1")
	r.must(err)
	return names
}

func TestLookupsAgreeWithTheServer(t *testing.T) {
	on(t, both, func(r *rig) {
		r.ctx = r.Context()
		db, running := r.open(), make(chan struct{}, 2)
		for _, collation := range r.collations() {
			for _, kind := range []string{"CHAR", "VARCHAR"} {
				r.Run(collation+"/"+kind, func(t *testing.T) {
					t.Parallel()
					running <- struct{}{}
					t.Cleanup(func() { <-running })
					own := *r
					own.T = t
					newDifferential(&own, db, kind, collation).run()
				})
			}
		}
	})
}

// A differential looks up and writes keys that are nearly equal, and checks the
// guard's answers, and the source's claims about keys, against the server's "=".
type differential struct {
	*watcher
	random *rand.Rand
	table  string
	keys   []string
	guard  *doorlist.Guard[string, json.RawMessage]

	ids    map[int]doorlist.ID // of each row, as the log gave it
	writes int                 // a row is numbered by the write that made it
}

func newDifferential(r *rig, db *mysql.DB, kind, collation string) *differential {
	d := &differential{table: kind + "_" + collation, ids: map[int]doorlist.ID{}}
	d.random = rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(d.table)))))
	length := []int{4, 7, 12}[d.random.IntN(3)]
	r.exec(fmt.Sprintf("CREATE TABLE %s (k %s(%d) COLLATE %s PRIMARY KEY, n INT)", d.table, kind, length, collation))
	r.Cleanup(func() { r.exec("DROP TABLE " + d.table) })
	load, err := db.JSONLoader(r.ctx, d.table, "", []string{"n"})
	r.must(err)
	d.watcher = r.watch(db, d.table, "")
	d.guard, err = doorlist.New(r.ctx, doorlist.Config[string, json.RawMessage]{
		Source: mysql.Table[string](db, d.table, ""), Load: load, Logger: slog.New(slog.DiscardHandler),
	})
	r.must(err)
	r.Cleanup(func() { d.guard.Close() })
	r.must(d.guard.Ready(r.ctx))

	d.keys = []string{"cafe", "CAFE", "café", "cafe\u0301", "strasse", "Strasse", "straße", "bob", "BOB", strings.Repeat("\u200b", length) + "bob"}
	for range 4 {
		d.keys = append(d.keys, d.spellings(length)...)
	}
	return d
}

// spellings returns keys that many collations find equal, of about the given length.
func (d *differential) spellings(length int) (keys []string) {
	var shape [][]string
	for len(shape) < 2 {
		group := slices.DeleteFunc(slices.Clone(pick(d.random, lookalikes)), func(piece string) bool {
			_, err := d.Table().Identify(nil, piece)
			return errors.Is(err, doorlist.ErrInvalidKey) && d.random.IntN(20) > 0
		})
		if len(group) > 0 {
			shape = append(shape, group)
		}
	}
	filler := max(0, length-2-d.random.IntN(3))
	for range 6 {
		key := pick(d.random, shape[0]) + strings.Repeat(pick(d.random, []string{"x", "X"}), filler) + pick(d.random, shape[1])
		keys = append(keys, key+pick(d.random, []string{"", "", "", " ", "     ", "\t", "\x00", "\u00a0", "y"}))
	}
	return keys
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (d *differential) run() {
	steps := 200
	_, err := d.Table().Identify(nil, "a")
	unjudged := errors.Is(err, doorlist.ErrUnjudged)
	if unjudged {
		steps = 10
	} else if *long {
		steps = 60
	}
	for range steps {
		if key := pick(d.random, d.keys); d.random.IntN(4) == 0 {
			d.write(key)
		} else {
			d.lookUp(key)
		}
	}
	if !unjudged {
		d.checkExactKeys()
		d.same("scanned", d.scan(), slices.Collect(maps.Values(d.ids)))
	}
}

func (d *differential) write(key string) {
	d.writes++
	statement, args := "INSERT INTO "+d.table+" VALUES (?, ?)", []any{key, d.writes}
	if rows := slices.Sorted(maps.Keys(d.ids)); len(rows) > 0 && d.random.IntN(3) == 0 {
		statement, args = "DELETE FROM "+d.table+" WHERE n = ?", []any{pick(d.random, rows)}
		if d.random.IntN(2) == 0 {
			statement, args = "UPDATE "+d.table+" SET k = ?, n = ? WHERE n = ?", []any{key, d.writes, args[0]}
		}
	}
	if _, err := d.admin.ExecContext(d.ctx, statement, args...); d.refusedKey(err) {
		return
	}
	if !strings.HasPrefix(statement, "INSERT") {
		delete(d.ids, args[len(args)-1].(int))
	}
	d.eventually(d.guard.Sync)
	d.note(func() {
		for _, id := range d.told.written {
			d.ids[d.writes] = id
		}
		d.told = told{}
	})
}

// refusedKey reports whether the server found a key too long, taken, or not of the column's characters.
func (d *differential) refusedKey(err error) bool {
	if e, ok := errors.AsType[*sqldriver.MySQLError](err); ok && slices.Contains([]uint16{1062, 1267, 1270, 1366, 1406, 3854, 3988}, e.Number) {
		return true
	}
	d.must(err)
	return false
}

// found is the rows that each query plan finds for a key.
type found struct {
	plans   [3][]int
	spelled int // the row that has this very spelling, if any
}

func (d *differential) find(key string) (f found, valid bool) {
	query := strings.ReplaceAll(`SELECT 0, n, k FROM @ WHERE k = ?
		UNION ALL SELECT 1, n, k FROM @ FORCE INDEX (PRIMARY) WHERE k IN (?, '0')
		UNION ALL SELECT 2, n, k FROM @ IGNORE INDEX (PRIMARY) WHERE (k = ?) + 0 ORDER BY 2`, "@", d.table)
	type row struct {
		plan, n int
		key     string
	}
	rows, err := sqldb.Collect(d.ctx, d.admin, func(r *row) []any { return []any{&r.plan, &r.n, &r.key} }, query, key, key, key)
	for _, r := range rows {
		if f.plans[r.plan] = append(f.plans[r.plan], r.n); r.key == key {
			f.spelled = r.n
		}
	}
	return f, !d.refusedKey(err)
}

func (d *differential) lookUp(key string) {
	f, valid := d.find(key)
	rows := slices.Concat(f.plans[:]...)
	identity, judgement := d.Table().Identify(nil, key)
	for _, n := range rows {
		if judgement == nil && d.ids[n].Text != string(identity) {
			d.Fatalf("%+q has the identity %q, but finds a row with %q: %v", key, identity, d.ids[n].Text, f)
		}
	}

	var got struct{ N int }
	value, err := d.guard.Get(d.ctx, key)
	switch {
	case errors.Is(err, doorlist.ErrInvalidKey) == valid:
		d.Fatalf("%+q: the server can compare it: %v, but the error is %v", key, valid, err)
	case !valid:
	case errors.Is(err, doorlist.ErrNotFound):
		if f.spelled != 0 || !slices.ContainsFunc(f.plans[:], func(rows []int) bool { return len(rows) == 0 }) {
			d.Fatalf("%+q is not found, but the server finds %v", key, f)
		}
	default:
		d.must(errors.Join(err, json.Unmarshal(value, &got)))
		if !slices.Contains(rows, got.N) || f.spelled != 0 && got.N != f.spelled {
			d.Fatalf("%+q gets row %d, but the server finds %v", key, got.N, f)
		}
	}
}

func (d *differential) checkExactKeys() {
	first := map[string][]int{}
	for _, key := range d.keys {
		identity, err := d.Table().Identify(nil, key)
		if err != nil || !d.Table().Exact(key) {
			continue
		}
		f, _ := d.find(key)
		if _, seen := first[string(identity)]; !seen {
			first[string(identity)] = f.plans[0]
		}
		for _, rows := range f.plans {
			if !slices.Equal(rows, first[string(identity)]) {
				d.Fatalf("%+q is exact and finds %v, but its identity finds %v", key, f, first[string(identity)])
			}
		}
	}
}

// Outside Unicode, weights and comparisons are separate code in the server, and
// several characters can be stored as one.
func TestEveryCharacterFindsRowsOfItsIdentity(t *testing.T) {
	on(t, bothOlder, func(r *rig) {
		r.ctx = r.Context()
		for _, collation := range r.collations() {
			if !strings.HasPrefix(collation, "u") || strings.HasPrefix(collation, "ujis") {
				r.run(collation, func(r *rig) { compareCharacters(r, collation) })
			}
		}
	})
}

func compareCharacters(r *rig, collation string) {
	r.exec(fmt.Sprintf(`CREATE TABLE t (k VARCHAR(1) COLLATE %s PRIMARY KEY, n INT); CREATE TABLE asked (k VARCHAR(1) COLLATE %[1]s, n INT)`, collation))
	w := r.watch(r.open(), "t", "")
	var args []any
	for n := range rune(0x10000) {
		if _, err := w.Table().Identify(nil, string(n)); err == nil && utf8.ValidRune(n) && (*long || n < 0x5000 || n>>8 == 0xAC) {
			args = append(args, string(n), n)
		}
	}
	if len(args) == 0 {
		r.Skip("its keys are not judged")
	}
	r.exec("INSERT INTO asked VALUES (?, ?)"+strings.Repeat(", (?, ?)", len(args)/2-1)+"; INSERT IGNORE INTO t SELECT * FROM asked", args...)
	pairs, err := sqldb.Collect(r.ctx, r.admin, func(p *[2]rune) []any { return []any{&p[0], &p[1]} },
		"SELECT asked.n, t.n FROM asked STRAIGHT_JOIN t USING (k)")
	r.must(err)
	var stored []doorlist.ID
	for _, pair := range pairs {
		ids := w.ids(string(pair[0]), string(pair[1]))
		if stored = append(stored, ids[1]); ids[0] != ids[1] {
			r.Errorf("%U finds %U, but their identities differ", pair[0], pair[1])
		}
	}
	w.same("written", w.changes().written, stored)
	w.same("scanned", w.scan(), stored)
}

func TestWhichKeysAreJudgedAndExact(t *testing.T) {
	const uuid = "6ccd780c-baba-1026-9564-5b8c656024db"
	type keys = []string
	on(t, both, func(r *rig) {
		cases := map[string]struct{ exact, inexact keys }{
			"VARCHAR(4) COLLATE utf8mb4_unicode_ci": {keys{"cafe", "A b"}, keys{"cafes", "café", "a ", "a\x00"}},
			"CHAR(4) COLLATE utf8mb4_bin":           {keys{"Cafe", "é"}, keys{"a "}},
			"VARCHAR(4) COLLATE gbk_chinese_ci":     {keys{"Cafe"}, keys{"张"}},
			"VARCHAR(4) COLLATE big5_chinese_ci":    {keys{"Cafe"}, keys{"張"}},
			"VARBINARY(4)":                          {keys{"\xff ", ""}, keys{"12345"}},
			"BINARY(16)":                            {keys{uuid[:16]}, keys{uuid}},

			"VARCHAR(4) COLLATE utf8mb4_" + r.pick("uca1400", "0900") + "_as_ci": {keys{"Cafe"}, keys{"é"}},
			"VARCHAR(4) COLLATE utf8mb4_" + r.pick("uca1400", "0900") + "_as_cs": {keys{"cafe"}, keys{"Cafe"}},
		}
		if r.mariadb() {
			cases["UUID"] = struct{ exact, inexact keys }{keys{uuid, strings.ToUpper(uuid)}, keys{"6-" + uuid[1:]}}
			cases["CHAR(12) COLLATE utf8mb4_unicode_nopad_ci"] = struct{ exact, inexact keys }{nil, keys{"strasse"}}
		} else {
			cases["VARCHAR(4) COLLATE gb18030_chinese_ci"] = struct{ exact, inexact keys }{keys{"Cafe"}, keys{"张", "😀"}}
		}
		db := r.open()
		for kind, c := range cases {
			r.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (k " + kind + " PRIMARY KEY)")
			w := r.watch(db, "t", "")
			for _, key := range slices.Concat(c.exact, c.inexact) {
				if w.ids(key); w.Table().Exact(key) != slices.Contains(c.exact, key) {
					r.Errorf("%s: %+q is exact: %v", kind, key, w.Table().Exact(key))
				}
			}
		}
		r.exec("CREATE TABLE czech (k VARCHAR(9) COLLATE utf8mb4_czech_ci PRIMARY KEY)")
		r.warns(db, "czech", "utf8mb4_unicode_ci")
		for _, key := range []string{"", "ch"} {
			if _, err := r.watch(db, "czech", "").Table().Identify(nil, key); !errors.Is(err, doorlist.ErrUnjudged) {
				r.Errorf("in Czech, %q gives %v", key, err)
			}
		}
	})
}
