package postgres

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/sql/sqldb"
)

func TestKeysHaveOneSpellingUnderAnySettings(t *testing.T) {
	t.Parallel()
	huge := strings.Repeat("9", 30)
	cases := []struct {
		column                   string
		keys, unspelled, invalid []string
	}{
		{"numeric(9)", []string{"-5", "999999999"}, []string{"NaN"}, nil},
		{"whole", []string{"-" + huge, "0", huge}, []string{"NaN"}, []string{"", "-0", "01", "1.0", "1e3", "NaN", "1x1"}},
		{"boolean", []string{"false", "true"}, nil, []string{"t", "TRUE", "1"}},
		{"mood", []string{"sad", "Glad "}, nil, []string{"\x00"}},
		{"date", []string{"-infinity", "0001-01-01", "2024-02-29", "2024-03-04", "9999-12-31"}, []string{"0001-12-31 BC", "10000-01-01"},
			[]string{"2023-02-29", "2024-3-4", "0000-01-01", "today", "2024-03-04T00:00:00"}},
		{"timestamp", []string{"2024-03-04T00:00:00", "2024-03-04T01:02:03.0004", "infinity"}, nil,
			[]string{"2024-03-04 00:00:00", "2024-03-04T00:00:00.10", "2024-03-04T00:00:00.1234567", "2024-03-04T00:00:00Z"}},
		{"timestamptz", []string{"0001-01-01T00:00:00Z", "1850-03-04T01:02:03.5Z", "2024-02-29T23:00:00Z", "9999-12-31T23:59:59.999999Z"}, nil,
			[]string{"2024-03-04T00:00:00", "2024-03-04T00:00:00+00:00"}},
	}
	onBothFeeds(t, func(t *testing.T, kind feedKind) {
		f := newFixture(t, kind)
		f.admin("ALTER DATABASE " + f.name + " SET DateStyle = German; ALTER DATABASE " + f.name + " SET TimeZone = 'America/St_Johns'")
		f.db = f.open(kind.role, f.server.Addr())
		f.exec("CREATE DOMAIN whole AS numeric(30, 0); CREATE SCHEMA hidden; CREATE TYPE hidden.mood AS ENUM ('sad', 'Glad '); CREATE DOMAIN mood AS hidden.mood")
		for i, c := range cases {
			table := fmt.Sprint("t", i)
			f.exec("CREATE TABLE " + table + " (k " + c.column + " PRIMARY KEY)")
			f.setUp(table, "")
			r := f.follow(table, "")
			f.exec("SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL TimeZone = 'Asia/Kolkata'; INSERT INTO " + table +
				" VALUES ('" + strings.Join(slices.Concat(c.keys, c.unspelled), "'), ('") + "')")
			var written, listed []string
			for _, key := range c.keys {
				written = append(written, "+"+key)
			}
			f.expect(r, written...)
			f.ok(f.db.Keys(f.ctx, table, "", func(key string) error { listed = append(listed, key); return nil }))
			load, err := f.db.JSONLoader(f.ctx, table, "", nil)
			f.ok(err)
			rows, err := load(f.ctx, slices.Concat(c.keys, c.invalid, []string{"10000000000", "unknown"}))
			f.ok(err)
			if !slices.Equal(listed, c.keys) || len(rows) != len(c.keys) || len(f.follow(table, "").scanned) != len(c.keys) {
				t.Errorf("%s: listed %q and loaded %s", c.column, listed, rows)
			}
			for _, key := range slices.Concat(c.keys, c.invalid) {
				if identify := r.Table().Identify; identify != nil {
					identity, err := identify(nil, key)
					if valid := slices.Contains(c.keys, key); valid != (rows[key] != nil) || valid == errors.Is(err, doorlist.ErrInvalidKey) || valid && string(identity) != key {
						t.Errorf("%s: %q has the identity %q (%v) and the row %s", c.column, key, identity, err, rows[key])
					}
				}
			}
		}
	})
}

func TestLowerCaseKeysMatchTheServer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	for i, collation := range []string{"default", "C", "en-x-icu", "tr-x-icu"} {
		if !value[bool](f, "SELECT EXISTS (SELECT FROM pg_collation WHERE collname = $1)", collation) {
			continue
		}
		random, table := rand.New(rand.NewPCG(3, 4)), fmt.Sprint("t", i)
		keys := make([]string, 200)
		for i := range keys {
			keys[i] = awkwardText(random)
		}
		f.exec(fmt.Sprintf(`CREATE TABLE %s ("E" varchar COLLATE %q); CREATE UNIQUE INDEX ON %[1]s (lower("E"))`, table, collation))
		f.exec("INSERT INTO "+table+" SELECT unnest($1::text[]) ON CONFLICT DO NOTHING", keys[:100])
		described, err := f.describe(table, "lower(E)")
		f.ok(err)
		load, err := f.db.JSONLoader(f.ctx, table, "lower(E)", nil)
		f.ok(err)
		for _, key := range keys {
			equal, err := sqldb.Collect(f.ctx, f.app, sqldb.One[string], fmt.Sprintf(`SELECT "E" FROM %s WHERE lower("E") = lower($1::text COLLATE %q)`, table, collation), key)
			f.ok(err)
			rows, err := load(f.ctx, []string{key})
			if f.ok(err); len(rows) != len(equal) {
				t.Fatalf("%s: %q equals %q, and loads %s", collation, key, equal, rows)
			}
			for _, stored := range equal {
				asked, askedErr := described.Identify(nil, key)
				own, ownErr := described.Identify(nil, stored)
				if askedErr == nil && (ownErr != nil || !slices.Equal(asked, own)) || askedErr != nil && i < 2 {
					t.Fatalf("%s: %q equals %q, and their identities are %q (%v) and %q (%v)", collation, key, stored, asked, askedErr, own, ownErr)
				}
			}
		}
	}
}

func TestFingerprintsSayWhichKeysAreComparable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, viaLog)
	f.exec(`CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('sad');
		CREATE TABLE t (a int2, b int8, c numeric(18), d numeric(19), e text, f varchar(3) COLLATE "C", g mood, h char(3), i citext, j bytea,
			k uuid, l date, m timestamp, n timestamptz, o bool);
		CREATE INDEX ON t (lower(e)); CREATE INDEX ON t (lower(f))`)
	groups := map[string]int{}
	for group, keys := range []string{"a b c", "d", "e f g", "h", "i lower(e)", "lower(f)", "j", "k", "l", "m", "n", "o"} {
		for i, key := range strings.Fields(keys) {
			described, err := List[string](f.db, "t", key).(doorlist.Describer).Describe(f.ctx)
			f.ok(err)
			if other, seen := groups[described.Fingerprint]; seen != (i > 0) || seen && other != group {
				t.Errorf("%s has the fingerprint %q", key, described.Fingerprint)
			}
			groups[described.Fingerprint] = group
		}
	}
}

func FuzzSpellTime(f *testing.F) {
	f.Add("0001-12-31 20:29:08.5-03:30:52 BC")
	f.Add("10000-01-01T05:29:59+05:30")
	f.Fuzz(func(t *testing.T, text string) {
		for _, layout := range []timeLayout{dateLayout, localLayout, instantLayout} {
			if key, err := layout.spell(text); err == nil {
				if _, err := layout.identify(nil, key); err != nil {
					t.Errorf("%q became the invalid key %q", text, key)
				}
			}
		}
	})
}
