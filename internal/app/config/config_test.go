package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/doorlist-go/doorlist"
)

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, file string, args ...string) (Config, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags)
	if err := flags.Parse(append(args, "--config", writeFile(t, file))); err != nil {
		return Config{}, err
	}
	return Load(flags)
}

func mustLoad(t *testing.T, file string, args ...string) Config {
	t.Helper()
	c, err := load(t, file, args...)
	if err != nil {
		t.Fatal(err)
	}
	c.tableHint = "" // it names the temporary file
	return c
}

func manual(t *testing.T) (page, example string) {
	text, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text), regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(text))[1]
}

func TestPrecedence(t *testing.T) {
	t.Setenv("DOORLIST_HTTP", "variable")
	t.Setenv("DOORLIST_RESP", "variable")
	t.Setenv("DOORLIST_TABLE", "a, b:code")
	c := mustLoad(t, "http: file\nresp: file\ndata: file\ntrusted_proxies: [file]", "--http", "flag", "--trusted-proxies", "x,y")
	if c.HTTP != "flag" || c.RESP != "variable" || c.Data != "file" || c.LogFormat != "text" ||
		!reflect.DeepEqual(c.TrustedProxies, []string{"x", "y"}) ||
		!reflect.DeepEqual(c.Tables, []TableSettings{{Name: "a"}, {Name: "b", Key: "code"}}) {
		t.Errorf("got %+v", c)
	}
}

func TestTablesAndColumns(t *testing.T) {
	const file = "tables: [{name: a, ttl: 1m, columns: [x]}, {name: dropped}]"
	for columns, want := range map[string][3]string{
		"":               {"x", "", ""},
		"p, q":           {"p q", "p q", "p q"},
		"a.p,a.b.q,r":    {"p r", "q r", "r"},
		`a.b.*,we"ird.p`: {"x", "*", "p"},
		"p,*":            {"*", "*", "*"},
	} {
		c := mustLoad(t, file, "--table", "a", "--table", "a.b:k", "--table", `we"ird`, "--columns", columns)
		if len(c.Tables) != 3 || c.Tables[0].TTL != Lifetime(time.Minute) || c.Tables[1].Key != "k" {
			t.Fatalf("got %+v", c.Tables)
		}
		for i, table := range c.Tables {
			if got := strings.Join(table.Columns, " "); got != want[i] {
				t.Errorf("--columns %s gives %s the columns %q, want %q", columns, table.Name, got, want[i])
			}
		}
	}
}

func TestEverySettingReachesTheGuard(t *testing.T) {
	c := mustLoad(t, `
cache_size: 1MB
tables:
  - {name: plain}
  - name: tuned
    cache_size: 2 KiB
    ttl: forever
    serve_expired: 1s
    stale_if_error: 2s
    marker_ttl: 3s
    load_timeout: 4s
    max_lag: 5ms
    rebuild: "@daily"
    audit: false
    rules: {min: 0, max: 010, min_length: 1, max_length: 2, pattern: a|b}`)
	for i, want := range []doorlist.Config[string, string]{{CacheSize: 1e6}, {
		CacheSize: 2048, TTL: doorlist.NoExpiry, ServeExpired: time.Second, StaleIfError: 2 * time.Second, MarkerTTL: 3 * time.Second,
		LoadTimeout: 4 * time.Second, MaxLag: 5 * time.Millisecond, RebuildSchedule: "@daily", NoAudit: true,
		Rules: doorlist.Rules{Min: new(int64(0)), Max: new(int64(10)), MinLength: 1, MaxLength: 2, Pattern: regexp.MustCompile("^(?:a|b)$")},
	}} {
		got, err := c.Guard(c.Tables[i])
		if err != nil {
			t.Fatal(err)
		}
		if weight := got.Weigh("key", make([]byte, 5000)); weight < 5003 {
			t.Errorf("5,003 bytes weigh %d", weight)
		}
		for field, value := range reflect.ValueOf(got).Fields() {
			if kind := field.Type.Kind(); kind != reflect.Func && kind != reflect.Interface && field.Name != "DependsOn" &&
				!reflect.DeepEqual(value.Interface(), reflect.ValueOf(want).FieldByName(field.Name).Interface()) {
				t.Errorf("table %d has the %s %v", i, field.Name, value)
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"tabels: []":                                    `line 2: unknown field "tabels"`,
		"tables: [{name: a, tll: 1h}]":                  `unknown field "tll"`,
		"tables: [{name: a, ttl: 3600}]":                `line 2: cannot use "3600": write a duration`,
		"tables: [{name: a, ttl: 0s}]":                  "above zero",
		"tables: [{name: a, max_lag: -1s}]":             "write a duration",
		"tables: [{name: a, rules: {min: 1.5}}]":        "whole number",
		"tables: [{name: a, rules: {pattern: 'a)(b'}}]": "key pattern",
		"tables: [{key: id}]":                           "has no name",
		"cache_size: 100000":                            "with its unit",
		"cache_size: 1,5GB":                             "with its unit",
		"tables: products":                              "line 2: a list is needed",
		"tables: [hunter2]":                             "fields are needed",
		"tables: [{name: a, audit: maybe}]":             "true or false",
		"data: [a]":                                     "a single value",
		"rate_limit: lots":                              "a number",
		"data: " + strings.Repeat("[", 300_000):         "max depth",
		"feed: binlog":                                  "log or triggers",
		"tls_cert: a.pem":                               "both",
		"db: again":                                     "already defined",
		"---\nhttp: off":                                "second document",
		"  oops: [":                                     "not allowed",
		strings.Repeat("#", maxFileSize):                "over 1 MiB",
	} {
		_, err := load(t, "db: mysql://app:hunter2@host/shop\n"+file)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60s: got %v, want %q and no password", file, err, want)
		}
	}
}

// savedAs returns text as other editors and systems would save it.
func savedAs(text string) []string {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), utf16, strings.TrimSpace(text), "\n" + text + "\n\n"}
}

