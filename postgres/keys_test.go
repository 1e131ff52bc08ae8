package postgres

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

// awkwardText draws from few letters, so that many strings are equal in some sense.
func awkwardText(random *rand.Rand) string {
	families := [][]string{
		{"k", "K", "\u212A"}, {"ss", "ß", "ẞ", "SS", "ſs"}, {"é", "É", "e\u0301", "e", "E"}, {"σ", "ς", "Σ"},
		{"i", "I", "İ", "ı", "i\u0307", "I\u0307"}, {"", " ", "  ", "\t", "\u00A0"}, {"门", "門"}, {"𐐀", "𐐨"},
		{"ǅ", "Ǆ", "ǆ"}, {"'", `"`, `\`, "%"},
	}
	var text strings.Builder
	for range 1 + random.IntN(2) {
		family := families[random.IntN(len(families))]
		text.WriteString(family[random.IntN(len(family))])
	}
	return text.String() + strings.Repeat(" ", random.IntN(5)/4)
}

func awkwardUUID(random *rand.Rand) string {
	var text string
	for i, digit := range fmt.Sprintf("a0eebc999c0b4ef8bb6d6bb9bd380a%02x", random.IntN(40)) {
		if i%4 == 0 && i > 0 && random.IntN(2) == 0 || random.IntN(300) == 0 {
			text += "-"
		}
		text += string(digit)
	}
	if digits := strings.ReplaceAll(text, "-", ""); random.IntN(4) == 0 {
		text = strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
	}
	text = []string{text, strings.ToUpper(text)}[random.IntN(2)]
	wrappers := []string{"%s", "%s", "%s", "%s", "{%s}", "{%s}", "{%s", "%s}", "%s-", " %s", "%s0", "%.20s", "urn:uuid:%s"}
	return fmt.Sprintf(wrappers[random.IntN(len(wrappers))], text)
}

func awkwardBytes(random *rand.Rand) string {
	parts := []string{"", "\x00", "\xff", `\`, `\x`, "a", "A", " ", "00"}
	return parts[random.IntN(len(parts))] + parts[random.IntN(len(parts))] + parts[random.IntN(len(parts))]
}

func TestKeyEqualityMatchesTheServer(t *testing.T) {
	t.Parallel()
	const icu = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE "
	hasICU := value[bool](newFixture(t, viaLog),
		"SELECT current_setting('server_version_num')::int >= 150000 AND EXISTS (SELECT FROM pg_collation WHERE collname = 'en-x-icu')")
	for _, c := range []struct {
		database, column string
		draw             func(*rand.Rand) string
		judged           float64 // the least share of valid keys
	}{
		{"", "text", awkwardText, 1},
		{"", `varchar(8) COLLATE "en-x-icu"`, awkwardText, 1},
		{"", "char(8)", awkwardText, 1},
		{"", "char(2)", awkwardText, 1}, // keys on both sides of the length
		{"", "varchar(2)", awkwardText, 1},
		{"", "char(3) COLLATE loose", awkwardText, 0},
		{"", "citext", awkwardText, 1},
		{"", "email", awkwardText, 1},
		{"", "text COLLATE loose", awkwardText, 0},
		{"", "uuid", awkwardUUID, 1},
		{"", "bytea", awkwardBytes, 1},
		{"TEMPLATE template0 LOCALE 'C'", "citext", awkwardText, 1},
		{icu + "'en'", "citext", awkwardText, 0.7},
		{icu + "'tr'", "citext", awkwardText, 0},
	} {
		t.Run(c.database+" "+c.column, func(t *testing.T) {
			if !hasICU && (strings.HasPrefix(c.database, icu) || strings.Contains(c.column, "COLLATE")) {
				t.Skip("this server is built without ICU, or too old for it")
			}
			checkEquality(newFixture(t, viaLog, c.database), c.column, c.draw, c.judged)
			if slices.Contains([]string{"char(8)", "uuid", "bytea"}, c.column) { // a trigger prints these for itself
				checkEquality(newFixture(t, viaTriggers), c.column, c.draw, c.judged)
			}
		})
	}
}

// checkEquality stores half of a sample, and compares each verdict on the whole with the server's.
func checkEquality(f *fixture, column string, draw func(*rand.Rand) string, leastJudged float64) {
	if strings.HasSuffix(column, "loose") {
		f.exec("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
	}
	f.exec(`CREATE EXTENSION citext; CREATE DOMAIN address AS citext; CREATE DOMAIN email AS address;
		CREATE TABLE t (k ` + column + ` PRIMARY KEY, n int)`)
	f.setUp("t", "")
	r := f.follow("t", "")
	load, err := f.db.JSONLoader(f.ctx, "t", "", nil)
	f.ok(err)
	identify := r.Table().Identify
	argument := func(key string) string { return key }
	if column == "bytea" {
		identify = func(_ []byte, key string) ([]byte, error) { return []byte(key), nil }
		argument = func(key string) string { return `\x` + hex.EncodeToString([]byte(key)) }
	}
	random := rand.New(rand.NewPCG(1, 2))
	keys := []string{"\xff", "a\x00"}
	for range 300 {
		keys = append(keys, draw(random))
	}

	for n, key := range keys[:len(keys)/2] { // the server refuses the invalid ones
		_, _ = f.app.ExecContext(f.ctx, "INSERT INTO t VALUES ($1, $2) ON CONFLICT DO NOTHING", argument(key), n)
	}
	f.ok(f.db.feed.CatchUp(f.ctx))
	rowsOf := map[string]int{} // by identity
	for _, change := range r.take() {
		rowsOf[change[1:]]++
	}
	scanned := f.follow("t", "").scanned
	for _, id := range scanned {
		if rowsOf[id.Text] != 1 || len(scanned) != len(rowsOf) {
			f.Fatalf("the scan and the feed disagree on %q, or two rows share it", id.Text)
		}
	}

	var valid, judged, found float64
	exactOf := map[string]string{} // by identity
	for _, key := range keys {
		identity, verdict := identify(nil, key)
		equal, err := sqldb.Collect(f.ctx, f.app, sqldb.One[int], "SELECT n FROM t WHERE k = $1", argument(key))
		if errors.Is(verdict, doorlist.ErrInvalidKey) != (err != nil) {
			f.Fatalf("%q: our verdict is %v, the server's %v", key, verdict, err)
		}
		rows, loadErr := load(f.ctx, []string{key})
		if loadErr != nil || len(rows) != len(equal) {
			f.Fatalf("%q: loaded %d rows (%v), and %d are equal", key, len(rows), loadErr, len(equal))
		}
		found += float64(len(equal))
		if err == nil {
			valid++
		}
		if verdict != nil {
			continue
		}
		judged++
		if rowsOf[string(identity)] != len(equal) {
			f.Fatalf("%q: we know of %d equal rows, the server of %d", key, rowsOf[string(identity)], len(equal))
		}
		if column == "bytea" || r.Table().Exact(key) {
			if other, seen := exactOf[string(identity)]; seen && other != key {
				f.Fatalf("%q and %q are both exact, and a Load that compares text would tell them apart", key, other)
			}
			exactOf[string(identity)] = key
		}
		for stored := range rows {
			if same, err := identify(nil, stored); err != nil || !slices.Equal(same, identity) {
				f.Fatalf("%q equals %q, which has another identity (%v)", key, stored, err)
			}
		}
	}
	if judged < leastJudged*valid || found < 50 || judged > 0 && len(exactOf) == 0 {
		f.Errorf("of %v valid keys %v were judged, %d exact and %v found", valid, judged, len(exactOf), found)
	}
}

func TestIntegerKeys(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	for column, ends := range map[string][]string{
		"smallint": {"-32768", "32767"}, "integer": {"-2147483648", "2147483647"},
		"bigint": {"-9223372036854775808", "9223372036854775807"},
	} {
		table := "t_" + column
		f.exec("CREATE TABLE " + table + " (k " + column + " PRIMARY KEY)")
		f.setUp(table, "")
		r := f.follow(table, "")
		f.exec("INSERT INTO " + table + " VALUES (" + strings.Join(ends, "), (") + ")")
		f.expect(r, "+"+ends[0], "+"+ends[1])

		var keys []string
		f.ok(f.db.Keys(f.ctx, table, "", func(key string) error { keys = append(keys, key); return nil }))
		load, err := f.db.JSONLoader(f.ctx, table, "", nil)
		f.ok(err)
		rows, err := load(f.ctx, append([]string{"4294967296", "18446744073709551615"}, ends...))
		f.ok(err)
		if !slices.Equal(keys, ends) || len(rows) != 2 || string(rows[ends[0]]) != `{"k":`+ends[0]+`}` {
			t.Errorf("%s: listed %q and loaded %s", column, keys, rows)
		}
	}
}

func TestTextKeysThatAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog, "TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'")
	f.exec("CREATE TABLE t (k text PRIMARY KEY)")
	f.refused("t", "", "LATIN1")

	f = newFixture(t, viaLog)
	f.exec("CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions; CREATE TABLE t (k extensions.citext PRIMARY KEY)")
	f.refused("t", "", "add extensions to search_path")
}

func FuzzIdentifyUUID(f *testing.F) {
	f.Add("{A0EEBC99-9c0b-4ef8-bb6d-6bb9bd380a11}")
	f.Add("{")
	f.Fuzz(func(t *testing.T, key string) {
		identity, err := identifyUUID(nil, key)
		digits := strings.NewReplacer("-", "", "{", "", "}", "").Replace(key)
		if err == nil && (len(identity) != 16 || !strings.EqualFold(hex.EncodeToString(identity), digits)) {
			t.Errorf("%q became %x", key, identity)
		}
	})
}
