package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorlist-go/doorlist"
)

func TestLookupsOfOneTableGetTheirOwnNames(t *testing.T) {
	const file = "tables: [{name: o, aliases: [x]}, {name: p}, {name: p, key: c, many: true, max_rows: 5}]"
	for args, want := range map[string]string{
		"":                                      "o[x]0 p[]0 p_by_c[]5",
		"--list o:c":                            "o[]0",
		"--list o:c --table o":                  "o[x]0 o_by_c[]0",
		"--table u:a+b --table u:lower(email)":  "u_by_a_b[]0 u_by_lower_email[]0",
		"--list p:c":                            "p_by_c[]5",
		"--table p_by_c --table p --table u:id": "p_by_c[]5 p[]0 u[]0",
	} {
		var got []string
		for _, table := range mustLoad(t, file, strings.Fields(args)...).Tables {
			got = append(got, fmt.Sprintf("%s%v%d", table.ServedName(), table.Aliases, table.MaxRows))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q gives %v, want %s", args, got, want)
		}
	}
}

func TestColumnsNameOneLookupOrAllOfATable(t *testing.T) {
	c := mustLoad(t, "", "--table", "o", "--list", "o:c", "--columns", "o.a,o_by_c.b")
	if got := fmt.Sprint(c.Tables[0].Columns, c.Tables[1].Columns); got != "[a] [a b]" {
		t.Errorf("got %s", got)
	}
}

func TestEachDatabaseIsListedOnce(t *testing.T) {
	c := mustLoad(t, `
db: mysql://one/shop
cache_size: 3MB
tables:
  - {name: o, key: [a, b], many: true, where: c = 1, shards: [o_0, {db: "mysql://two/shop"}, {db: "mysql://three/shop", feed: triggers}]}
  - {name: u, db: "mysql://two/shop", feed: log}`)
	if err := c.RequireTables(); err != nil {
		t.Fatal(err)
	}
	const want = `[mysql://one/shop log [shard "o_0" of "o"] mysql://two/shop log [shard "o#2" of "o" "u"] mysql://three/shop triggers [shard "o#3" of "o"]]`
	var got []string
	for _, d := range c.Databases() {
		got = append(got, fmt.Sprintf("%s %s %v", d.URL, d.Feed, d.Shards))
	}
	if fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
	if lookup := c.Shards(c.Tables[0])[0].Lookup; lookup != (doorlist.Lookup{Table: "o_0", Key: "a+b", Many: true, Where: "c = 1"}) {
		t.Errorf("got %+v", lookup)
	}
	if guard, err := c.Guard(c.Tables[0]); err != nil || guard.CacheSize != 1e6 {
		t.Errorf("a shard has a cache of %d: %v", guard.CacheSize, err)
	}
}

func TestMistakesInLookupsAreNamed(t *testing.T) {
	const db = `"mysql://app:hunter2@host/shop"`
	for table, want := range map[string]string{
		"{name: a, key: []}":                                       "a list of them",
		"{name: a, key: [x, ~]}":                                   "a list of them",
		"{name: a, key: {x: y}}":                                   "a single value",
		"{name: a, many: true}":                                    "a list needs",
		"{name: a, max_rows: 5}":                                   "add many: true",
		"{name: a, where: 'at < now()'}":                           "now",
		"{name: a, shards: []}":                                    "is empty",
		"{name: a, shards: [x, ~]}":                                "number 2 is empty",
		"{name: a, shards: [x, y, x]}":                             "1 and 3 are the same table",
		"{name: a, shards: [{url: " + db + "}]}":                   `unknown field "url"`,
		"{name: a, shards: [" + db + "]}":                          "write db:",
		"{name: a, shards: [{db: " + db + "}, x]}":                 `shard "x" of "a" has no database`,
		"{name: a, db: 'oracle://app:hunter2@host'}":               `"a": the database URL must be`,
		"{name: a, db: " + db + ", feed: wal}":                     "log or triggers",
		"{name: a, db: " + db + ", shards: [x, {feed: triggers}]}": "has one feed",
	} {
		c, err := load(t, "tables: ["+table+"]")
		if err == nil {
			err = c.RequireTables()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", table, err, want)
		}
	}
}