func TestTheManualsFileHoweverSaved(t *testing.T) {
	_, example := manual(t)
	want := mustLoad(t, example)
	if len(want.Tables) != 2 || want.Tables[1].ServedName() != "users_by_email" {
		t.Fatalf("got %+v", want)
	}
	for _, file := range append(savedAs(example), "---\n"+example+"---\n") {
		if got := mustLoad(t, file); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v", file, got)
		}
	}
}

func TestEmptyFileChangesNothing(t *testing.T) {
	for _, file := range []string{"", "# nothing yet\n", "---\n", "http:\n"} {
		if got := mustLoad(t, file); !reflect.DeepEqual(got, Default()) {
			t.Errorf("%q gives %+v", file, got)
		}
	}
}

func TestTablesShareSettingsByAnchor(t *testing.T) {
	got := mustLoad(t, "tables: [&common {name: a, ttl: 1s}, {<<: *common, name: 010}]").Tables[1]
	if want := (TableSettings{Name: "010", TTL: Lifetime(time.Second)}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestEveryFlagIsInTheManualAndTheFile(t *testing.T) {
	page, _ := manual(t)
	fields := map[string]bool{"config": true, "table": true, "list": true, "columns": true}
	for field := range reflect.TypeFor[Config]().Fields() {
		fields[strings.ReplaceAll(field.Tag.Get("yaml"), "_", "-")] = true
	}
	new(Config).flags().VisitAll(func(f *pflag.Flag) {
		if !fields[f.Name] || !strings.Contains(page, "`--"+f.Name+"`") {
			t.Errorf("--%s is missing from the file's fields or from docs/configuration.md", f.Name)
		}
	})
}

func TestTokens(t *testing.T) {
	for _, file := range savedAs("s3cret\n") {
		if read, admin, err := (Config{AdminTokenFile: writeFile(t, file)}).Tokens(); read != "" || admin != "s3cret" || err != nil {
			t.Errorf("%q gives %q, %q, %v", file, read, admin, err)
		}
	}
	for _, file := range []string{"", "\n", "s3cret\ns3cret", `"s3cret"`, "s3cret é"} {
		if _, _, err := (Config{TokenFile: writeFile(t, file)}).Tokens(); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gives the error %v", file, err)
		}
	}
	t.Setenv("DOORLIST_TOKEN", "one")
	if _, _, err := (Config{TokenFile: writeFile(t, "two")}).Tokens(); err == nil {
		t.Error("one of two tokens was silently ignored")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("tables: [{name: a, ttl: 1h, cache_size: 1MB, rules: {min: 1, pattern: a}}]")
	f.Add("a: &x [1]\ntables:\n- <<: *x\n  ttl: !!str {}\n")
	f.Fuzz(func(t *testing.T, file string) {
		c := Default()
		if c.decode([]byte(file)) != nil || c.validate() != nil {
			return
		}
		for _, table := range c.Tables {
			if guard, err := c.Guard(table); err != nil || guard.CacheSize <= 0 || guard.TTL < 0 {
				t.Errorf("a valid file gives %+v, %v", guard, err)
			}
		}
	})
}
