package doorlist_test

import (
	"context"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorlist-go/doorlist"
	"github.com/doorlist-go/doorlist/internal/testing/faketable"
)

func TestRules(t *testing.T) {
	for name, c := range map[string]struct {
		kind           doorlist.Kind
		rules          doorlist.Rules
		valid, invalid []string
	}{
		"signed": {
			doorlist.Signed, doorlist.Rules{},
			[]string{"0", "7", "-7", "9223372036854775807", "-9223372036854775808"},
			[]string{"", "-", "-0", "+7", "007", "7e0", "7abc", " 7", "7 ", "1_0", "0x7", "７", "9223372036854775808", "-9223372036854775809"},
		},
		"unsigned": {doorlist.Unsigned, doorlist.Rules{Min: new(int64(1))}, []string{"1", "18446744073709551615"}, []string{"0", "-1", "18446744073709551616"}},
		"range":    {doorlist.Signed, doorlist.Rules{Min: new(int64(-1)), Max: new(int64(5))}, []string{"-1", "5"}, []string{"-2", "6"}},
		"huge":     {doorlist.Unsigned, doorlist.Rules{Max: new(int64(5))}, []string{"5"}, []string{"18446744073709551615"}},
		"text":     {doorlist.Text, doorlist.Rules{}, []string{"", strings.Repeat("k", 4096)}, []string{strings.Repeat("k", 4097)}},
		"pattern": {
			doorlist.Text, doorlist.Rules{MinLength: 2, MaxLength: 3, Pattern: regexp.MustCompile(`^[a-z]+$`)},
			[]string{"ab", "abc"}, []string{"a", "abcd", "a1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			table := faketable.New(doorlist.Table{Kind: c.kind})
			for _, key := range c.valid {
				table.Put(key, "row "+key)
			}
			f := live(t, table, func(config *config) { config.Rules = c.rules })
			for _, key := range c.invalid {
				f.expect(key, result{Err: doorlist.ErrInvalidKey, Tier: doorlist.TierRules})
			}
			f.expectLoads(0)
			for _, key := range c.valid {
				f.expect(key, value("row "+key, doorlist.TierDatabase))
			}
		})
	}
}

func FuzzIntegerKeysHaveOneSpelling(f *testing.F) {
	for _, seed := range []string{"0", "-0", "07", "-9223372036854775808", "9223372036854775808", "1e3"} {
		f.Add(seed)
	}
	table := faketable.Integers(0)
	g, err := doorlist.New(f.Context(), config{Source: table.NewFeed(), Load: table.Load, MaxLag: time.Hour})
	if err != nil {
		f.Fatal(err)
	}
	defer g.Close()
	f.Fuzz(func(t *testing.T, key string) {
		n, err := strconv.ParseInt(key, 10, 64)
		canonical := err == nil && strconv.FormatInt(n, 10) == key
		if _, err := g.MayExist(t.Context(), key); (err == nil) != canonical {
			t.Errorf("key %q: %v", key, err)
		}
	})
}

// checkIntegerType looks up the one row of a table, and the keys beside it, as K.
func checkIntegerType[K ~int | ~int32 | ~int64 | ~uint32 | ~uint64](t *testing.T, kind doorlist.Kind, text string, key K) {
	t.Helper()
	table := faketable.New(doorlist.Table{Kind: kind})
	table.Put(text, "")
	g, err := doorlist.New(t.Context(), doorlist.Config[K, K]{
		Source: table.NewFeed(),
		Load:   func(_ context.Context, keys []K) (map[K]K, error) { return map[K]K{keys[0]: keys[0]}, nil },
	})
	if err != nil || g.Ready(t.Context()) != nil {
		t.Fatal(err)
	}
	defer g.Close()
	if got, err := g.Get(t.Context(), key); got != key || err != nil {
		t.Errorf("%T: Get(%s) = %v, %v", key, text, got, err)
	}
	if _, err := g.Get(t.Context(), key-1); !errors.Is(err, doorlist.ErrNotFound) {
		t.Errorf("%T: Get(%v) = %v", key, key-1, err)
	}
}

func TestIntegerKeyTypes(t *testing.T) {
	type productID int64
	synctest.Test(t, func(t *testing.T) {
		checkIntegerType(t, doorlist.Signed, "-5", -5)
		checkIntegerType(t, doorlist.Signed, "-5", int32(-5))
		checkIntegerType(t, doorlist.Unsigned, "5", productID(5))
		checkIntegerType(t, doorlist.Signed, "4294967295", uint32(math.MaxUint32))
		checkIntegerType(t, doorlist.Unsigned, "18446744073709551615", uint64(math.MaxUint64))
	})
}

func TestEverySpellingOfAKeyGetsItsRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := faketable.Words()
		for _, word := range []string{"Ann", "café", "the", "gone"} {
			table.Put(word, word)
		}
		f := live(t, table)
		table.Delete("gone")
		want := map[string]string{"Ann": "Ann", "ANN": "Ann", "cafe": "café", "CAFé": "café", "thé": "the"}
		rows, err := f.GetMany(t.Context(), []string{"gone", "Ann", "ANN", "bob", "cafe", "CAFé", "thé", "été"})
		if len(rows) != len(want) || err != nil {
			t.Fatalf("GetMany = %v, %v", rows, err)
		}
		for key, row := range want {
			if rows[key] != row {
				t.Errorf("%s: got %q, want %q", key, rows[key], row)
			}
		}

		f.expect("aNN", value("Ann", doorlist.TierLocal))
		f.expect("CAFE", value("café", doorlist.TierLocal))
		f.expect("thé", value("the", doorlist.TierDatabase)) // invalidation could not find it
		table.Put("CAFé", "renamed")
		f.sync()
		f.expect("cafe", value("renamed", doorlist.TierDatabase))
	})
}

func TestRowOfAnotherKeyIsNeverServed(t *testing.T) {
	table := faketable.Words()
	table.Put("ann", "")
	f := live(t, table, func(c *config) {
		c.Load = func(context.Context, []string) (map[string]string, error) {
			return map[string]string{"bob": "bob's"}, nil
		}
	})
	if got, err := f.Get(t.Context(), "ann"); err == nil || errors.Is(err, doorlist.ErrNotFound) {
		t.Errorf("Get = %q, %v", got, err)
	}
}

func TestBadConfigurationIsRefused(t *testing.T) {
	table := faketable.Words()
	for want, spoil := range map[string]func(*config){
		"Source is required":        func(c *config) { c.Source = nil },
		"Load function is required": func(c *config) { c.Load = nil },
		"TTL is -1s":                func(c *config) { c.TTL = -time.Second },
		"set CacheSize":             func(c *config) { c.Weigh = func(string, string) int { return 1 } },
		"no smallest or largest":    func(c *config) { c.Rules.Min = new(int64(1)) },
		"between 5 and 2":           func(c *config) { c.Rules = doorlist.Rules{MinLength: 5, MaxLength: 2} },
		`schedule "nightly"`:        func(c *config) { c.RebuildSchedule = "nightly" },
	} {
		c := config{Source: table.NewFeed(), Load: table.Load}
		spoil(&c)
		if _, err := doorlist.New(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New = %v, want %q", err, want)
		}
	}

	_, err := doorlist.New(t.Context(), doorlist.Config[int, int]{
		Source: table.NewFeed(),
		Load:   func(context.Context, []int) (map[int]int, error) { return nil, errDown },
	})
	if err == nil || !strings.Contains(err.Error(), "use string keys") {
		t.Errorf("integer keys on a text column: %v", err)
	}
}
